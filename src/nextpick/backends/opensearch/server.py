"""A project's indexes, each named `<prefix>.<project>.<layout>.<number>`."""

import re
import secrets
import time
from collections.abc import Iterable
from contextlib import suppress

from nextpick.backends.opensearch.clauses import DslClauses
from nextpick.backends.opensearch.connection import Connection, Refused
from nextpick.backends.opensearch.copy import IndexCopy
from nextpick.backends.opensearch.mapping import Json, index_definition
from nextpick.search.interface import Copy, Gone


class OpenSearch:
    """Connects only when it is used."""

    def __init__(self, url: str, project: str) -> None:
        self.clauses = DslClauses()
        self._connection = Connection(url)
        self._stem = f"{self._connection.address.prefix}.{project}"
        self._own = re.compile(rf"{re.escape(self._stem)}\.(v[0-9]+-[0-9a-f]+)\.([0-9]+)")

    def copies(self, layout: str) -> list[Copy]:
        copies: list[Copy] = []
        for index, (its_layout, number, aliases) in self._indexes().items():
            if its_layout != layout:
                continue
            own = re.compile(rf"{re.escape(index)}\.([0-9]+)-[0-9a-f]+")
            if alias := next(filter(None, map(own.fullmatch, aliases)), None):
                copies.append(IndexCopy(self._connection, index, alias[0], number, created_at=int(alias[1])))
            else:
                # It was restored without its alias, and would keep its name from being used.
                self._delete(index)
        return sorted(copies, key=lambda copy: copy.number)

    def create(self, layout: str, number: int, columns: Iterable[str]) -> None:
        index = f"{self._stem}.{layout}.{number}"
        body: Json = index_definition(columns) | {"aliases": {f"{index}.{int(time.time())}-{secrets.token_hex(6)}": {}}}
        try:
            self._connection.call("PUT", f"/{index}", body, slow=True)
        except Refused as refusal:
            if "resource_already_exists_exception" not in refusal.kinds:
                raise

    def delete_layouts(self, apart_from: str) -> None:
        for index, (layout, _, _) in self._indexes().items():
            if layout != apart_from:
                self._delete(index)

    def destroy(self) -> None:
        for index in self._indexes():
            self._delete(index)

    def close(self) -> None:
        self._connection.close()

    def _indexes(self) -> dict[str, tuple[str, int, list[str]]]:
        """Each one's layout, number and aliases."""
        found = self._connection.call("GET", f"/{self._stem}.*/_alias")
        names = filter(None, map(self._own.fullmatch, found))
        return {name[0]: (name[1], int(name[2]), list(found[name[0]]["aliases"])) for name in names}

    def _delete(self, index: str) -> None:
        with suppress(Gone):
            self._connection.call("DELETE", f"/{index}", slow=True)
