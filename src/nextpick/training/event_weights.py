"""What each type of event is worth: as set, by entropy, or whichever foresees recent choices best."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from nextpick.core.settings import Settings
from nextpick.evaluation.history import History
from nextpick.evaluation.metrics import mean_and_error, ndcg
from nextpick.evaluation.moments import sample_moments
from nextpick.evaluation.replay import Replay
from nextpick.expressions.table import Vocabulary
from nextpick.models.entropy import entropy_weights
from nextpick.models.model import Model
from nextpick.models.registry import About
from nextpick.ranking.scenario import Scenario
from nextpick.state.arrays import Longs
from nextpick.training.fitting import fit_sources

Options: TypeAlias = dict[str, dict[str, float]]

# Weights are judged on the events past this share of the log.
VALIDATION_CUTOFF = 0.8
# The sources that event weights bear on most, and that are quick to fit.
PROBED = ("history", "neighbours", "content", "categories")
_PROBE = Scenario(sources=PROBED)
_MOMENTS = 600


class Usage(NamedTuple):
    """`spread` counts the users who have so many events of a type, by the type's code and that number."""

    users: int
    spread: Counter[tuple[int, int]]

    @classmethod
    def of(cls, history: History) -> "Usage":
        pairs, counts = np.unique(history.actors.astype(np.int64) << 8 | history.events["type"], return_counts=True)
        return cls(len(np.unique(pairs >> 8)), Counter(zip((pairs & 255).tolist(), counts.tolist(), strict=True)))

    def by_type(self, types: Vocabulary) -> Longs:
        counts = np.zeros(len(types.texts), np.int64)
        for (code, events), users in self.spread.items():
            counts[code] += events * users
        return counts


def choose_weights(
    settings: Settings, history: History, chosen: Longs, threads: int, lent: Replay | None = None, until: float = np.inf
) -> About:
    """A replay may be `lent`, to be taken no further than `until`. It is used if that leaves events to judge on."""
    options, times = weight_options(settings, history.types, Usage.of(history)), history.events["time"]

    def validate() -> str:
        cutoff = times[int(len(times) * VALIDATION_CUTOFF)]
        if lent and cutoff < until:
            replay, rows = lent, chosen[times[chosen] < until]
        else:
            replay, rows = Replay(settings, history), chosen
        replay.advance(cutoff)
        models = {
            name: fit_sources(replay, About(event_weights=each), threads, PROBED) for name, each in options.items()
        }
        return best_option(replay, rows, cutoff, models)

    return settle_weights(options, validate)


def settle_weights(options: Options, validate: Callable[[], str]) -> About:
    """With a note on how the weights were found."""
    method = validate() if len(options) > 1 else next(iter(options))
    weights, how = options[method], f"validation ({method})" if len(options) > 1 else method
    listed = ", ".join(f"{name} {weight:g}" for name, weight in weights.items())
    return About(event_weights=weights, notes=[f"Event weights, by {how}: {listed}."] if len(weights) > 1 else [])


def weight_options(settings: Settings, types: Vocabulary, usage: Usage) -> Options:
    """By method, the weights of the types that show interest. Weights set by hand always hold."""
    counts, declared = usage.by_type(types), settings.event_types()
    usual = {
        name: declared[name].weight
        for name, code in types.codes.items()
        if counts[code] and name in declared and declared[name].weight > 0
    }
    free, options = [name for name in usual if name not in settings.events], {"fixed": usual}
    if len(free) < 2 or settings.training.event_weights == "fixed":
        return options

    codes, levels = [types.codes[name] for name in free], sorted({0, *(events for _, events in usage.spread)})
    users = np.array([[usage.spread[code, events] for code in codes] for events in levels], float)
    users[0] = usage.users - users.sum(axis=0)
    by_entropy = entropy_weights(np.outer(levels, np.ones(len(codes))), users)
    for method, shares in (("entropy", by_entropy), ("equal", np.ones(len(free)))):
        if shares.any():
            # The mean event keeps its worth, so that the weights stay comparable with those of dislikes.
            scale = counts[codes] @ [usual[name] for name in free] / (counts[codes] @ shares)
            options[method] = usual | dict(zip(free, (shares * scale).round(3).tolist(), strict=True))
    if settings.training.event_weights == "entropy":
        method = "entropy" if "entropy" in options else "fixed"
        return {method: options[method]}
    return options


def best_option(replay: Replay, chosen: Longs, cutoff: float, models: dict[str, Model]) -> str:
    """The usual weights stand unless others are clearly better."""
    history = replay.history
    moments = sample_moments(history, chosen[history.events["time"][chosen] >= cutoff], _MOMENTS, 10, 0)
    scores = np.zeros((len(moments), len(models)))
    for row, moment in enumerate(moments):
        for column, replay.engine.model in enumerate(models.values()):
            scores[row, column] = ndcg(replay.ask(moment, _PROBE).page.items.tolist(), set(moment.chosen.tolist()))
    users, margins = [moment.user for moment in moments], {"fixed": 0.0}
    for column, method in list(enumerate(models))[1:]:
        gain, error = mean_and_error(scores[:, column] - scores[:, 0], users)
        margins[method] = gain - 2 * error
    return max(margins, key=margins.__getitem__)
