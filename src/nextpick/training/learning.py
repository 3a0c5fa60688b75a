"""Learns a whole model from a history: event weights, then the ranker by replay, then the sources on everything."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, TypeAlias

import msgspec
import numpy as np

from nextpick.core.errors import InvalidInput
from nextpick.core.progress import Progress, silently
from nextpick.core.settings import Settings
from nextpick.evaluation.history import History
from nextpick.evaluation.metrics import TOP, mean_and_error, ndcg
from nextpick.evaluation.moments import choices, sample_moments
from nextpick.evaluation.replay import Moment, Replay
from nextpick.expressions.table import Vocabulary
from nextpick.models import trees
from nextpick.models.model import Model, numbering
from nextpick.models.registry import About
from nextpick.ranking.features import AVERSION, BLEND, FEATURES
from nextpick.ranking.ranker import scores_of
from nextpick.ranking.scenario import Scenario
from nextpick.state.arrays import Longs
from nextpick.state.catalog import Catalog
from nextpick.storage.array_folders import Arrays
from nextpick.training.event_weights import choose_weights
from nextpick.training.examples import Collected, Trial, is_held_out
from nextpick.training.fitting import FOR_THE_RANKER, fit_sources, telling_numbers
from nextpick.training.habits import Habits

# The sources are fitted at each cutoff, and the moments up to the next become examples. A small log needs
# several cutoffs to show the ranker enough different users. A large one has enough in its last tenth.
SMALL_LOG_CUTOFFS, LARGE_LOG_CUTOFFS = (0.5, 0.6, 0.7, 0.8, 0.9), (0.9,)
LARGE_LOG = 400_000
# A new model is compared with the live one on so many of the last stretches between cutoffs.
RECENT_FOLDS = 3
MOMENTS_PER_USER = 40
# A basket teaches more than a single choice does, so fewer of them are enough.
ENOUGH_WORTH = 20_000
FEWEST_EXAMPLES, FEWEST_HELD_OUT_USERS = 300, 5

_PLAIN = Scenario()
_UNTIMED = "Lists use a plain blend: all events have the same time. The ranker needs their real times."

# Each cutoff, with the moments from it to the next.
Folds: TypeAlias = list[tuple[float, list[Moment]]]


class Learned(NamedTuple):
    """`lead` is the new model's NDCG less the incumbent's on recent held-out moments, with its standard error."""

    model: Model
    lead: tuple[float, float] | None


class Ranked(NamedTuple):
    """What the replay found: the ranker, if it is any good, and `about` with its figures and notes."""

    parts: dict[str, Arrays]
    about: About
    lead: tuple[float, float] | None

    def with_sources(self, sources: dict[str, Arrays], catalog: Catalog, position: int, events: int) -> Learned:
        items = len(catalog)
        about = msgspec.structs.replace(
            self.about, position=position, events=events, items=items, numbering=numbering(catalog, items)
        )
        return Learned(Model(None, about, sources | self.parts), self.lead)


# Gives the ranker's sources as they were at a cutoff, where the replay now stands. Word vectors may be reused.
FitAt: TypeAlias = Callable[[float, About, Arrays | None], Model]


def learn(
    settings: Settings, history: History, threads: int, incumbent: Model | None = None, progress: Progress = silently
) -> Learned:
    chosen, times = choices(settings, history), history.events["time"]
    require_interest(history.types, np.bincount(history.events["type"]), len(chosen))
    cutoffs = sorted({float(times[int(share * len(times))]) for share in cutoff_shares(len(times))} - {times[0]})
    replay = Replay(settings, history)
    about = choose_weights(settings, history, chosen, threads, replay, min(cutoffs, default=np.inf))
    about = msgspec.structs.replace(about, number_fields=telling_numbers(history, settings.warehouse.counts))
    earlier: dict[str, Arrays] = {}

    def fit_at(cutoff: float, wanted: About, words: Arrays | None) -> Model:
        own = earlier if wanted.event_weights == about.event_weights else {}
        sources = fit_sources(replay, wanted, threads, FOR_THE_RANKER, words=words, earlier=own)
        own.update({name: part for name, part in sources.parts.items() if name == "als"})
        return sources

    folds = folds_at(settings, history, chosen, cutoffs)
    ranked = learn_ranker(
        replay, folds, about, fit_at, threads, times[0] < times[-1] or len(times) < 2, incumbent, progress
    )
    replay.finish()
    sources = fit_sources(replay, about, threads, progress=progress, earlier=earlier).parts
    return ranked.with_sources(sources, replay.engine.state.catalog, history.position, len(times))


def learn_ranker(
    replay: Replay,
    folds: Folds,
    about: About,
    fit_at: FitAt,
    threads: int,
    timed: bool,
    incumbent: Model | None,
    progress: Progress = silently,
) -> Ranked:
    settings = replay.engine.settings
    collected, rival_scores = Collected(np.random.default_rng(settings.training.seed)), []
    done, total = 0, sum(len(moments) for _, moments in folds)
    sources, habits = Model(), Habits()
    for cutoff, moments in folds:
        replay.advance(cutoff)
        sources = fit_at(cutoff, about, sources.parts.get("word2vec"))
        rival = (
            _rival(fit_at, cutoff, sources, incumbent) if incumbent and cutoff >= folds[-RECENT_FOLDS:][0][0] else None
        )
        for done, moment in enumerate(moments, done + 1):  # noqa: B020
            replay.engine.model = sources
            collected.add(moment, ranking := replay.ask(moment, _PLAIN))
            habits.watch(moment, ranking)
            ranking.eligibility.release()
            if habits.resting != about.resting:
                about = msgspec.structs.replace(about, resting=habits.resting)
                sources = replace(sources, about=msgspec.structs.replace(sources.about, resting=about.resting))
            if rival and is_held_out(moment.user):
                replay.engine.model = rival
                rival_scores.append(ndcg(replay.ask(moment, _PLAIN).page.items.tolist(), set(moment.chosen.tolist())))
            progress("Replaying the log", done, total)

    # The sources of the last cutoff are as large as a whole model.
    replay.engine.model, sources, rival = Model(), Model(), None
    notes = list(about.notes)
    if about.resting:
        notes.append(f"Regulars mostly repeat themselves, so their lists do without: {', '.join(about.resting)}.")
    progress("Training the ranker", 0, None)
    ranker, note = _ranker(settings, collected, threads) if timed else (Model(), _UNTIMED)
    progress("Training the ranker", 1, 1)
    scores, users = _ndcgs(ranker, collected.trials), [trial.moment.user for trial in collected.trials]
    recent = len(scores) - len(rival_scores)
    lead = mean_and_error(np.subtract(scores[recent:], rival_scores), users[recent:]) if rival_scores else None
    found = float(np.mean(scores)) if len(set(users)) >= FEWEST_HELD_OUT_USERS else None
    about = msgspec.structs.replace(about, ranker=bool(ranker.parts), ndcg=found, notes=[*notes, note])
    return Ranked(ranker.parts, about, lead)


def require_interest(types: Vocabulary, events_by_type: Longs, chosen: int) -> None:
    if not (events := int(events_by_type.sum())):
        raise InvalidInput(
            "There are no events to learn from. Run `nextpick import events FILE`, or send some to POST /v1/events."
        )
    if not chosen:
        present = ", ".join(types.texts[code] for code in np.flatnonzero(events_by_type))
        raise InvalidInput(
            f"None of the {events:,} events shows clear interest in an item (their types: {present}). "
            "Add views, purchases or good ratings, give a type a weight above 0 under [events] in nextpick.toml, "
            "or correct top_rating there."
        )


def cutoff_shares(events: int) -> tuple[float, ...]:
    return LARGE_LOG_CUTOFFS if events > LARGE_LOG else SMALL_LOG_CUTOFFS


def folds_at(settings: Settings, history: History, chosen: Longs, cutoffs: list[float]) -> Folds:
    times, training, folds = history.events["time"], settings.training, []
    for cutoff, end in zip(cutoffs, [*cutoffs[1:], np.inf], strict=False):
        rows = chosen[(times[chosen] >= cutoff) & (times[chosen] < end)]
        most, worth = training.moments // len(cutoffs), max(training.moments, ENOUGH_WORTH) / len(cutoffs)
        folds.append((cutoff, sample_moments(history, rows, most, MOMENTS_PER_USER, training.seed, worth)))
    return folds if sum(len(moments) for _, moments in folds) >= FEWEST_EXAMPLES else []


def _rival(fit_at: FitAt, cutoff: float, sources: Model, incumbent: Model) -> Model:
    """The incumbent's ranker and weights, on sources that have not seen the moments that it is judged on."""
    if incumbent.about.event_weights != sources.about.event_weights:
        sources = fit_at(cutoff, incumbent.about, sources.parts.get("word2vec"))
    ranker = {name: part for name, part in incumbent.parts.items() if name == "ranker"}
    return Model(None, msgspec.structs.replace(incumbent.about, items=sources.about.items), sources.parts | ranker)


