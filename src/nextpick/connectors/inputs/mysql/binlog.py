"""Reads from the binlog which rows have changed.

Their values are then read from the table, by the same query as a snapshot's. So the two cannot disagree, and reading
any stretch of the binlog again cannot bring back an old value.
"""

import re
import secrets
import time
from collections.abc import Generator, Mapping
from dataclasses import dataclass, field
from typing import Any

import pymysql
from pymysqlreplication import BinLogStreamReader
from pymysqlreplication.event import (
    ExecuteLoadQueryEvent,
    FormatDescriptionEvent,
    HeartbeatLogEvent,
    MariadbGtidEvent,
    QueryEvent,
    RotateEvent,
    XAPrepareEvent,
    XidEvent,
)
from pymysqlreplication.row_event import DeleteRowsEvent, PartialUpdateRowsEvent, UpdateRowsEvent, WriteRowsEvent

from nextpick.connectors.inputs.mysql.server import TIMEOUT, Place, Server
from nextpick.connectors.inputs.mysql.tables import SourceTable

_HEARTBEAT = 0.2
_NO_SUCH_POSITION, _CONNECTION_LOST = 1236, 2013
_STANDALONE = 1
_SIDES = ("before_values", "after_values")
_ROW_EVENTS = (WriteRowsEvent, UpdateRowsEvent, PartialUpdateRowsEvent, DeleteRowsEvent)
_OTHER_EVENTS = (
    *(QueryEvent, ExecuteLoadQueryEvent, XidEvent, XAPrepareEvent, MariadbGtidEvent),
    *(RotateEvent, FormatDescriptionEvent, HeartbeatLogEvent),
)


class Gap(Exception):
    """The binlog no longer has the saved place."""


@dataclass
class TableChanges:
    """`keys` says of each whether the last thing done to it was a DELETE. `renamed` gives an old key's new one."""

    keys: dict[Any, bool] = field(default_factory=dict)
    renamed: dict[Any, Any] = field(default_factory=dict)


class Binlog:
    """`born` is when the place's file was begun, or 0. It tells that file from another of the same name.

    `stale` tables changed in a way that names no rows, and each says whether rows may have been deleted one by one.
    `prepared` ones were changed by an XA transaction, whose rows are logged long before they can be read.
    """

    def __init__(
        self, server: Server, tables: Mapping[str, SourceTable], place: Place, born: int, prepared: set[str]
    ) -> None:
        self.place, self.born, self.prepared = place, born, prepared
        self.changes: dict[str, TableChanges] = {}
        self.stale: dict[str, bool] = {}
        self.needed: Place | None = None
        self.delay = 0.0
        self._server, self._tables = server, tables
        self._in_transaction = False
        self._touched: set[str] = set()
        self._connections = 0

    def commits(self) -> Generator[None]:
        """Pauses only between transactions, since resuming inside one skips its rows, and often when all is quiet."""
        stream = BinLogStreamReader(
            self._server.settings | {"read_timeout": TIMEOUT},
            # The server drops a replica whose id another takes.
            server_id=2**30 + secrets.randbelow(2**30),
            log_file=self.place.file,
            log_pos=self.place.offset,
            resume_stream=True,
            blocking=True,
            slave_heartbeat=_HEARTBEAT,
            only_events=[*_ROW_EVENTS, *_OTHER_EVENTS],
            only_schemas=[self._server.database],
            only_tables=list(self._tables),
            pymysql_wrapper=self._connect,
            ignore_decode_errors=True,
            enable_logging=False,
        )
        try:
            for event in stream:
                if self._ends_a_transaction(event):
                    self.place = Place(stream.log_file, stream.log_pos)
                    self.delay = max(time.time() - event.timestamp, 0) if event.timestamp else 0
                    self.needed = self.place if self._touched else self.needed
                    self._in_transaction, self._touched = False, set()
                    yield
        except pymysql.OperationalError as error:
            if error.args[0] == _NO_SUCH_POSITION:
                raise Gap from None
            raise
        finally:
            stream.close()

    def _connect(self, **settings: Any) -> Any:
        # The library has two connections, and would replace a lost one in the middle of a transaction.
        self._connections += 1
        if self._connections > 2:
            raise pymysql.OperationalError(_CONNECTION_LOST, "the connection to its binlog was lost")
        return pymysql.connect(database=settings.pop("db", None), **settings)

    def _ends_a_transaction(self, event: Any) -> bool:
        if isinstance(event, _ROW_EVENTS):
            self._note_rows(event)
        elif isinstance(event, QueryEvent):
            return self._note_statement(event.query)
        elif isinstance(event, MariadbGtidEvent):
            self._in_transaction = not event.flags & _STANDALONE
        elif isinstance(event, RotateEvent):
            if event.next_binlog != self.place.file:
                self.place, self.born = Place(event.next_binlog, event.position), 0
        elif isinstance(event, FormatDescriptionEvent):
            if self.born not in (0, event.timestamp):
                raise Gap
            self.born = event.timestamp
        elif isinstance(event, ExecuteLoadQueryEvent):
            self._make_stale(set(self._tables), deletes=False)
        elif isinstance(event, XAPrepareEvent):
            self.prepared |= self._touched
        is_idle = isinstance(event, HeartbeatLogEvent) and not self._in_transaction
        return is_idle or isinstance(event, XidEvent | XAPrepareEvent)

    def _note_rows(self, event: Any) -> None:
        key, changes = self._tables[event.table].key, self.changes.setdefault(event.table, TableChanges())
        self._touched.add(event.table)
        try:
            for row in event.rows:
                before, after = (key.key(row.get(side, row.get("values"))[key.name]) for side in _SIDES)
                if before != after and None not in (before, after):
                    changes.renamed[before] = after
                changes.keys |= {before: after is None, after: isinstance(event, DeleteRowsEvent)}
        except Exception:  # noqa: BLE001 (the column has been renamed since, or the library cannot decode another one)
            self._make_stale({event.table}, deletes=isinstance(event, DeleteRowsEvent))
        changes.keys.pop(None, None)

    def _note_statement(self, statement: str) -> bool:
        words = statement[:100].upper().split()
        if words in (["COMMIT"], ["ROLLBACK"]):
            return True
        if words == ["BEGIN"] or words[:2] == ["XA", "START"]:
            self._in_transaction = True
        elif words[:2] == ["XA", "COMMIT"]:
            self._make_stale(self.prepared, deletes=True)
            return True
        elif words[:2] == ["XA", "ROLLBACK"]:
            return True
        else:
            # TRUNCATE, ALTER, RENAME, or a session that logs statements. Looking again is right for them all.
            named = {name for name in self._tables if re.search(rf"(?i)(?<!\w){re.escape(name)}(?!\w)", statement)}
            self._make_stale(named, deletes=words[:1] == ["DELETE"])
        return not self._in_transaction

    def _make_stale(self, tables: set[str], *, deletes: bool) -> None:
        self._touched |= tables
        self.stale |= {name: deletes or self.stale.get(name, False) for name in tables}
