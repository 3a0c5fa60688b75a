"""The database server: connecting to it, and reading rows as they are at a place in its binlog."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

import pymysql

from nextpick.core.backend_settings import expanded, shown
from nextpick.core.errors import InvalidInput, Unavailable
from nextpick.core.input_settings import MysqlInput

TIMEOUT = 10
_QUERY_TIMEOUT = 60
_SYNTAX_ERROR = 1064


class Place(NamedTuple):
    """A place in the binlog. Its files are numbered, and the number gains a digit at times."""

    file: str
    offset: int

    def reaches(self, other: "Place") -> bool:
        return (len(self.file), *self) >= (len(other.file), *other)


class Server:
    def __init__(self, spec: MysqlInput) -> None:
        url = expanded(spec.url)
        try:
            parts = urlsplit(url)
            port = parts.port or 3306
        except ValueError:
            # Its message may quote the password.
            parts, port = urlsplit(""), 0
        self.database = unquote(parts.path[1:])
        is_mysql = parts.scheme.startswith(("mysql", "mariadb"))
        if not (is_mysql and parts.hostname and self.database) or parts.query or "@" in parts.path + parts.fragment:
            raise InvalidInput(
                "Write url as mysql://user:password@host:3306/database, with any of / ? # % in the password "
                "percent-encoded. Other settings go in options."
            )
        self.shown = shown(url)
        options = {name: expanded(value) if isinstance(value, str) else value for name, value in spec.options.items()}
        self.settings: dict[str, Any] = {
            "host": parts.hostname,
            "port": port,
            "user": unquote(parts.username or ""),
            "password": unquote(parts.password or "").encode(),
            "connect_timeout": TIMEOUT,
            **options,
            "charset": "utf8mb4",
        }
        with self.speaking():
            try:
                self._connection = pymysql.connect(
                    **self.settings | {"database": self.database, "autocommit": True, "read_timeout": _QUERY_TIMEOUT}
                )
            except TypeError as error:
                raise InvalidInput(f"In options: {error}.") from None
            # As the binlog spells it, which may be in another case.
            self.database = self.query("SELECT DATABASE()")[0][0]
            self.query("SET time_zone = '+00:00'")
            # Without it, the position of a snapshot is unknown, and locks have to stand in for that.
            self._has_snapshots = bool(self._snapshot_status())
            level = "REPEATABLE READ" if self._has_snapshots else "READ COMMITTED"
            self.query(f"SET SESSION TRANSACTION ISOLATION LEVEL {level}")

    @contextmanager
    def speaking(self) -> Iterator[None]:
        """Turns the driver's failures into ours."""
        try:
            yield
        except pymysql.MySQLError as error:
            cause = str(error.args[-1] if error.args else "").rstrip(".") or "the connection was lost"
            raise Unavailable(f"{self.shown} cannot be used: {cause}.") from None

    def query(self, statement: str, values: Sequence[object] | None = None) -> list[tuple[Any, ...]]:
        with self._connection.cursor() as cursor:
            cursor.execute(statement, values)
            return list(cursor.fetchall())

    def variables(self, *names: str) -> dict[str, str]:
        found = self.query("SHOW GLOBAL VARIABLES WHERE Variable_name IN %s", [names])
        return {name.lower(): value for name, value in found}

    def binlog_status(self) -> tuple[Any, ...]:
        """The file, the offset, and the databases that are logged and left out."""
        try:
            return self.query("SHOW MASTER STATUS")[0]
        except pymysql.ProgrammingError as error:
            if error.args[0] != _SYNTAX_ERROR:
                raise
            return self.query("SHOW BINARY LOG STATUS")[0]

    def binlog_end(self) -> Place:
        return Place(*self.binlog_status()[:2])

    @contextmanager
    def view(self, needed: Place | None) -> Iterator[Place]:
        """Inside it, `select` sees every commit up to `needed`, and up to the place that it gives.

        A commit reaches the binlog's readers a moment before other sessions can see it.
        """
        if not self._has_snapshots:
            yield self.binlog_end()
            return
        deadline = time.monotonic() + TIMEOUT
        while True:
            self.query("START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY")
            status = self._snapshot_status()
            place = Place(status["binlog_snapshot_file"], int(status["binlog_snapshot_position"]))
            if needed is None or place.reaches(needed):
                break
            if time.monotonic() > deadline:
                raise Unavailable(f"{self.shown} has yet to show a commit that is in its binlog.")
            time.sleep(0.01)
        yield place
        self.query("COMMIT")

    def select(self, statement: str, values: Sequence[object]) -> list[tuple[Any, ...]]:
        # A locking read waits for a commit that is under way. Its locks end with the statement.
        return self.query(statement if self._has_snapshots else f"{statement} LOCK IN SHARE MODE", values)

    def keep_alive(self) -> None:
        self._connection.ping(reconnect=False)

    def close(self) -> None:
        with suppress(pymysql.MySQLError):
            self._connection.close()

    def _snapshot_status(self) -> dict[str, str]:
        return {name.lower(): value for name, value in self.query("SHOW STATUS LIKE 'binlog_snapshot_%'")}
