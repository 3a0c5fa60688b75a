"""What a writer does each `interval`."""

import logging
from pathlib import Path

from nextpick.control.project import Project
from nextpick.core.errors import Conflict, InvalidInput, Unavailable
from nextpick.core.times import MINUTE, parse_duration
from nextpick.warehouse.archive import Archive
from nextpick.warehouse.features import COUNTS, feature_names, run_query, sql_of
from nextpick.warehouse.following import copy_log
from nextpick.warehouse.write_back import Written, write_back

ROUND = "round"
_RETRY_AFTER = 15 * MINUTE

logger = logging.getLogger(__name__)


def round_from_log(project: Project, archive: Archive, root: Path, now: float) -> bool:
    """Every server of a fleet calls this. The first to find that a round is due does it, and gets True."""
    with archive.locked(wait=0) as held:
        if not (held and archive.is_due(ROUND, parse_duration(project.settings.warehouse.interval), now)):
            return False
        copy_log(project, archive, now)
        for failure in finish_round(project, archive, root, now):
            logger.error("%s", failure)
    return True


def finish_round(project: Project, archive: Archive, root: Path, now: float) -> list[str]:
    """Returns the failures of features. One that fails holds up nothing else."""
    archive.compact(now)
    archive.note_done(ROUND, now)
    interval, failed = parse_duration(project.settings.warehouse.features_interval), []
    for name in feature_names(project.settings):
        # A query may read the whole archive before it fails, so one that did is not run again each round.
        rested = archive.is_due(f"{name}, failed", min(interval, _RETRY_AFTER), now)
        if name == COUNTS or (rested and archive.is_due(name, interval, now)):
            try:
                compute_feature(project, archive, name, root, now)
            except (InvalidInput, Conflict, Unavailable) as error:
                failed.append(str(error))
                archive.note_done(f"{name}, failed", now)
    return failed


def compute_feature(
    project: Project, archive: Archive, name: str, root: Path, now: float, *, overwrite: bool = False
) -> Written:
    try:
        result = run_query(archive, sql_of(name, project.settings, root, now), now)
        written = write_back(project, name, result, now, overwrite=overwrite)
    except (InvalidInput, Conflict, Unavailable) as error:
        raise type(error)(f"The feature {name} failed. {error}") from None
    archive.note(done={work: at for work, at in archive.state.done.items() if work != f"{name}, failed"} | {name: now})
    return written


def tend_follower(project: Project) -> None:
    """Writing fields back keeps live state in this process, which must go on forgetting erased users too."""
    if feature_names(project.settings):
        project.follower.maintain()
