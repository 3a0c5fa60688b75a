"""A captured table: which of its columns are read, and the queries that read them. No other column is selected."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import Any, TypeAlias

import pymysql

from nextpick.connectors.files.mapping import listed, map_documents
from nextpick.connectors.files.names import USUAL_NAMES, folded
from nextpick.connectors.files.options import ImportOptions
from nextpick.connectors.inputs.conversion import KINDS, Notation
from nextpick.connectors.inputs.mysql.columns import ID_TYPES, Column
from nextpick.connectors.inputs.mysql.server import Server
from nextpick.connectors.inputs.rows import ABSENT, EveryFault, HeldTable, at_path, for_settings
from nextpick.core.errors import InvalidInput, NotFound, did_you_mean
from nextpick.core.input_settings import CapturedTable, Reading
from nextpick.core.records import Subject

PAGE_ROWS = 2000

# Each row's chosen cells, by its id.
Rows: TypeAlias = dict[str, dict[str, Any]]

_HERE = "table_schema = DATABASE() AND table_name = %s"
_COLUMNS = f"""
    SELECT column_name, data_type, coalesce(character_octet_length, numeric_precision, 0), column_key
    FROM information_schema.columns WHERE {_HERE} ORDER BY ordinal_position"""
_UNIQUE = f"""
    SELECT min(column_name) FROM information_schema.statistics WHERE {_HERE} AND non_unique = 0
    GROUP BY index_name HAVING count(*) = 1 ORDER BY index_name = 'PRIMARY' DESC"""


class SourceTable:
    def __init__(self, server: Server, name: str, spec: CapturedTable, timezone: str) -> None:
        self.name, self._server = name, server
        self.subject: Subject = "user" if spec.holds == "users" else "item"
        self._all = _describe(server, name)
        mapping = {field: self._path(path) for field, path in spec.map.items()}
        self.key = self._key(spec, mapping.get("id"))
        mapping["id"] = self.key.name
        self._paths = tuple(dict.fromkeys([*mapping.values(), *self._unmapped(spec, mapping)]))
        self._columns = [self._all[column] for column in dict.fromkeys([self.key.name, *map(self._root, self._paths)])]
        self.reading = Reading(holds=spec.holds, map=mapping, only=self._paths, timezone=timezone)
        self.notation = Notation(types={each.name: kind for each in self._columns if (kind := each.field_type)})
        self._select = f"SELECT {', '.join(_quoted(column.name) for column in self._columns)} FROM {_quoted(name)}"

    def fields(self, known: Collection[str]) -> dict[str, str]:
        """The fields that it fills, each with its columns."""
        table = HeldTable(EveryFault(f'The table "{self.name}"'), typed=True)
        table.columns = list(self._paths)
        try:
            map_documents(table, self.subject, ImportOptions(mapping=self.reading.map), known)
        except InvalidInput as error:
            raise InvalidInput(for_settings(str(error))) from None
        return table.report.mapping

    def id_of(self, key: Any) -> str:
        return str(self.key.value(key))

    def pages(self) -> Iterator[Rows]:
        key = _quoted(self.key.name)
        page = self._server.select(f"{self._select} WHERE {key} IS NOT NULL ORDER BY {key} LIMIT %s", [PAGE_ROWS])
        while page:
            yield self._rows(page)
            following = f"{self._select} WHERE {key} > %s ORDER BY {key} LIMIT %s"
            page = self._server.select(following, [page[-1][0], PAGE_ROWS])

    def rows_with(self, keys: Sequence[Any]) -> Rows:
        return self._rows(self._server.select(f"{self._select} WHERE {_quoted(self.key.name)} IN %s", [keys]))

    def _rows(self, page: list[tuple[Any, ...]]) -> Rows:
        rows = {}
        for stored in page:
            row = {column.name: column.value(value) for column, value in zip(self._columns, stored, strict=True)}
            cells = {path: None if (value := at_path(row, path)) is ABSENT else value for path in self._paths}
            rows[self.id_of(stored[0])] = cells
        return rows

    def _unmapped(self, spec: CapturedTable, mapping: dict[str, str]) -> list[str]:
        if spec.only is not None:
            return list(map(self._path, spec.only))
        if self.subject == "user":
            # Beside passwords and addresses, no column of such a table is safe to take unasked.
            return []
        free = [name for name in self._all if name not in mapping.values()]
        chosen = []
        for field, groups in USUAL_NAMES["item"].items():
            if field not in mapping:
                chosen += next(filter(None, ([name for name in free if folded(name) in each] for each in groups)), [])
        return chosen

    def _key(self, spec: CapturedTable, mapped: str | None) -> Column:
        unique = [self._all[name] for (name,) in self._server.query(_UNIQUE, [self.name]) if name in self._all]
        if mapped is None:
            usual = set().union(*USUAL_NAMES[KINDS[spec.holds]]["id"])
            # The primary key is first. A unique column with no telling name may well be an e-mail address.
            mapped = next((each.name for each in unique if each.is_primary or folded(each.name) in usual), None)
        if (key := next((column for column in unique if column.name == mapped), None)) is None:
            raise InvalidInput(
                f'The ids of the table "{self.name}" must be in one column with a unique index of its own '
                f"(it has: {listed([column.name for column in unique]) or 'none'}). Name it with map.id."
            )
        if key.kind not in ID_TYPES:
            raise InvalidInput(
                f'The column "{key.name}" of "{self.name}" is a {key.kind}, which cannot hold ids. '
                "Name a column of integers, text, bytes or UUIDs with map.id."
            )
        return key

    def _root(self, path: str) -> str:
        return path if path in self._all else path.partition(".")[0]

    def _path(self, written: str) -> str:
        """A column as the table spells it, or a path into a JSON column."""
        spellings = {name.casefold(): name for name in self._all}
        if written.casefold() in spellings:
            return spellings[written.casefold()]
        root, _, rest = written.partition(".")
        if rest and (name := spellings.get(root.casefold())):
            self._all[name] = self._all[name]._replace(kind="json")
            return f"{name}.{rest}"
        raise InvalidInput(
            f'The table "{self.name}" has no column "{written}" (it has: {listed(list(self._all))}).'
            f"{did_you_mean(written, self._all)} Correct the input's settings."
        )


def _describe(server: Server, name: str) -> dict[str, Column]:
    if not (described := server.query(_COLUMNS, [name])):
        raise NotFound(f'{server.shown} has no table "{name}" that this account may read. Check its name and grants.')
    kinds = dict(server.query(f"SELECT table_name, table_type FROM information_schema.tables WHERE {_HERE}", [name]))
    if name not in kinds:
        raise NotFound(f'The binlog spells the table "{name}" as "{min(kinds)}". Write it so in the settings.')
    if kinds[name] != "BASE TABLE":
        raise InvalidInput(f'"{name}" is not a plain table ({kinds[name].lower()}), so the binlog lacks its changes.')
    definition = ""
    # An account that may read only some columns is not shown this.
    with suppress(pymysql.OperationalError):
        definition = server.query(f"SHOW CREATE TABLE {_quoted(name)}", ())[0][1]
    # To MariaDB, JSON is text with a check.
    return {
        column: Column(column, "json" if f"json_valid(`{column}`)" in definition else kind.lower(), width, key == "PRI")
        for column, kind, width, key in described
    }


def _quoted(name: str) -> str:
    """For a statement that takes values."""
    return "`" + name.replace("`", "``").replace("%", "%%") + "`"
