"""What search needs of an index, and what a shared index needs of its server."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeVar

from msgspec import Struct

from nextpick.core.errors import NextpickError, Unavailable
from nextpick.core.progress import Progress

if TYPE_CHECKING:
    from nextpick.expressions.tree import Node

Clause = TypeVar("Clause")


class Clauses(Protocol[Clause]):
    """An index's own form of each kind of text query. `most` is how many terms one query may hold."""

    most: int | None

    def term(self, column: str, term: str, worth: float, bm25_share: float) -> Clause: ...

    def phrase(self, column: str, terms: list[str], worth: float) -> Clause: ...

    def near(self, column: str, word: str, typos: int, worth: float, *, prefix: bool) -> Clause:
        """Swapping two neighbouring letters is one typo."""

    def among(self, items: list[int], worth: float) -> Clause: ...

    def boosted(self, clause: Clause, factor: float) -> Clause: ...

    def best(self, clauses: list[Clause], others_share: float = 0.0) -> Clause: ...

    def some(self, clauses: list[Clause], least: int) -> Clause:
        """At least so many must match, and their scores add up."""

    def every(self, needed: list[Clause], optional: list[Clause]) -> Clause: ...


class Matches(NamedTuple):
    items: Sequence[int]
    scores: Sequence[float]
    title_lengths: Sequence[int]


class View(Protocol):
    """An index that holds every acknowledged edit. With a `note`, it stands in for one that cannot be used."""

    @property
    def clauses(self) -> Clauses[Any]: ...

    @property
    def has_unspaced(self) -> bool: ...

    @property
    def note(self) -> str | None: ...

    def matching(self, query: Any, limit: int) -> Matches:
        """The best matches."""


class TextIndex(Protocol):
    """Safe to use from several threads and processes at once. Failures of storage raise `Unavailable`."""

    def view(self) -> View: ...

    def last_view(self) -> View | None:
        """Without following the log, so it may lack the latest edits. It needs no engine."""

    def stand_in(self, failure: Unavailable) -> View:
        """What to search in place of this index. Raises the failure if there is nothing."""

    def catch_up(self, progress: Progress = ...) -> None:
        """Builds the index if there is none, however long that takes."""

    def maintain(self, patient: bool = True) -> None:
        """Follows the log, and removes erased people's words: at once, unless `patient`."""

    def rebuild(self, progress: Progress = ...) -> None:
        """Searches go on in the old index meanwhile."""


class Entry(NamedTuple):
    """An item as a server holds it. `values` are those of `plain_values`. A deleted item has none, and no words."""

    item: int
    words: Mapping[str, str]
    title_length: int
    values: Mapping[str, Any]


class Marker(Struct, frozen=True):
    """A copy began when there were `items` items. With all of those `copied`, it holds every change up to `position`.

    `numbering` is of the first `numbered` items, and ties it to one log.
    """

    position: int
    items: int
    numbered: int
    numbering: str
    begun_at: float
    rested_at: float = 0.0
    copied: int = 0
    has_unspaced: bool = False
    holds_erased: bool = False

    @property
    def is_whole(self) -> bool:
        return self.copied >= self.items


class Sifted(NamedTuple):
    """Bit `n`, counting from the lowest of the first byte, stands for item `n`."""

    passing: bytes
    undecided: bytes


class Gone(Unavailable):
    """The copy was deleted. Another may have taken its place."""


class Untranslatable(NextpickError):
    """The server cannot evaluate this expression."""


class Copy(Protocol):
    """One copy of the catalog on a server. A deleted one raises `Gone`, even if another has been given its number."""

    @property
    def number(self) -> int: ...

    def marker(self) -> tuple[Marker | None, Any]:
        """The marker, and its revision."""

    def mark(self, marker: Marker, revision: Any) -> None:
        """Does nothing if another writer has got in since that revision."""

    def put(self, entries: Iterable[Entry], position: int) -> None:
        """Each is stored unless the item was written at this position or a later one."""

    def publish(self) -> None:
        """Lets queries see all that was put."""

    def matching(self, query: Any, limit: int) -> Matches: ...

    def sifted(self, condition: "Node") -> Sifted:
        """Expressions are bound: they read nothing but the item. What cannot be translated leaves items undecided."""

    def best(self, condition: "Node", score: "Node", count: int) -> list[tuple[int, float | None]]:
        """Of the items that pass or are undecided, the highest scores first, null last, and ties by item."""

    def delete(self) -> None: ...


class IndexServer(Protocol):
    """Holds one project's copies. A `layout` names the settings that a copy was made under."""

    @property
    def clauses(self) -> Clauses[Any]: ...

    def copies(self, layout: str) -> list[Copy]:
        """Oldest first."""

    def create(self, layout: str, number: int, columns: Iterable[str]) -> None:
        """Does nothing if that copy exists."""

    def delete_layouts(self, apart_from: str) -> None: ...

    def destroy(self) -> None: ...

    def close(self) -> None: ...
