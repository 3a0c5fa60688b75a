"""Changes to a project's items and users, whichever interface asks for them."""

from collections.abc import Sequence

from nextpick.control.erasure import erase_user
from nextpick.control.project import Project
from nextpick.core.errors import Conflict, InvalidInput, NotFound
from nextpick.core.intake import checked_id, edit_records
from nextpick.core.records import Deletion, Edit, Fields, Merge, Subject
from nextpick.engine.list_values import check_list_values


def write_documents(
    project: Project, subject: Subject, documents: Sequence[Fields], now: float, *, partial: bool
) -> None:
    """Stores all the documents or none. A partial one changes only what exists."""
    follower = project.follower
    known = follower.field_types(subject)
    records = edit_records(subject, documents, known, now, partial=partial)
    if partial:
        for index, edit in enumerate(record for record in records if isinstance(record, Edit)):
            if follower.document(subject, edit.id) is None:
                raise NotFound(
                    f'{subject.capitalize()} at index {index}: "{edit.id}" is unknown or deleted, so nothing was '
                    f"changed. To create it, POST the whole {subject}."
                )
    check_list_values(follower, records, known)
    project.log.append(records)


def merge_guest(project: Project, guest: str, user: str, now: float) -> bool:
    """Makes the guest's events so far, and what they were served, the user's too. False if this was done before."""
    guest, user = checked_id(guest), checked_id(user)
    if guest == user:
        raise InvalidInput('"guest" and "user" are the same id. Send the id that the visitor had before logging in.')
    earlier = project.log.merge(Merge(guest, user, now))
    if earlier is None or (earlier.guest, earlier.user) == (guest, user):
        # On a repeat too, since the first call may have ended between the two steps.
        _carry_served(project, guest, user, now)
        return earlier is None
    # The other account is not named: the caller may be a browser.
    if earlier.guest == guest:
        raise Conflict("This guest is already merged into another account. Give the visitor a new guest id.")
    if earlier.user == guest:
        raise Conflict('"guest" is an account that has guests of its own, so it cannot be merged into another.')
    raise Conflict('"user" is a guest that was merged into an account. Merge into that account instead.')


def delete_document(project: Project, subject: Subject, id: str, now: float) -> None:
    if subject == "user" or project.settings.preset == "people":
        erase_user(project, id, now)
    else:
        project.log.append([Deletion("item", id, now)])


def _carry_served(project: Project, guest: str, user: str, now: float) -> None:
    """Logging in must not bring back the stories that the visitor has just been shown."""
    import numpy as np

    from nextpick.state.served import ServedMemory

    memory = ServedMemory(project.store)
    for name, _, scenario in project.scenarios.all():
        shown = memory.get(guest, name).rows["item"] if scenario.serve_once else ()
        while len(shown):
            before = memory.get(user, name)
            new = np.setdiff1d(shown, before.rows["item"])
            if not len(new) or memory.claim(user, name, before, new, now):
                break
