"""A scenario: one document that says how a list is made."""

from functools import lru_cache
from typing import Annotated, Any, Literal, TypeAlias

from msgspec import Meta, Struct
from msgspec.structs import replace

from nextpick.core.errors import did_you_mean
from nextpick.core.fields import FieldType
from nextpick.core.settings import Preset
from nextpick.core.times import DURATION
from nextpick.ranking.lazy import lazy
from nextpick.ranking.matching import Matching
from nextpick.ranking.rules.admirers import AdmirersFirst
from nextpick.ranking.rules.cap import Cap
from nextpick.ranking.rules.diversify import Diversify
from nextpick.ranking.rules.exclude import Exclude
from nextpick.ranking.rules.explore import Explore
from nextpick.ranking.rules.fresh import Fresh
from nextpick.ranking.rules.newcomers import Newcomers
from nextpick.ranking.rules.pin import Pin
from nextpick.ranking.rules.promote import Promote
from nextpick.ranking.rules.rotate import Rotate
from nextpick.ranking.sources.roster import SOURCES

AnyRule: TypeAlias = Exclude | Fresh | Promote | Rotate | Diversify | Explore | Newcomers | Cap | AdmirersFirst | Pin
Repeats: TypeAlias = Literal["never", "if-bought-again", "allow"]
Weight: TypeAlias = Annotated[float, Meta(gt=0, le=1000)]


class Scenario(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True, eq=False, dict=True):
    """An empty document is a personal list from every source, ordered by the learned ranker."""

    description: Annotated[str, Meta(max_length=1000)] = ""
    basis: Annotated[
        Literal["user", "items", "everyone"],
        Meta(description="What the list is for: the user's history, the request's items, or neither"),
    ] = "user"
    sources: Annotated[
        tuple[str, ...] | dict[str, Weight] | None,
        Meta(description="Names, or names with their weights in the blend. Unset, all that the ranker learns from"),
    ] = None
    ranker: Annotated[bool | None, Meta(description="Order by the learned ranker. Unset, only if `sources` is")] = None
    scan: Annotated[bool, Meta(description="Score every eligible item, not only the sources' best")] = False
    filter: str | None = None
    score: str | None = None
    function_score: dict[str, Any] | None = None
    repeats: Annotated[
        Repeats | None, Meta(description="Whether to offer what the user has had. Unset, as suits the preset")
    ] = None
    returns_after: Annotated[
        Annotated[str, Meta(pattern=DURATION)] | None,
        Meta(description="With repeats never: what was passed, viewed or shown returns after this"),
    ] = None
    serve_once: Annotated[bool, Meta(description="Never serve a user the same item twice")] = False
    subscribed: Annotated[bool, Meta(description="Only the user's `subscriptions`, if they have any")] = False
    public: Annotated[bool, Meta(description="Whether a public key may ask for it")] = True
    params: Annotated[dict[str, FieldType], Meta(description="Values that a request may send")] = {}
    rules: Annotated[tuple[AnyRule, ...], Meta(max_length=200)] = ()
    fallback: Annotated[
        tuple[str, ...], Meta(max_length=5, description="Sources that fill a short list, in this order")
    ] = ("catalog",)

    matching: Annotated[Matching | None, Meta(description="Settings of the source people")] = None

    def __post_init__(self) -> None:
        for name in (*(self.sources or ()), *self.fallback):
            if name not in SOURCES:
                cure = did_you_mean(name, SOURCES) or f" The sources are {', '.join(SOURCES)}."
                raise ValueError(f'There is no source "{name}".{cure}')
        if self.sources is not None and not self.sources:
            raise ValueError('"sources" cannot be empty. Leave it out to use them all.')
        if self.score and self.function_score:
            raise ValueError('Give "score" or "function_score", not both.')

    @property
    def learned(self) -> bool:
        return self.sources is None if self.ranker is None else self.ranker

    @lazy
    def remembers_served(self) -> bool:
        return self.serve_once or any(isinstance(rule, Rotate) for rule in self.rules)

    def repeats_under(self, preset: Preset) -> Repeats:
        if self.repeats:
            return self.repeats
        if self.basis != "user":
            return "allow"
        return "if-bought-again" if preset == "shop" else "never"


class StoredScenario(Scenario, frozen=True):
    """For a stored list. The query of its `function_score` still selects items, but nothing scores them."""


@lru_cache(256)
def in_given_order(scenario: Scenario) -> Scenario:
    """For a list that is ranked already: the same eligibility and rules, and no scoring."""
    return replace(scenario, sources=("given",), ranker=False, scan=False, score=None, function_score=None, fallback=())
