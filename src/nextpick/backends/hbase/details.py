"""Looked-up item details in HBase."""

from nextpick.backends.hbase.table import Change, Table
from nextpick.storage.details import Fetched
from nextpick.storage.state_bytes import key_bytes, packed, unpacked

# Entries outlive the lookup's `ttl`, to stand in while the owner's service is down. HBase drops them after this.
KEPT_SECONDS = 7 * 86_400
_VALUE = b"value"


class HBaseDetailCache:
    def __init__(self, url: str, project: str) -> None:
        self._table = Table(url, project, "details", {"TTL": str(KEPT_SECONDS)})

    def get(self, key: str) -> Fetched | None:
        if not (cells := self._table.get([key_bytes(key)])[0]):
            return None
        milliseconds, fields = unpacked(cells[_VALUE])
        return Fetched(fields, milliseconds / 1000)

    def put(self, key: str, fetched: Fetched) -> None:
        self._table.change([Change(key_bytes(key), {_VALUE: packed(int(fetched.time * 1000), fetched.fields)})])

    def destroy(self) -> None:
        self._table.drop()

    def close(self) -> None:
        self._table.close()
