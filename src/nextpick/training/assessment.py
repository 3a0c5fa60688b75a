"""An evaluation: train on the earlier events, then replay the later ones. The model is thrown away."""

import time

import numpy as np
from threadpoolctl import threadpool_limits

from nextpick.core.errors import InvalidInput
from nextpick.core.progress import Progress, silently
from nextpick.core.settings import Settings
from nextpick.core.times import format_time
from nextpick.evaluation.comparison import FEWEST_MOMENTS, FEWEST_USERS, Method, enough, every_method, score_group
from nextpick.evaluation.history import read_history
from nextpick.evaluation.holdout import Holdout, choose_cutoff, hold_out, with_fields_as_of
from nextpick.evaluation.metrics import TOP, surprisals
from nextpick.evaluation.moments import choices, sample_moments
from nextpick.evaluation.rating_trial import RatingTrial
from nextpick.evaluation.replay import Moment, Replay
from nextpick.evaluation.result import Evaluation
from nextpick.state.arrays import Doubles, Longs
from nextpick.storage.log import EventLog
from nextpick.training.learning import learn
from nextpick.training.train import training_threads

MOMENTS = 2000
MOMENTS_PER_USER = 20


def assess(settings: Settings, log: EventLog, progress: Progress = silently) -> Evaluation:
    """Only reads the log. Raises InvalidInput, before any training, if the log cannot support an evaluation."""
    holdout, seed = read_holdout(settings, log, progress), settings.training.seed
    past, whole = holdout.past, holdout.whole
    chosen = choices(settings, whole)
    earlier, later = np.split(chosen, [np.searchsorted(chosen, len(past.events))])
    moments = sample_moments(whole, later, MOMENTS, MOMENTS_PER_USER, seed)
    _require_choices(holdout, earlier, moments)

    methods, ratings = every_method(), RatingTrial(holdout, MOMENTS, MOMENTS_PER_USER, seed)
    questions: list[tuple[Moment, list[Method] | list[RatingTrial]]] = [(moment, methods) for moment in moments]
    questions += [(moment, [ratings]) for moment in ratings.moments]
    with threadpool_limits(1):
        model = learn(settings, past, training_threads(settings), progress=progress).model
        replay = Replay(settings, whole)
        replay.engine.model = model
        for done, (moment, askers) in enumerate(sorted(questions, key=lambda question: question[0].time)):
            progress("Asking for lists at later moments", done, len(questions))
            for asker in askers:
                asker.ask(replay, moment)

    active, known = [method for method in methods if not method.idle], past.users.codes
    items, bits = max(1, int(replay.engine.state.catalog.offered.sum())), _novelties(holdout, earlier)
    return Evaluation(
        created=time.time(),
        position=whole.position,
        top=TOP,
        cutoff=holdout.cutoff,
        earlier_events=len(past.events),
        later_events=len(whole.events) - len(past.events),
        items=items,
        groups=[
            score_group("all", lambda user: True, moments, active, bits, items),
            score_group("returning", lambda user: user in known, moments, active, bits, items),
            score_group("new", lambda user: user not in known, moments, active, bits, items),
        ],
        idle=[method.name for method in methods if method.idle],
        ratings=ratings.errors(),
        notes=model.about.notes,
    )


def read_holdout(settings: Settings, log: EventLog, progress: Progress = silently) -> Holdout:
    history = read_history(settings, log, progress)
    cutoff = choose_cutoff(history)
    progress("Setting the later events aside", 0, None)
    return hold_out(settings, with_fields_as_of(settings, history, log, cutoff), cutoff)


def _require_choices(holdout: Holdout, earlier: Longs, moments: list[Moment]) -> None:
    cutoff, users = format_time(int(holdout.cutoff)), len({moment.user for moment in moments})
    if not len(earlier):
        raise InvalidInput(
            f"No event before the cutoff ({cutoff}) shows clear interest in an item, so there is nothing to train on. "
            "Add views, purchases or good ratings, or give a type a weight above 0 under [events] in nextpick.toml."
        )
    if not enough(moments):
        raise InvalidInput(
            f"There is too little to test on. After the cutoff ({cutoff}), {users:,} "
            f"{'user' if users == 1 else 'users'} chose something, at {len(moments):,} usable "
            f"{'moment' if len(moments) == 1 else 'moments'}. An evaluation needs at least {FEWEST_USERS} users and "
            f"{FEWEST_MOMENTS} moments in the last fifth of the events. Import or collect more, with their real times."
        )


def _novelties(holdout: Holdout, earlier: Longs) -> Doubles:
    whole = holdout.whole
    users, items = np.unique([whole.actors[earlier], whole.events["item"][earlier]], axis=1)
    return surprisals(np.bincount(items, minlength=len(whole.items.texts)), len(np.unique(users)))
