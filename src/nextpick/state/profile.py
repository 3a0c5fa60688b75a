"""One user: their fields, and their events in time order."""

from typing import NamedTuple, TypeAlias

import msgspec
import numpy as np

from nextpick.core.records import Deletion, Edit, Fields, Retraction, Unmerge, edited
from nextpick.state.arrays import kernel
from nextpick.state.interest import BLOCK, EVENT, IMPRESSION, RECEIVED, EventRows

# Ranking reads this many events. Of the older ones only the last of each item and type is kept,
# which is all that eligibility needs, so no length of history lets a consumed item come back.
RECENT_EVENTS = 3000

# Bytes are rows of `EVENT`. An integer is an erased person, whose decisions about this user go with them.
ProfileChange: TypeAlias = bytes | int | Edit | Deletion | Unmerge | Retraction


class Profile(NamedTuple):
    """The events are read-only, so that they can be the stored bytes themselves."""

    fields: Fields | None
    events: EventRows


def read_only(events: EventRows) -> EventRows:
    """numba would compile each kernel again for rows that can be written."""
    events.flags.writeable = False
    return events


NOBODY = Profile(None, read_only(np.zeros(0, EVENT)))

_decode = msgspec.msgpack.Decoder(tuple[Fields | None, memoryview]).decode


class ProfileCodec:
    def fold(self, stored: bytes, applied: int, changes: list[ProfileChange]) -> Profile:
        fields, kept = _decode(stored) if stored else (None, memoryview(b""))
        if not changes:
            return Profile(fields, np.frombuffer(kept, EVENT))
        runs: list[bytes | memoryview] = [kept]
        for change in changes:
            if isinstance(change, bytes):
                runs.append(change if len(runs) > 1 else _after(change, applied))
            elif isinstance(change, Edit):
                fields = edited(fields, change)
            else:
                events = np.frombuffer(b"".join(runs), EVENT)
                if isinstance(change, int):
                    runs = [events[(events["item"] != change) | (events["type"] < RECEIVED)].tobytes()]
                elif isinstance(change, Retraction):
                    runs = [events[~np.isin(events["position"], change.positions)].tobytes()]
                elif isinstance(change, Unmerge):
                    runs = [events[events["position"] != change.position].tobytes()]
                else:
                    # Another person's block is theirs, and still holds if this user comes back.
                    fields, runs = None, [events[events["type"] == BLOCK | RECEIVED].tobytes()]
        events = np.frombuffer(b"".join(runs), EVENT)
        if not _in_time_order(events):
            events = read_only(events[np.argsort(events["time"], kind="stable")])
        return Profile(fields, events)

    def encode(self, value: Profile) -> bytes:
        if value.fields is None and not len(value.events):
            return b""
        return msgspec.msgpack.encode((value.fields, _compacted(value.events).tobytes()))


def _after(run: bytes, applied: int) -> bytes:
    """Another worker may have stored the first rows of a run already."""
    rows = np.frombuffer(run, EVENT)
    return run if rows[0]["position"] > applied else rows[rows["position"] > applied].tobytes()


def _compacted(events: EventRows) -> EventRows:
    if len(events) <= RECENT_EVENTS:
        return events
    newest_first, types = events[::-1], events["type"][::-1]
    keep = np.zeros(len(events), np.bool_)
    keep[np.unique(newest_first["item"].astype(np.int64) << 8 | types, return_index=True)[1]] = True
    # A flood of impressions must not push out what the user did.
    for kind in (types == IMPRESSION, (types != IMPRESSION) & (types < RECEIVED)):
        keep[np.flatnonzero(kind)[:RECENT_EVENTS]] = True
    return events[keep[::-1]]


@kernel
def _in_time_order(events: EventRows) -> bool:
    ordered = True
    for row in range(1, len(events)):
        ordered &= events[row - 1]["time"] <= events[row]["time"]
    return ordered
