"""Makes items or users what a table's rows say, and remembers which of them came from it."""

import time
from collections.abc import Collection, Iterable, Iterator, Mapping

import msgspec
from msgspec.structs import replace
from xxhash import xxh3_64_hexdigest

from nextpick.connectors.inputs.bookmark import Bookmark
from nextpick.connectors.inputs.conversion import Converter, Row
from nextpick.connectors.inputs.mysql.tables import Rows, SourceTable
from nextpick.connectors.inputs.rejects import Reject, keep
from nextpick.control.documents import delete_document, merge_guest
from nextpick.control.project import Project
from nextpick.core.errors import Conflict, InvalidInput
from nextpick.core.records import Deletion, Edit, Record
from nextpick.storage.state import Write

# Otherwise a row's mark is a hash of what was stored from it.
_UNSURE, _WITHDRAWN = b"?", b"-"


class Mirror:
    """Marks are filed under hashes of ids, so that the state store names no erased user.

    `former` fields are those that it filled under earlier settings. Any that it no longer fills are removed.
    """

    def __init__(self, project: Project, bookmark: Bookmark, table: SourceTable, former: Collection[str]) -> None:
        self.table, self._project, self._bookmark = table, project, bookmark
        self._converter = Converter(project, table.reading, offers=False)
        self._prefix = f"{bookmark.key}/rows-1/{xxh3_64_hexdigest(f'{table.subject}/{table.name}'.encode())}/"
        self._is_people = project.settings.preset == "people"
        self.holds_people = table.subject == "user" or self._is_people
        self.fields = sorted(table.fields(project.follower.field_types(table.subject)).keys() - {"id"})
        self._dropped = dict.fromkeys({*former} - {*self.fields})
        self._meaning = msgspec.json.encode(table.reading)
        self.signature = xxh3_64_hexdigest(self._meaning)
        self.stored = self.rejected = 0

    def put(self, rows: Rows) -> None:
        """Stores those that differ from what was last stored from them."""
        marks = self._marks(rows)
        hashes = {id: xxh3_64_hexdigest(self._meaning + msgspec.json.encode(row)).encode() for id, row in rows.items()}
        if not (changed := [id for id in rows if marks[id] != hashes[id]]):
            return
        numbered = {number: Row(rows[id]) for number, id in enumerate(changed)}
        converted = self._converter.convert(numbered, time.time(), self.table.notation)
        for number, edit in converted.records.items():
            back = {"available": None} if self._is_people and marks[changed[number]] == _WITHDRAWN else {}
            converted.records[number] = replace(edit, fields=self._dropped | back | getattr(edit, "fields", {}))
        self._bookmark.check_turn()
        # After a crash between the append and the second mark, the row must count as ours, and as changed.
        self._mark({id: _UNSURE for id in changed if marks[id] != _WITHDRAWN})
        self.stored += self._converter.store(converted)
        self._mark({changed[number]: hashes[changed[number]] for number in converted.records})
        rejects = [
            Reject(self._place(changed[number]), cause, msgspec.json.encode(numbered[number].cells).decode())
            for number, cause in converted.causes.items()
        ]
        keep(self._project, self._bookmark, rejects)
        self.rejected += len(rejects)

    def delete(self, ids: Collection[str]) -> Iterator[None]:
        """Erases people, which is slow, so it pauses after each."""
        if not self.holds_people:
            self.withdraw(ids)
            return
        for id in ids:
            self._bookmark.check_turn()
            delete_document(self._project, self.table.subject, id, time.time())
            self._project.store.delete([self._key(id)])
            self.stored += 1
            yield

    def withdraw(self, ids: Collection[str]) -> None:
        """Deletes items. People lose this table's fields and are no longer recommended, but keep their history."""
        now, subject = time.time(), self.table.subject
        self._bookmark.check_turn()
        records: list[Record] = [Deletion("item", id, now) for id in ids]
        if self.holds_people:
            emptied = self._dropped | dict.fromkeys(self.fields) | ({"available": False} if self._is_people else {})
            # An edit would bring back one who has been erased.
            present = [id for id in ids if self._project.follower.document(subject, id) is not None]
            records = [Edit(subject, id, emptied, now, partial=True) for id in present]
        self._mark(dict.fromkeys(ids, _UNSURE))
        self.stored += self._project.log.append(records)
        if self.holds_people:
            self._mark(dict.fromkeys(ids, _WITHDRAWN))
        else:
            self._project.store.delete([self._key(id) for id in ids])

    def rename(self, old: str, new: str) -> None:
        """A user's history follows them, and is erased with their new id."""
        self.withdraw([old])
        if self.holds_people:
            try:
                merge_guest(self._project, old, new, time.time())
            except (Conflict, InvalidInput):
                cause = "The id changed, but its history cannot be merged into the new one, and stays under this id."
                keep(self._project, self._bookmark, [Reject(self._place(old), cause)], "changed id")

    def missing(self, seen: Iterable[str]) -> tuple[list[str], int]:
        """The ids that came from this table and are not among those seen, and how many came from it."""
        marked = {key for key, held in self._project.store.scan(self._prefix) if held.value != _WITHDRAWN}
        if not (gone := marked.difference(map(self._key, seen))):
            return [], len(marked)
        ids = [id for id, _ in self._project.follower.documents(self.table.subject) if self._key(id) in gone]
        self._project.store.delete(list(gone.difference(map(self._key, ids))))
        return ids, len(marked)

    def report_withdrawn(self, ids: Collection[str]) -> None:
        cause = "The row went without a DELETE, so the user was not erased. `nextpick users erase` does that."
        rejects = [Reject(self._place(id), cause, id) for id in ids]
        keep(self._project, self._bookmark, rejects, "unerased user")

    def _place(self, id: str) -> str:
        return f"{self.table.name}, id {id}"

    def _key(self, id: str) -> str:
        return self._prefix + xxh3_64_hexdigest(id.encode())

    def _marks(self, ids: Collection[str]) -> dict[str, bytes | None]:
        found = self._project.store.get([self._key(id) for id in ids])
        return {id: held.value if held else None for id, held in zip(ids, found, strict=True)}

    def _mark(self, marks: Mapping[str, bytes]) -> None:
        keys = [self._key(id) for id in marks]
        versions = [held.version if held else 0 for held in self._project.store.get(keys)]
        writes = zip(keys, versions, marks.values(), strict=True)
        self._project.store.put([Write(key, version, version + 1, mark) for key, version, mark in writes])
