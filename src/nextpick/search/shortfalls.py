"""Lets work deep inside a request say that it could not look at every item."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from nextpick.core.errors import NextpickError

_notes: ContextVar[list[str] | None] = ContextVar("shortfalls", default=None)


@contextmanager
def shortfalls() -> Iterator[list[str]]:
    """For a caller that will put the notes in its answer."""
    notes: list[str] = []
    token = _notes.set(notes)
    try:
        yield notes
    finally:
        _notes.reset(token)


def fall_short(note: str, failure: NextpickError) -> None:
    """Raises the failure if nobody would pass the note on."""
    if (notes := _notes.get()) is None:
        raise failure
    if note not in notes:
        notes.append(note)
