"""Fits the sources' models on all that a replay has been told so far."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import msgspec
import numpy as np

from nextpick.core.progress import Progress, silently
from nextpick.evaluation.history import History
from nextpick.evaluation.replay import Replay
from nextpick.models import (
    als,
    baskets,
    clusters,
    content,
    ease,
    mutual,
    neighbours,
    ratings,
    repurchase,
    segments,
    sequences,
    user_neighbours,
    vector_index,
    word2vec,
)
from nextpick.models.dataset import Dataset, tastes_of
from nextpick.models.model import Model
from nextpick.models.registry import About
from nextpick.ranking.features import NUMBER_FIELDS
from nextpick.ranking.sources.roster import LEARNED
from nextpick.state.interest import by_type_code
from nextpick.state.state import State
from nextpick.storage.array_folders import Arrays

# Each part has the name of the source that reads it.
ALGORITHMS: dict[str, Callable[[Dataset], Arrays | None]] = {
    "neighbours": lambda data: neighbours.fit(data, "cosine"),
    "adjusted-cosine": lambda data: neighbours.fit(data, "adjusted-cosine"),
    "pearson": lambda data: neighbours.fit(data, "pearson"),
    "clusters": clusters.fit,
    "people": mutual.fit,
    "sequences": sequences.fit,
    "together": baskets.fit,
    "ease": ease.fit,
    "als": als.fit,
    "predicted-ratings": ratings.fit,
    "similar-users": user_neighbours.fit,
    "similar-profiles": segments.fit,
    "repurchase": repurchase.fit,
    "content": lambda data: content.fit(data, data.state.content),
    "categories": lambda data: content.fit(data, data.state.categories),
    "vectors": vector_index.of_supplied,
}
FOR_THE_RANKER = [source.name for source in LEARNED]
# These read only the state of the items, and no events.
FROM_THE_CATALOG = ("content", "categories", "vectors")
# Each algorithm has steps that use one core. A second one fills those gaps, and more would only add to the peak memory.
_AT_ONCE = 2


def dataset(history: History, told: int, state: State, event_weights: Mapping[str, float], threads: int) -> Dataset:
    """Of the first `told` events."""
    order = np.argsort(history.actors[:told], kind="stable")
    events, actors = history.events.take(order), history.actors[order]
    events["item"] = state.catalog.leaders[events["item"]]
    declared = {name: kind.weight for name, kind in state.settings.event_types().items()}
    weights = by_type_code({**declared, **event_weights}, state.event_types)
    return Dataset(
        state,
        events,
        actors,
        history.baskets[order],
        history.users.texts,
        [history.user_fields.get(user) for user in history.users.texts],
        weights,
        tastes_of(events, actors, weights, state),
        threads,
        state.settings.training.seed,
    )


def fit_sources(
    replay: Replay,
    about: About,
    threads: int,
    names: Collection[str] = ALGORITHMS,
    progress: Progress = silently,
    words: Arrays | None = None,
    earlier: Mapping[str, Arrays] | None = None,
) -> Model:
    """`words` are word vectors that were learned earlier in this replay, and will do. See `Dataset` for `earlier`."""
    data = dataset(replay.history, replay.told, replay.engine.state, about.event_weights, threads)
    data = replace(data, earlier=earlier or {})
    parts = fit_parts(data, names, progress, words) if data.likings.nnz else {}
    return Model(None, msgspec.structs.replace(about, items=data.item_count), parts)


def fit_parts(
    data: Dataset, names: Collection[str], progress: Progress = silently, words: Arrays | None = None
) -> dict[str, Arrays]:
    names, parts = [name for name in names if name in ALGORITHMS], {}
    with ThreadPoolExecutor(min(_AT_ONCE, data.threads)) as pool:
        for done, arrays in enumerate(pool.map(lambda name: ALGORITHMS[name](data), names), 1):
            if arrays is not None:
                parts[names[done - 1]] = arrays
            progress("Fitting sources", done, len(names))
    if "vectors" in names and data.state.settings.uses_word2vec and "vectors" not in parts:
        words = words or word2vec.fit(data.state, data.threads, data.seed)
        if words:
            parts["word2vec"] = vector_index.of_words(data, words)
    return parts


def telling_numbers(history: History, counted: Collection[str] = ()) -> list[str]:
    """The number fields that most items have, such as a price or a year.

    Those `counted` from an item's events are left out: today's count tells what is about to be chosen.
    """
    coverage = Counter(
        name for fields in history.item_fields.values() for name, value in fields.items() if type(value) in (int, float)
    )
    common = [name for name, count in coverage.most_common() if count > len(history.item_fields) / 2]
    return sorted((name for name in common if name not in counted), key=lambda name: name != "price")[:NUMBER_FIELDS]
