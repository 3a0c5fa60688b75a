"""An item's fields as they were at a position of the log.

The state store holds only the latest. A worker that is behind it, as in a rebuild, would read words from the future.
"""

from collections.abc import Iterable

from nextpick.core.records import Deletion, Edit, Fields, edited
from nextpick.state.journal import Journal
from nextpick.storage.log import EventLog
from nextpick.storage.state import StateStore


class PastFields:
    def __init__(
        self, log: EventLog, store: StateStore, documents: Journal[Fields | None, Edit | Deletion], *, people: bool
    ) -> None:
        self._log, self._store, self._documents, self._people = log, store, documents, people

    def at(self, id: str, position: int) -> Fields | None:
        """The item's changes up to the position have been noted in `documents`."""
        fields = self._documents.get(id)
        # Asked second, since another worker may write it at any moment.
        (stored,) = self._store.get([f"item/{id}"])
        return self._from_log(id, position) if stored and stored.version > position else fields

    def _from_log(self, id: str, position: int) -> Fields | None:
        batch = self._log.concerning(0, [id] if self._people else [], [id])
        return fields_after(
            change
            for at, change in zip(batch.positions, batch.records, strict=True)
            if at <= position and isinstance(change, Edit | Deletion)
            if change.id == id and (self._people or change.subject == "item")
        )


def fields_after(changes: Iterable[Edit | Deletion], *, patch_revives: bool = False) -> Fields | None:
    """A partial edit does not bring back a deleted item, but does start a deleted user afresh."""
    fields, is_deleted = None, False
    for change in changes:
        if isinstance(change, Deletion):
            fields, is_deleted = None, not patch_revives
        elif not (change.partial and is_deleted):
            fields, is_deleted = edited(fields, change), False
    return fields
