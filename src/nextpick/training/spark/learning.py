"""Learns a whole model on the cluster, in the steps of `training.learning`. The driver holds no event."""

from dataclasses import replace

import msgspec
import numpy as np

from nextpick.core.progress import Progress
from nextpick.core.settings import Settings
from nextpick.evaluation.history import History
from nextpick.evaluation.replay import Replay
from nextpick.models.model import Model
from nextpick.models.registry import About
from nextpick.state.arrays import Longs
from nextpick.storage.array_folders import Arrays
from nextpick.storage.log import EventLog
from nextpick.training import event_weights, learning
from nextpick.training.fitting import ALGORITHMS, FOR_THE_RANKER, telling_numbers
from nextpick.training.learning import Learned, Ranked
from nextpick.training.spark.buckets import Buckets, Survey, split, with_catalog
from nextpick.training.spark.cluster import Cluster, for_executors
from nextpick.training.spark.item_states import ItemStates, item_states, state_of
from nextpick.training.spark.sample import cutoff_at, replay_sample
from nextpick.training.spark.sources import View, fit_from_catalog, fit_from_events
from nextpick.training.spark.staging import stage


def learn_on(
    cluster: Cluster, settings: Settings, log: EventLog, incumbent: Model | None, progress: Progress
) -> Learned:
    counted, settings = settings.warehouse.counts, for_executors(settings)
    staged = stage(cluster, settings, log, progress)
    progress("Working on Spark", 0, 4)
    buckets, catalog = split(cluster, settings, staged), staged.catalog
    survey = buckets.survey()
    by_type = survey.usage.by_type(catalog.types)
    learning.require_interest(catalog.types, by_type, survey.choices)
    options = event_weights.weight_options(settings, catalog.types, survey.usage)
    cutoffs, trial = _cutoffs(survey, int(by_type.sum())), cutoff_at(survey, event_weights.VALIDATION_CUTOFF)

    progress("Working on Spark", 1, 4)
    states = item_states(buckets, sorted({*cutoffs, *([trial] if len(options) > 1 else []), np.inf}))
    progress("Working on Spark", 2, 4)
    about = event_weights.settle_weights(options, lambda: _validate(buckets, states, trial, options))
    about = msgspec.structs.replace(about, number_fields=telling_numbers(catalog, counted))

    views = [View(cutoff, about.event_weights) for cutoff in cutoffs]
    if incumbent and incumbent.about.event_weights != about.event_weights:
        views += [View(cutoff, incumbent.about.event_weights) for cutoff in cutoffs[-learning.RECENT_FOLDS :]]
    earlier = list(zip(views, fit_from_events(buckets, states, views, FOR_THE_RANKER), strict=True))
    progress("Working on Spark", 3, 4)
    # The ranker keeps one executor busy, and the others fit the sources that will be served.
    ranked, from_catalog, (from_events,) = cluster.together(
        lambda: _rank(
            buckets, states, earlier, about, incumbent, timed=survey.times[0] < survey.times[-1] or by_type.sum() < 2
        ),
        lambda: _catalog_parts(buckets, states),
        lambda: fit_from_events(buckets, states, [View(np.inf, about.event_weights)], ALGORITHMS),
    )
    progress("Working on Spark", 4, 4)
    items, sources = state_of(settings, states.at[np.inf]).catalog, from_events and from_events | from_catalog
    return Ranked.with_sources(ranked, sources, items, catalog.position, int(by_type.sum()))


def _cutoffs(survey: Survey, events: int) -> list[float]:
    """There are none if the ranker could not have enough examples."""
    cutoffs = sorted({cutoff_at(survey, share) for share in learning.cutoff_shares(events)} - {survey.times[0]})
    later = np.count_nonzero(survey.times >= min(cutoffs, default=np.inf)) * survey.stride
    return cutoffs if later >= learning.FEWEST_EXAMPLES else []


def _validate(buckets: Buckets, states: ItemStates, cutoff: float, options: event_weights.Options) -> str:
    fitted = fit_from_events(buckets, states, [View(cutoff, each) for each in options.values()], event_weights.PROBED)
    threads = buckets.cluster.threads

    def judge(replay: Replay, chosen: Longs) -> str:
        shared, items = fit_from_catalog(replay, threads, event_weights.PROBED), len(replay.engine.state.catalog)
        models = {
            method: Model(None, About(event_weights=weights, items=items), parts and parts | shared)
            for (method, weights), parts in zip(options.items(), fitted, strict=True)
        }
        return event_weights.best_option(replay, chosen, cutoff, models)

    return replay_sample(buckets, states, cutoff, judge)


def _rank(
    buckets: Buckets,
    states: ItemStates,
    fitted: list[tuple[View, dict[str, Arrays]]],
    about: About,
    incumbent: Model | None,
    *,
    timed: bool,
) -> Ranked:
    settings, threads, cutoffs = buckets.settings, buckets.cluster.threads, sorted({view.cutoff for view, _ in fitted})
    rival = incumbent and replace(
        incumbent, parts={name: incumbent.parts[name] for name in incumbent.parts.keys() & {"ranker"}}
    )

    def learn(replay: Replay, chosen: Longs) -> Ranked:
        def fit_at(cutoff: float, about: About, words: Arrays | None) -> Model:
            (parts,) = (parts for view, parts in fitted if view == (cutoff, about.event_weights))
            about = msgspec.structs.replace(about, items=len(replay.engine.state.catalog))
            return Model(None, about, parts and parts | fit_from_catalog(replay, threads, words=words))

        folds = learning.folds_at(settings, replay.history, chosen, cutoffs)
        return learning.learn_ranker(replay, folds, about, fit_at, threads, timed, rival)

    return replay_sample(buckets, states, min(cutoffs, default=np.inf), learn)


def _catalog_parts(buckets: Buckets, states: ItemStates) -> dict[str, Arrays]:
    settings, catalog, threads = buckets.settings, buckets.catalog, buckets.cluster.threads
    state, appearing = states.at[np.inf], states.appearing

    def fit(_: int) -> dict[str, Arrays]:
        replay = Replay(settings, with_catalog(History(), catalog.value), appearing)
        replay.resume(np.inf, state)
        return fit_from_catalog(replay, threads)

    return buckets.cluster.context.parallelize([0], 1).map(fit).collect()[0]
