"""Generated records, and a reader that knows only what Hive does: every file in a `date=` folder."""

import random
from dataclasses import replace
from itertools import count

import msgspec
import polars as pl

from nextpick.core.records import Deletion, Edit, Event, Merge
from nextpick.core.warehouse_settings import WarehouseSettings
from nextpick.warehouse.archive import Archive
from nextpick.warehouse.local import LocalEngine
from nextpick.warehouse.tables import slot_of

THEN = 1_700_000_000.0
HOUR, DAY = 3600, 86_400


def event(id, user="ann", item="milk", type="view", time=THEN, received=None, **details):
    return Event(str(id), type, user, item, float(time), float(time if received is None else received), **details)


def history(seed=0, events=600, users=8):
    """People who write to each other, with awkward ids, a guest, a wrong clock and every kind of edit."""
    chance = random.Random(seed)
    names = ["007", "a/b 'c'", "李雷", *(f"user-{number}" for number in range(users - 3))]
    records = [Edit("user", name, {"city": "苏州", "size": 0.1 + 0.2, "tags": ["a"]}, THEN) for name in names]
    records += [Edit("item", "milk", {"price": None}, THEN, partial=True), Deletion("item", "eggs", THEN + DAY)]
    for number in range(events):
        user, item = chance.sample([*names, "guest"], 2)
        day, hour = chance.choice([0, 1, 2, 3, 120, 121]), len(user) + chance.choice([0, 0, 0, 1, 1, 2, 9])
        kind = chance.choice(["message", "message", "view", "impression"])
        records.append(event(number, user, item, kind, THEN + day * DAY + (hour + chance.random()) * HOUR))
    records.append(
        event("full", "007", "x", "purchase", THEN + 9e9, THEN, value=2.0, price=3.5, basket="b", text="é\n")
    )
    return [*records, Merge("guest", "007", THEN + 100 * DAY)]


def slot_mate(user):
    return next(name for number in count() if slot_of(name := f"mate-{number}") == slot_of(user))


def configured(project, **warehouse):
    settings = msgspec.convert({"path": "warehouse", **warehouse}, WarehouseSettings)
    return replace(project, settings=msgspec.structs.replace(project.settings, warehouse=settings))


def local_archive(project, folder):
    return Archive(LocalEngine(folder), project.control.lock("test"))


def stored(folder, table="events"):
    return [
        row | {"date": path.parent.name.removeprefix("date=")}
        for path in sorted((folder / table).glob("date=*/*"))
        for row in pl.read_parquet(path, hive_partitioning=False, glob=False).to_dicts()
    ]


def ids(folder):
    return sorted(row["event_id"] for row in stored(folder))


def names_in(folder, names):
    """In any file at all. Parquet is compressed, so its rows are searched as well as its bytes."""
    texts = []
    for path in filter(lambda path: path.is_file(), folder.rglob("*")):
        texts.append(path.read_bytes().decode(errors="replace"))
        if path.suffix == ".parquet":
            texts.append(str(pl.read_parquet(path, hive_partitioning=False, glob=False).rows()))
    return [name for name in names if any(name in text for text in texts)]


def own_events(records):
    merges = {record.guest: record for record in records if type(record) is Merge}
    for record in (record for record in records if type(record) is Event):
        merge = merges.get(record.user)
        user = merge.user if merge and record.received <= merge.time else record.user
        yield min(record.time, record.received), record.id, user, record.item, record.type


def expected_hours(records):
    seen = {}
    for time, _, user, _, kind in own_events(records):
        if kind != "impression":
            seen.setdefault(user, set()).add(int(time // HOUR))
    expected = {}
    for user, hours in seen.items():
        days = [sum(each % 24 == hour and max(hours) - each < 90 * 24 for each in hours) for hour in range(24)]
        usual = [f"{hour:02}" for hour in range(24) if days[hour] >= max(days) / 2]
        expected[user] = {"active_hours": usual, "peak_hour": days.index(max(days))}
    return expected


def expected_replies(records):
    unanswered, waits = {}, {}
    for time, _, sender, receiver, kind in sorted(own_events(records)):
        if kind == "message" and sender != receiver:
            if (asked := unanswered.pop((receiver, sender), None)) is not None:
                waits.setdefault(sender, []).append(time - asked)
            unanswered.setdefault((sender, receiver), time)
    return {user: sum(each) / len(each) for user, each in waits.items()}
