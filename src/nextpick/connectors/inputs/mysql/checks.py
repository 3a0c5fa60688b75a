"""Whether a server and its tables can be captured."""

from collections.abc import Iterator
from contextlib import closing

import pymysql

from nextpick.connectors.inputs.mysql.binlog import Binlog
from nextpick.connectors.inputs.mysql.server import Server
from nextpick.connectors.inputs.mysql.tables import SourceTable
from nextpick.core.checks import Check
from nextpick.core.input_settings import MysqlInput

_NEEDED = {"log_bin": "ON", "binlog_format": "ROW", "binlog_row_image": "FULL", "binlog_row_metadata": "FULL"}
# The library would pass over compressed events without a word.
_HARMFUL = ("log_bin_compress", "binlog_transaction_compression")
_DENIED = (1045, 1142, 1143, 1227)
_CASCADES = """
    SELECT referenced_table_name FROM information_schema.referential_constraints
    WHERE constraint_schema = DATABASE() AND table_name = %s
    AND (delete_rule IN ('CASCADE', 'SET NULL') OR update_rule IN ('CASCADE', 'SET NULL'))"""


def database_checks(spec: MysqlInput) -> Iterator[Check]:
    with closing(Server(spec)) as server, server.speaking():
        yield Check("connection", "ok", f"{server.shown}, version {server.variables('version')['version']}")
        yield from (found := list(server_checks(server)))
        if all(check.verdict != "failed" for check in found):
            yield _streaming(server)
        for name, captured in spec.tables.items():
            table = SourceTable(server, name, captured, spec.timezone)
            with server.view(None):
                next(table.pages(), None)
            pairs = (field if field == column else f"{field}={column}" for field, column in table.fields(()).items())
            yield Check(f"table {name}", "ok", f"read as {', '.join(pairs)}")
            for (parent,) in server.query(_CASCADES, [name]):
                yield Check(
                    f"table {name}",
                    "warning",
                    f'Changes that cascade from "{parent}" are not in the binlog.',
                    f'Have the application change the rows of "{name}" itself, before those of "{parent}".',
                )


def server_checks(server: Server) -> Iterator[Check]:
    """Without any of these, changes would be missed."""
    found = server.variables(*_NEEDED, *_HARMFUL)
    for name, wanted in (_NEEDED | {name: "OFF" for name in _HARMFUL if name in found}).items():
        if name not in found:
            yield Check(name, "failed", f"The server has no {name}.", "Use MariaDB 10.5, MySQL 8.0 or later.")
        elif found[name].upper() == wanted:
            yield Check(name, "ok", wanted)
        else:
            setting = "log_bin" if name == "log_bin" else f"{name} = {wanted}"
            cure = f"Put `{setting}` under [mysqld] in the server's settings, and restart it."
            yield Check(name, "failed", f"{name} is {found[name]}.", cure)
    if found.get("log_bin") != "ON":
        return
    try:
        logged, left_out = (names.split(",") for names in server.binlog_status()[2:4])
    except pymysql.OperationalError as error:
        yield _ungranted(error)
        return
    if server.database in left_out or (any(logged) and server.database not in logged):
        cure = "Change binlog_do_db or binlog_ignore_db in the server's settings."
        yield Check("binlog filter", "failed", f'The binlog leaves out "{server.database}".', cure)


def _streaming(server: Server) -> Check:
    try:
        with closing(Binlog(server, {}, server.binlog_end(), 0, set()).commits()) as commits:
            next(commits)
    except pymysql.OperationalError as error:
        return _ungranted(error)
    return Check("grants", "ok", "The account may read the binlog.")


def _ungranted(error: pymysql.OperationalError) -> Check:
    if error.args[0] not in _DENIED:
        raise error
    cure = "Run `GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO` this account."
    return Check("grants", "failed", "The account may not read the binlog.", cure)
