"""Splits a history at a cutoff, so that the earlier part holds no trace of the later."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nextpick.core.errors import InvalidInput
from nextpick.core.records import Deletion, Edit, Fields, Subject, edited
from nextpick.core.settings import Settings
from nextpick.evaluation.history import History
from nextpick.evaluation.replay import appearances
from nextpick.expressions.table import Vocabulary
from nextpick.state.arrays import Doubles, Ints
from nextpick.storage.log import EventLog, scan

EARLIER_SHARE = 0.8


class Holdout(NamedTuple):
    """Items and users are numbered in order of appearance, so a model of `past` fits a replay of `whole`."""

    cutoff: float
    past: History
    whole: History


def choose_cutoff(history: History) -> float:
    """Events of the same time stay on one side."""
    times = history.events["time"]
    if not len(times):
        raise InvalidInput(
            "There are no events to evaluate on. Run `nextpick import events FILE`, or send some to POST /v1/events."
        )
    if times[0] == times[-1]:
        raise InvalidInput(
            f"Every event has the same time ({len(times):,} in all), so there are no later ones to test on. "
            "Import events with their real times; --map time=COLUMN names the column."
        )
    return float(times[max(int(EARLIER_SHARE * len(times)), int(np.searchsorted(times, times[0], "right")))])


def with_fields_as_of(settings: Settings, history: History, log: EventLog, cutoff: float) -> History:
    """Undoes the edits made since the cutoff: a field such as a sales rank would give later events away.

    What was first described after the cutoff, as in any import of old data, keeps the first value of each field.
    """
    then: dict[Subject, dict[str, Fields]] = {"item": {}, "user": {}}
    first: dict[Subject, dict[str, Fields]] = {"item": {}, "user": {}}
    for batch in scan(log):
        for position, record in zip(batch.positions, batch.records, strict=True):
            if position > history.position or not isinstance(record, Edit | Deletion):
                continue
            for subject in then if settings.preset == "people" else (record.subject,):
                if record.time < cutoff:
                    fields = then[subject].pop(record.id, None)
                    if isinstance(record, Edit):
                        then[subject][record.id] = edited(fields, record)
                elif isinstance(record, Edit):
                    first[subject][record.id] = edited(None, record) | first[subject].get(record.id, {})
    items = {history.items.codes[name]: fields for name, fields in (first["item"] | then["item"]).items()}
    return replace(history, item_fields=items, user_fields=first["user"] | then["user"])


def hold_out(settings: Settings, history: History, cutoff: float) -> Holdout:
    times = history.events["time"]
    item_times, user_times = (
        appearances(history, settings.preset == "people"),
        np.full(len(history.users.texts), np.inf),
    )
    np.minimum.at(user_times, history.actors, times)
    items, item_numbers = _in_order(history.items, item_times)
    users, user_numbers = _in_order(history.users, user_times)
    events = history.events.copy()
    events["item"] = item_numbers[events["item"]]
    fields = {int(item_numbers[item]): fields for item, fields in history.item_fields.items()}
    whole = replace(
        history, items=items, users=users, item_fields=fields, events=events, actors=user_numbers[history.actors]
    )

    end, known_items = int(np.searchsorted(times, cutoff)), int((item_times < cutoff).sum())
    known_users = Vocabulary.of(users.texts[: int((user_times < cutoff).sum())])
    told = events["position"][:end]
    past = replace(
        whole,
        items=Vocabulary.of(items.texts[:known_items]),
        users=known_users,
        item_fields={item: fields for item, fields in fields.items() if item < known_items},
        user_fields={user: fields for user, fields in history.user_fields.items() if user in known_users.codes},
        events=events[:end],
        actors=whole.actors[:end],
        baskets=history.baskets[:end],
        texts={position: history.texts[position] for position in told[np.isin(told, list(history.texts))].tolist()},
    )
    return Holdout(cutoff, past, whole)


def _in_order(names: Vocabulary, appearances: Doubles) -> tuple[Vocabulary, Ints]:
    """The names by their time of appearance, and each old number's new one."""
    order = np.argsort(appearances, kind="stable")
    return Vocabulary.of([names.texts[old] for old in order.tolist()]), np.argsort(order).astype(np.int32)
