"""Takes a snapshot of the tables, and then follows their changes."""

import time
from collections.abc import Generator, Iterator
from contextlib import closing

from msgspec import Struct

from nextpick.connectors.inputs.bookmark import BEAT, Bookmark
from nextpick.connectors.inputs.mysql.binlog import Binlog, Gap, TableChanges
from nextpick.connectors.inputs.mysql.checks import server_checks
from nextpick.connectors.inputs.mysql.mirror import Mirror
from nextpick.connectors.inputs.mysql.server import Place, Server
from nextpick.connectors.inputs.mysql.tables import PAGE_ROWS, SourceTable
from nextpick.control.project import Project
from nextpick.core.errors import InvalidInput
from nextpick.core.input_settings import MysqlInput

# Users who are missing after a gap are erased if they are few: this many, or this share. More is likely an accident.
FEW_USERS, FEW_USERS_SHARE = 10, 0.1
_GATHER, _GATHER_IDLE = 0.2, 2.0


class TableRecord(Struct):
    """The settings under which it was last read whole, and the fields that it filled."""

    signature: str
    fields: list[str]


class Position(Struct):
    """With no `place`, a first snapshot is due. `Binlog` describes the rest."""

    source: str
    place: Place | None = None
    born: int = 0
    stale: dict[str, bool] = {}
    prepared: list[str] = []
    tables: dict[str, TableRecord] = {}


def follow_database(project: Project, spec: MysqlInput, bookmark: Bookmark) -> Generator[bool]:
    with closing(Server(spec)) as server, server.speaking():
        for check in server_checks(server):
            if check.verdict == "failed":
                raise InvalidInput(f"{check.found} {check.cure}")
        yield from _Capture(project, spec, bookmark, server).run()


class _Capture:
    def __init__(self, project: Project, spec: MysqlInput, bookmark: Bookmark, server: Server) -> None:
        self._project, self._spec, self._bookmark, self._server = project, spec, bookmark, server
        identity = server.variables("server_id", "server_uuid")
        source = "/".join([*(identity[name] for name in sorted(identity)), server.database])
        self._position = bookmark.position(Position) or Position(source)
        if self._position.source != source:
            bookmark.warn("This is not the server or the database that was read before, so a new snapshot is taken.")
            self._position = Position(source, tables=self._position.tables)
        self._mirrors: dict[str, Mirror] = {}
        self._needed: Place | None = None

    def run(self) -> Iterator[bool]:
        target = self._server.binlog_end()
        while True:
            self._describe()
            yield from self._snapshot()
            try:
                yield from self._follow(target)
            except Gap:
                self._bookmark.warn("The binlog no longer has the saved position, so a new snapshot is taken.")
                self._position.place, self._position.stale = None, dict.fromkeys(self._mirrors, True)
                self._needed, target = None, self._server.binlog_end()

    def _describe(self) -> None:
        position = self._position
        for name, spec in self._spec.tables.items():
            table = SourceTable(self._server, name, spec, self._spec.timezone)
            record = position.tables.get(name, TableRecord("", []))
            mirror = self._mirrors[name] = Mirror(self._project, self._bookmark, table, record.fields)
            if position.place is None or record.signature != mirror.signature:
                position.stale.setdefault(name, False)
        position.tables = {name: record for name, record in position.tables.items() if name in self._mirrors}
        position.stale = {name: deletes for name, deletes in position.stale.items() if name in self._mirrors}
        position.prepared = [name for name in position.prepared if name in self._mirrors]

    def _snapshot(self) -> Iterator[bool]:
        """Reads the stale tables whole."""
        position = self._position
        if not position.stale:
            return
        with self._server.view(self._needed) as place:
            if position.place is None:
                # Saved from the start: after a crash the snapshot is taken again, and no DELETE since is missed.
                position.place, position.born = place, 0
            for name, deletes in position.stale.items():
                mirror = self._mirrors[name]
                seen: list[str] = []
                for rows in mirror.table.pages():
                    mirror.put(rows)
                    seen += rows
                    self._save(f"snapshot of {name}, row {len(seen):,}")
                    yield False
                gone, known = mirror.missing(seen)
                if deletes and seen and len(gone) <= max(FEW_USERS, FEW_USERS_SHARE * known):
                    yield from (False for _ in mirror.delete(gone))
                else:
                    mirror.report_withdrawn(gone if mirror.holds_people else [])
                    for start in range(0, len(gone), PAGE_ROWS):
                        mirror.withdraw(gone[start : start + PAGE_ROWS])
                position.tables[name] = TableRecord(mirror.signature, mirror.fields)
        position.stale = {}
        self._save("")

    def _follow(self, target: Place) -> Iterator[bool]:
        """It ends when a table has gone stale."""
        position, tables = self._position, {name: mirror.table for name, mirror in self._mirrors.items()}
        assert position.place
        binlog = Binlog(self._server, tables, position.place, position.born, set(position.prepared))
        applied = pinged = time.monotonic()
        was_level = False
        with closing(binlog.commits()) as commits:
            for _ in commits:
                is_level, waited = binlog.place.reaches(target), time.monotonic() - applied
                is_due = waited > (_GATHER if binlog.changes else _GATHER_IDLE) or is_level != was_level
                if not (is_due or binlog.stale):
                    continue
                self._needed = binlog.needed
                while binlog.changes:
                    name, changes = binlog.changes.popitem()
                    yield from self._apply(self._mirrors[name], changes)
                position.place, position.born, position.stale = binlog.place, binlog.born, binlog.stale
                position.prepared = sorted(binlog.prepared)
                self._save(f"{binlog.delay:.0f} s")
                if position.stale:
                    return
                yield is_level
                applied, was_level = time.monotonic(), is_level
                if applied - pinged > BEAT:
                    self._server.keep_alive()
                    pinged = applied

    def _apply(self, mirror: Mirror, changes: TableChanges) -> Iterator[bool]:
        table, keys, absent = mirror.table, list(changes.keys), set()
        for start in range(0, len(keys), PAGE_ROWS):
            with self._server.view(self._needed):
                rows = table.rows_with(page := keys[start : start + PAGE_ROWS])
            mirror.put(rows)
            absent |= {key for key in page if table.id_of(key) not in rows}
            yield False
        # A row that is absent for any other reason is explained by what follows in the binlog.
        for old, new in changes.renamed.items():
            if old in absent and not changes.keys[old]:
                mirror.rename(table.id_of(old), table.id_of(new))
        yield from (False for _ in mirror.delete([table.id_of(key) for key in absent if changes.keys[key]]))

    def _save(self, lag: str) -> None:
        stored = rejected = 0
        for mirror in self._mirrors.values():
            stored, rejected = stored + mirror.stored, rejected + mirror.rejected
            mirror.stored = mirror.rejected = 0
        place = ":".join(map(str, self._position.place or ()))
        self._bookmark.advance(self._position, place, lag, stored=stored, rejected=rejected)
