"""Keeps the archive level with the log."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from nextpick.control.project import Project
from nextpick.core.errors import Conflict
from nextpick.core.progress import Progress, silently
from nextpick.core.records import Batch, Deletion, Event, Merge, Purged, Record, Retraction
from nextpick.storage.log import EventLog, scan
from nextpick.warehouse.archive import Archive
from nextpick.warehouse.forgetting import doubts_in, sweep, without_retracted
from nextpick.warehouse.tables import is_edit, rows_of, slot_of

BATCH_RECORDS = 200_000


class Followed(NamedTuple):
    records: int
    removed: int


def copy_log(project: Project, archive: Archive, now: float, progress: Progress = silently) -> Followed:
    """Adds every record that the archive lacks, and carries out erasures and retractions."""
    start, people = archive.state.copied, project.settings.preset == "people"
    records = removed = 0
    for batch, last in _batches(project.log, archive, start):
        removed += sweep(archive, project.log, doubts_in(project.log, batch, now), now, people=people)
        reached = batch.positions[-1]
        # `followed` may go back, since these rows may include some that a later record takes away.
        archive.add(rows_of(without_retracted(batch), people=people), now, copied=reached, followed=reached)
        records += len(batch.records)
        progress("Archiving", min(reached, last) - start, last - start)
    return Followed(records, removed)


def follow_log(project: Project, archive: Archive, now: float) -> None:
    """Beside the stream: carries out erasures and retractions, and adds only what the stream leaves to the log."""
    people = project.settings.preset == "people"
    for batch, _ in _batches(project.log, archive, archive.state.followed):
        sweep(archive, project.log, doubts_in(project.log, batch, now), now, people=people)
        left = [record for record in without_retracted(batch) if _is_left_to_log(record, archive.state.doubts, now)]
        archive.add(rows_of(left, people=people), now, followed=batch.positions[-1])


def removals_waiting(log: EventLog, followed: int) -> int:
    return sum(
        type(record) in (Purged, Retraction) or (type(record) is Deletion and record.subject == "user")
        for batch in scan(log, followed)
        for record in batch.records
    )


def _is_left_to_log(record: Record, doubts: Mapping[int, float], now: float) -> bool:
    """The stream drops a doubted message that the log does not hold yet, so it must be picked up here."""
    if type(record) is Event:
        owner, arrival = record.user, record.received
    elif is_edit(record):
        owner, arrival = record.id, record.time
    else:
        return type(record) is Merge
    until = doubts.get(slot_of(owner)) if doubts else None
    return until is not None and not until < arrival <= now


def _batches(log: EventLog, archive: Archive, after: int) -> Iterator[tuple[Batch, int]]:
    """Ends about where the log ends now, however fast that grows."""
    if (last := log.last_position()) < archive.state.followed:
        raise Conflict(
            f"The archive in {archive.files.url} has followed a log to record {archive.state.followed:,}, but this "
            f"project's log ends at {last:,}. It belongs to another project, or the log was restored from a backup. "
            "Delete that folder or choose another `path`, and `nextpick warehouse sync` writes it again."
        )
    for batch in scan(log, after, BATCH_RECORDS):
        yield batch, last
        if batch.positions[-1] >= last:
            return
