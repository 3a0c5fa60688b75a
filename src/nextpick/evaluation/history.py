"""A project's log in time order, as columns."""

from array import array
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

import numpy as np

from nextpick.core.event_types import BUILT_IN_TYPES
from nextpick.core.progress import Progress, silently
from nextpick.core.records import Declaration, Deletion, Edit, Event, Fields, Mention, Merge, Retraction, edited
from nextpick.core.settings import Settings
from nextpick.expressions.table import Vocabulary
from nextpick.state.arrays import Ints
from nextpick.state.event_rows import event_rows, numbered
from nextpick.state.interest import EVENT, EventRows
from nextpick.storage.log import EventLog, scan

_Key = TypeVar("_Key")


@dataclass
class History:
    """Items and types have the numbers that live state gives them. Fields are the latest known."""

    position: int = 0
    items: Vocabulary = field(default_factory=Vocabulary)
    users: Vocabulary = field(default_factory=Vocabulary)
    types: Vocabulary = field(default_factory=lambda: Vocabulary.of(list(BUILT_IN_TYPES)))
    declarations: list[Declaration] = field(default_factory=list)
    item_fields: dict[int, Fields] = field(default_factory=dict)
    user_fields: dict[str, Fields] = field(default_factory=dict)
    events: EventRows = field(default_factory=lambda: np.zeros(0, EVENT))
    actors: Ints = field(default_factory=lambda: np.zeros(0, np.int32))
    # -1 where the event names no basket.
    baskets: Ints = field(default_factory=lambda: np.zeros(0, np.int32))
    # By the position of the event in the log.
    texts: dict[int, str] = field(default_factory=dict)


class Stretch(NamedTuple):
    """Some of the log: its events, as records and as rows, and its other records about users, with their positions."""

    events: list[Event]
    rows: EventRows
    personal: list[tuple[int, Edit | Deletion | Merge | Retraction]]


def read_history(settings: Settings, log: EventLog, progress: Progress = silently) -> History:
    history = History()
    rows, actors, baskets, basket_codes = bytearray(), array("i"), array("i"), Vocabulary()
    merges: list[tuple[int, int, int]] = []
    retracted: list[int] = []
    for events, numbers, personal in read_stretches(settings, log, history, progress):
        rows += numbers.tobytes()
        actors.extend(numbered(history.users, [event.user for event in events]))
        named = [event.basket for event in events]
        # A basket's events come together, and so one look-up in the large table does for them all.
        codes = {name: -1 if name is None else basket_codes.add(name) for name in dict.fromkeys(named)}
        baskets.extend(map(codes.__getitem__, named))
        history.texts |= {int(numbers["position"][row]): each.text for row, each in enumerate(events) if each.text}
        for position, record in personal:
            if isinstance(record, Retraction):
                retracted += record.positions
            elif isinstance(record, Merge):
                merges.append((position, history.users.add(record.guest), history.users.add(record.user)))
            else:
                change_fields(history.user_fields, record.id, record)
    in_log_order = np.frombuffer(rows, EVENT)
    order = np.argsort(in_log_order["time"], kind="stable")
    order = order[~np.isin(in_log_order["position"], retracted)[order]]
    history.events = in_log_order.take(order)
    history.actors, history.baskets = np.array(actors, np.int32)[order], np.array(baskets, np.int32)[order]
    _credit_accounts(history, merges)
    return history


def read_stretches(settings: Settings, log: EventLog, history: History, progress: Progress) -> Iterator[Stretch]:
    """Puts the catalog, the types and the position in `history`, and yields all that is about users."""
    last, people = log.last_position(), settings.preset == "people"
    add_item, add_type = history.items.add, history.types.add
    newest = -np.inf
    for batch in scan(log):
        events, positions, items, types = [], [], [], []
        personal: list[tuple[int, Edit | Deletion | Merge | Retraction]] = []
        for position, record in zip(batch.positions, batch.records, strict=True):
            if type(record) is Event:
                events.append(record)
                positions.append(position)
                items.append(add_item(record.item))
                types.append(add_type(record.type))
            elif isinstance(record, Merge | Retraction):
                personal.append((position, record))
            elif isinstance(record, Edit | Deletion):
                if people or record.subject == "item":
                    change_fields(history.item_fields, add_item(record.id), record)
                if people or record.subject == "user":
                    personal.append((position, record))
            elif isinstance(record, Declaration):
                history.declarations.append(record)
            elif isinstance(record, Mention):
                add_item(record.item)
                if record.type:
                    add_type(record.type)
        history.position = batch.positions[-1]
        rows = event_rows(events, positions, items, types, newest)
        newest = rows["time"].max(initial=newest)
        yield Stretch(events, rows, personal)
        progress("Reading the log", min(history.position, last), last)


def change_fields(known: dict[_Key, Fields], key: _Key, change: Edit | Deletion) -> None:
    fields = known.pop(key, None)
    if isinstance(change, Edit):
        known[key] = edited(fields, change)


def _credit_accounts(history: History, merges: list[tuple[int, int, int]]) -> None:
    """A guest's events up to their merge become the account's."""
    if merges:
        positions, guests, users = np.array(merges).T
        until, accounts = np.zeros((2, len(history.users.texts)), np.int64)
        until[guests], accounts[guests] = positions, users
        merged = history.events["position"] < until[history.actors]
        history.actors[merged] = accounts[history.actors[merged]]
