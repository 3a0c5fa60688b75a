"""What a project holds, what is wrong with its data, and what to do about it."""

from collections.abc import Iterator

import numpy as np

from nextpick.engine.engine import Engine
from nextpick.engine.status_report import NO_EVENTS, Problem, Status
from nextpick.models.registry import ModelInfo
from nextpick.state.catalog import Catalog
from nextpick.state.counters import DISLIKED, LIKED, SHOWN
from nextpick.state.interest import RATE
from nextpick.storage.log import Census


def status(engine: Engine, census: Census, models: list[ModelInfo], model_problem: str | None) -> Status:
    state, catalog = engine.state, engine.state.catalog
    counts = {
        name: int(count) for name, count in zip(state.event_types.texts, state.event_counts, strict=False) if count
    }
    live = next((model for model in models if model.name == engine.model.name), None)
    problems = [*_event_problems(engine, census, counts), *_item_problems(engine)]
    if model_problem:
        problems.append(Problem(f"{model_problem}.", "Run: nextpick train"))
    elif live is None and census.events:
        problems.append(Problem("No model is trained, so answers come from live counts alone.", "Run: nextpick train"))
    elif live and census.events > 2 * live.events:
        problem = f"The model learned from {live.events:,} of the {census.events:,} events."
        problems.append(Problem(problem, "Run: nextpick train"))
    items = int((catalog.described | catalog.offered).sum())
    return Status(
        census.events, items, census.users, counts, dict(catalog.types), dict(state.user_types), live, problems
    )


def _event_problems(engine: Engine, census: Census, counts: dict[str, int]) -> Iterator[Problem]:
    state = engine.state
    if not census.events:
        yield NO_EVENTS
        return
    if not state.counters.tallies[:, LIKED].any():
        yield Problem(
            f"No event shows interest in an item: there are only {', '.join(counts)}.",
            "Send views, purchases or good ratings too, or give a type a weight under [events] in nextpick.toml",
        )
    if undeclared := [name for name in counts if name not in engine.settings.event_types()]:
        yield Problem(
            f"Events of type {', '.join(undeclared)} are ignored, since the settings no longer declare it.",
            "Declare it under [events] in nextpick.toml",
        )
    if census.users >= 20 and census.events < 1.2 * census.users:
        yield Problem(
            f"There are {census.events:,} events for {census.users:,} users, too few each to learn tastes from.",
            'Check that "user" is a lasting id, and not that of an order or a visit',
        )
    ratings = state.event_counts[RATE]
    if ratings >= 20 and state.counters.mean_rating < 0.4 * state.top_rating:
        yield Problem(
            f"The mean rating is {state.counters.mean_rating:.1f}, and the best is taken to be {state.top_rating:g}, "
            "so most ratings count as dislikes.",
            "Set top_rating in nextpick.toml to the best rating that a user can give",
        )


def _item_problems(engine: Engine) -> Iterator[Problem]:
    catalog = engine.state.catalog
    events = engine.state.counters.tallies[: len(catalog.offered), [LIKED, DISLIKED, SHOWN]].sum(axis=1)
    unknown = np.flatnonzero((events > 0) & ~catalog.described & ~catalog.deleted)
    if len(unknown) and not catalog.described.any():
        yield Problem(
            "No item is described, so lists show bare ids, and a new item has no content to go by.",
            "Run: nextpick import items FILE",
        )
    elif len(unknown):
        share, described = events[unknown].sum() / events.sum(), np.flatnonzero(catalog.described)
        yield Problem(
            f"Events name {len(unknown):,} items that are not in the catalog ({share:.1%} of events), "
            f"such as {_examples(catalog, unknown)}.",
            f"Import them, or check that both spell ids alike. The catalog has {_examples(catalog, described)}",
        )
    if catalog.described.any() and not catalog.offered.any():
        yield Problem("No item is available, so every list is empty.", 'Set "available" to true on the items to offer')
    if catalog.described.any() and catalog.holds("title") and not catalog.titles().vocabulary.texts:
        yield Problem(
            "No item has a title, so reasons show bare ids.", "Import the items again with --map title=COLUMN"
        )


def _examples(catalog: Catalog, items: np.typing.NDArray[np.int64]) -> str:
    return ", ".join(f'"{catalog.ids.texts[item]}"' for item in items[:3])
