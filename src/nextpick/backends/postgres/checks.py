"""What `nextpick doctor` asks of PostgreSQL. It changes nothing there."""

from collections.abc import Iterator
from typing import Any, Literal

import psycopg
from psycopg.rows import dict_row

from nextpick.backends.postgres.connections import connect, reason
from nextpick.core.backend_settings import shown
from nextpick.core.checks import Check
from nextpick.core.errors import InvalidInput

OLDEST_VERSION = 13
# Enough for one more server with two workers, at its busiest.
SPARE_CONNECTIONS = 40

_FACTS = """SELECT
    current_setting('server_version') AS version, current_setting('server_version_num')::int / 10000 AS major,
    current_setting('server_encoding') AS encoding, current_setting('fsync')::boolean AS fsync,
    current_setting('full_page_writes')::boolean AS full_pages, current_setting('autovacuum')::boolean AS autovacuum,
    (SELECT reset_val FROM pg_settings WHERE name = 'synchronous_commit') AS synchronous_commit,
    current_setting('max_connections')::int - current_setting('superuser_reserved_connections')::int AS most,
    (SELECT sum(numbackends) FROM pg_stat_database) AS used,
    pg_is_in_recovery() AS standby, current_setting('transaction_read_only')::boolean AS read_only,
    quote_ident(current_user) AS role, quote_ident(current_database()) AS database,
    has_database_privilege(current_database(), 'CREATE') AS may_create,
    ARRAY(
        SELECT nspname::text FROM pg_namespace
        WHERE nspname ~ '^nextpick($|_(log|state|ledger)[_.])' AND NOT pg_has_role(nspowner, 'USAGE') ORDER BY 1
    ) AS others_schemas"""


def checks(url: str) -> Iterator[Check]:
    try:
        with connect(url) as connection:
            facts = connection.cursor(row_factory=dict_row).execute(_FACTS).fetchall()[0]
    except InvalidInput as error:
        yield Check("PostgreSQL connection", "failed", "The URL is not valid.", str(error))
    except psycopg.Error as error:
        cure = "Start the server, and check the host, port, database, user and password in [backends] database."
        yield Check("PostgreSQL connection", "failed", f"{shown(url)}: {reason(url, error)}", cure)
    else:
        yield Check("PostgreSQL connection", "ok", shown(url))
        yield from _fitness(facts)
        yield from _upkeep(facts)


def _fitness(facts: dict[str, Any]) -> Iterator[Check]:
    yield _check("version", facts["major"] >= OLDEST_VERSION, facts["version"], f"Use {OLDEST_VERSION} or later.")
    yield _check(
        "encoding", facts["encoding"] == "UTF8", facts["encoding"], "Use a database made with ENCODING 'UTF8'."
    )
    if facts["standby"]:
        yield _check("writing", False, "a read-only standby", "Point the URL at the primary server.")
    else:
        cure = "Set default_transaction_read_only = off for this database and role."
        yield _check("writing", not facts["read_only"], "read-only" if facts["read_only"] else "allowed", cure)
    role, others = facts["role"], facts["others_schemas"]
    if others:
        cure = f"Connect as their owner, or run: GRANT <their owner> TO {role}"
        yield _check("rights", False, f"{role} does not own the schemas {', '.join(others)}", cure)
    else:
        found = f"{role} {'may' if facts['may_create'] else 'may not'} create schemas"
        yield _check(
            "rights", facts["may_create"], found, f"Run: GRANT CREATE ON DATABASE {facts['database']} TO {role}"
        )


def _upkeep(facts: dict[str, Any]) -> Iterator[Check]:
    def switch(name: str, is_on: bool, harm: str, verdict: Literal["warning", "failed"]) -> Check:
        return _check(
            name, is_on, "on" if is_on else f"off, so {harm}", f"Set {name} = on in postgresql.conf.", verdict
        )

    yield switch("fsync", facts["fsync"], "a power cut can lose acknowledged events", "failed")
    yield switch("full_page_writes", facts["full_pages"], "a power cut can damage the database", "warning")
    yield switch("autovacuum", facts["autovacuum"], "erased rows stay in the files, which keep growing", "warning")
    commits = facts["synchronous_commit"]
    yield Check("PostgreSQL synchronous_commit", "ok", "off, but on for nextpick" if commits == "off" else commits)
    free, cure = facts["most"] - facts["used"], "Raise max_connections: allow 15 for each process of each server."
    yield _check("max_connections", free >= SPARE_CONNECTIONS, f"{free} of {facts['most']} free", cure, "warning")


def _check(name: str, is_fine: bool, found: str, cure: str, verdict: Literal["warning", "failed"] = "failed") -> Check:
    subject = f"PostgreSQL {name}"
    return Check(subject, "ok", found) if is_fine else Check(subject, verdict, found, cure)
