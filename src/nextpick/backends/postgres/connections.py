"""One connection to PostgreSQL: how it is set up, how long it waits, and what its failures mean."""

import time
from typing import Any, TypeVar

import psycopg
from psycopg.abc import PQGen
from psycopg.conninfo import conninfo_to_dict
from psycopg.types.json import Json

from nextpick.core.backend_settings import shown
from nextpick.core.errors import InvalidInput, Unavailable

Result = TypeVar("Result")

LOCK_WAIT = 30.0
# How long the server may stay silent: on the path of a request, and in work that may wait for a lock or scan a table.
BRIEF, PATIENT = 5.0, 600.0

# The URL may say otherwise.
_CLIENT = {
    "application_name": "nextpick",
    "connect_timeout": 2,
    "keepalives_idle": 2,
    "keepalives_interval": 1,
    "keepalives_count": 3,
    "tcp_user_timeout": 5000,
}
_SESSION = {
    # The server drops a dead machine's locks after 10 s, by when that machine would have noticed for itself.
    "tcp_keepalives_idle": "5",
    "tcp_keepalives_interval": "1",
    "tcp_keepalives_count": "5",
    "tcp_user_timeout": "10000",
    "lock_timeout": f"{LOCK_WAIT:g}s",
    "idle_in_transaction_session_timeout": "60s",
    "idle_session_timeout": "0",
    "statement_timeout": f"{PATIENT:g}s",
    "default_transaction_isolation": "read committed",
    "extra_float_digits": "3",
    # A plan made while a table was empty is kept while an import fills it. A bitmap scan has no order, so it
    # would read all of the log past a position before LIMIT applied.
    "enable_bitmapscan": "off",
    "enable_seqscan": "off",
    "jit": "off",
}
_SET_UP = """
    SELECT set_config(key, value, false) FROM json_each_text(%s) WHERE current_setting(key, true) IS NOT NULL
    UNION ALL
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'"""
_CURES = {
    "25006": "Point the URL at the primary server, not at a standby.",
    "3F000": "If its project was deleted, restart this server.",
    "42P01": "If its project was deleted, restart this server.",
    "42501": "Run `nextpick doctor`, which names the rights that are missing.",
    "53100": "Free some space on its disk, and try again.",
    "55P03": "Try again, or stop the program that is writing to it.",
}


class Silent(psycopg.OperationalError):
    """The server keeps the connection open, and does not answer."""


class Connection(psycopg.Connection[Any]):
    """TCP notices a dead machine, but not a server that hangs, so each wait for an answer has a limit too."""

    patience: float | None = BRIEF

    def wait(self, gen: PQGen[Result], *args: Any, **kwargs: Any) -> Result:
        return super().wait(self._limited(gen), *args, **kwargs)

    def _limited(self, steps: PQGen[Result]) -> PQGen[Result]:
        try:
            wanted, heard = next(steps), time.monotonic()
            while True:
                if ready := (yield wanted):
                    heard = time.monotonic()
                elif self.patience is not None and time.monotonic() - heard > self.patience:
                    self.pgconn.finish()
                    raise Silent(f"no answer for {self.patience:g} seconds")
                wanted = steps.send(ready)
        except StopIteration as end:
            result: Result = end.value
            return result


def connect(url: str, **session: str) -> Connection:
    """It begins no transaction by itself, and commits durably."""
    try:
        options: dict[str, Any] = _CLIENT | conninfo_to_dict(url) | {"client_encoding": "UTF8"}
    except psycopg.ProgrammingError:
        # The driver's message quotes the URL.
        raise InvalidInput(
            "The PostgreSQL URL cannot be read. Write it as postgresql://user:password@host:5432/database, "
            "with any of % @ / ? in the password percent-encoded."
        ) from None
    connection = Connection.connect(autocommit=True, **options)
    try:
        connection.execute(_SET_UP, [Json(_SESSION | session)])
    except BaseException:
        connection.close()
        raise
    return connection


def unavailable(url: str, error: BaseException) -> Unavailable:
    cure = _CURES.get(getattr(error, "sqlstate", None) or "", "Check that it is running. `nextpick doctor` says more.")
    return Unavailable(f"{shown(url)} cannot be used: {reason(url, error)}. {cure}")


def reason(url: str, error: BaseException) -> str:
    """The first line only, since the others may quote users' rows."""
    is_ambiguous = any(sign in url.partition("://")[2].rpartition("@")[0] for sign in "@/?")
    if is_ambiguous and getattr(error, "sqlstate", None) is None:
        # The driver may have taken a part of the password for the host, and would quote it.
        return "no connection (any @, / or ? in the user or the password must be percent-encoded)"
    return " ".join(str(error).partition("\n")[0].split()).rstrip(".")