def _ranker(settings: Settings, collected: Collected, threads: int) -> tuple[Model, str]:
    """A model with only a ranker, or with nothing if the blend is to be used, and a sentence that says which."""
    blend = Model()
    judges = {trial.moment.user for trial in collected.trials if trial.labels.any()}
    if len(collected.labels) < FEWEST_EXAMPLES or len(judges) < FEWEST_HELD_OUT_USERS:
        return blend, (
            "Lists use a plain blend: there is too little data for the ranker, which needs about "
            "2,000 events at different times, from 50 users or more."
        )
    directions = [-1 if row == AVERSION else 1 if row == BLEND else 0 for row in range(len(FEATURES))]
    seed = settings.training.seed
    fitted = trees.fit(collected.training(), collected.held_out(), FEATURES, directions, threads, seed)
    ranker = Model(parts={"ranker": fitted})
    learned, plain = (float(np.mean(_ndcgs(model, collected.trials))) for model in (ranker, blend))
    figures = f"On held-out users, NDCG@{TOP} is {learned:.4f} with the ranker and {plain:.4f} with a plain blend."
    if learned <= plain:
        return blend, f"Lists use a plain blend, since the ranker was no better. {figures}"
    return ranker, f"Lists use a ranker learned from {len(collected.labels):,} moments. {figures}"


def _ndcgs(model: Model, trials: list[Trial]) -> list[float]:
    found = []
    for moment, items, features, _ in trials:
        best = items[np.lexsort((items, -scores_of(model, features)))[:TOP]]
        found.append(ndcg(best.tolist(), set(moment.chosen.tolist())))
    return found
