"""Erases a user in two steps: from every answer at once, and then from every file.

Between the two, the deletion in the log still names the user. It tells the workers whom to forget, and it is the
durable note that the second step is due, so a crash only delays that.
"""

from nextpick.control.project import Project
from nextpick.control.user_data import HOLDINGS, guests_of
from nextpick.core.records import Deletion, Purged, Record
from nextpick.core.times import DAY
from nextpick.storage.locks import holding

# Erasures within this many seconds share one purge, whose cost grows with the size of the project.
PURGE_AFTER = 20.0
# For this long a model that learned from an erased user is kept, to roll back to.
MODELS_KEPT = 7 * DAY


def erase_user(project: Project, user: str, now: float) -> None:
    # These go first. After a crash between the two steps, a retry would no longer find the guests.
    for name in (user, *guests_of(project, user)):
        _forget(project, name)
    # Whoever writes fields back holds this, and so cannot describe the user again just after.
    with holding(project.control.lock(f"erasure-{project.name}")):
        project.log.erase(user, now, also_item=project.settings.preset == "people")


def purge_when_due(project: Project, now: float) -> None:
    waiting = _unpurged(project).values()
    # A deletion dated ahead means that the clock was set back, which must not hold the purge up.
    if any(abs(now - deletion.time) >= PURGE_AFTER for deletion in waiting):
        purge(project)
    retire_models(project, now)


def purge(project: Project) -> int:
    """Finishes every erasure so far, and returns how many there were. Safe in several processes at once."""
    from nextpick.state.sessions import SESSIONS, session_key

    if not (covered := _unpurged(project)):
        return 0
    project.follower.checkpoint()
    people = project.settings.preset == "people"
    with project.follower.writing_profiles():
        if not (due := {position: each for position, each in _unpurged(project).items() if position in covered}):
            return 0
        users = {deletion.id for deletion in due.values()}
        for user in users:
            # A request that was under way may have stored something since. One who is back has new data, which stays.
            if not project.log.records_of(user).records:
                _forget(project, user)
        keys = [f"profile/{user}" for user in users]
        emptied = [key for key, held in zip(keys, project.store.get(keys), strict=True) if held and not held.value]
        project.store.delete(emptied)
        project.store.scrub()
        # A person is also an item that others have liked or blocked, and must stay a deleted one.
        replacements: dict[int, Record] = {
            position: deletion if people else Purged(deletion.time, session_key(deletion.id) % SESSIONS)
            for position, deletion in due.items()
        }
        project.log.finish_erasures(replacements)
    return len(due)


def purge_everything(project: Project, now: float) -> int:
    """For a command, which cannot count on a server to do the rest later."""
    finished = purge(project)
    project.purge_search()
    retire_models(project, now)
    return finished


def retire_models(project: Project, now: float) -> None:
    if erased_at := project.log.last_erasure(now - MODELS_KEPT):
        for model in project.models.list():
            if model.position < erased_at and not model.live:
                project.models.remove(model.name)


def _forget(project: Project, user: str) -> None:
    for kept in HOLDINGS.values():
        kept.forget(project, user)


def _unpurged(project: Project) -> dict[int, Deletion]:
    batch = project.log.erasures()
    found = zip(batch.positions, batch.records, strict=True)
    return {position: record for position, record in found if isinstance(record, Deletion)}
