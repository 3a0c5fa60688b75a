"""An HBase cluster, found through any of its masters: where regions are, and the making and dropping of tables."""

import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from nextpick.backends.hbase.messages import wire
from nextpick.backends.hbase.rpc import Address, Connections, Failed, Refused
from nextpick.core.backend_settings import shown
from nextpick.core.errors import InvalidInput, Unavailable

MASTER_PORT = 16000
FAMILY = b"d"
ADMIN_WAIT = 60.0
_PREFIX = re.compile(r"(?:(\w+):)?(\w[\w-]*)", re.ASCII)
_RUNNING = 1
_SCAN_BYTES = 2**22


class Moved(Failed):
    """A region is not where it was thought to be, or is nowhere just now. Nothing was done."""


class Region(NamedTuple):
    """An empty `end` is the end of the table."""

    name: bytes
    server: Address
    start: bytes = b""
    end: bytes = b""

    @property
    def on_wire(self) -> Any:
        return wire.RegionName(kind=1, name=self.name)


class Cluster:
    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url)
            hosts = [urlsplit(f"//{each}") for each in parts.netloc.rpartition("@")[2].split(",")]
            self._seeds = [(each.hostname or "", each.port or MASTER_PORT) for each in hosts]
            named = _PREFIX.fullmatch(parts.path.strip("/") or "nextpick")
        except ValueError:
            named = None
        if not named or parts.password or parts.query or not all(host for host, _ in self._seeds):
            raise InvalidInput(
                "Write the HBase URL as hbase://[user@]master:16000[,master2:16000][/[namespace:]prefix], with no "
                "password. A prefix may have letters, digits, _ and -."
            )
        self._url, self.namespace, self.prefix = url, named[1] or "default", named[2]
        self.connections = Connections(unquote(parts.username or "nextpick"))

    @contextmanager
    def reporting(self) -> Iterator[None]:
        try:
            yield
        except Failed as error:
            raise Unavailable(f"HBase at {shown(self._url)} cannot be used: {error}. Run `nextpick doctor`.") from None

    def regions(self, table: str) -> list[Region]:
        """In key order. A table that does not exist has none."""
        places = self._ask_any("GetMetaRegionLocations", wire.MetaLocations).locations
        primary = next((each.server for each in places if not each.region.replica and each.server.host), None)
        if primary is None:
            raise Moved("hbase:meta is not on any server")
        meta = Region(b"hbase:meta,,1", (primary.host, primary.port))
        name = (table if self.namespace == "default" else f"{self.namespace}:{table}").encode()
        # These rows sort by table first, and a space makes the next name that there could be.
        regions: dict[bytes, Region] = {}
        start, more = name + b",,", True
        while more:
            rows, more = self.scan(meta, start, name + b" ,,", 1000)
            for row, cells in rows:
                info = wire.RegionInfo.FromString(cells.get(b"regioninfo", b"").removeprefix(b"PBUF"))
                if b"regioninfo" in cells and not (info.split or info.offline):
                    if not cells.get(b"server"):
                        raise Moved(f"a region of {table} is not on any server")
                    host, _, port = cells[b"server"].decode().rpartition(":")
                    regions[row] = Region(row, (host, int(port)), info.start, info.end)
                start = row + b"\0"
        found = list(regions.values())
        if found and [each.start for each in found] + [b""] != [b""] + [each.end for each in found]:
            raise Moved(f"the regions of {table} are being split or merged")
        return found

    def scan(
        self, region: Region, start: bytes, stop: bytes, most: int
    ) -> tuple[list[tuple[bytes, dict[bytes, bytes]]], bool]:
        """One page, and whether the region may have more. No scanner stays open, so none can expire."""
        asked = wire.Range(start=start, stop=stop, most_bytes=_SCAN_BYTES)
        request = wire.Scan(region=region.on_wire, range=asked, rows=most, limit=most, close=True)
        reply = self.connections.call(region.server, "ClientService.Scan", request, wire.ScanReply)
        rows = [(row.cells[0].row, cells_of(row)) for row in reply.rows]
        return rows, bool(rows) and (len(rows) == most or reply.more_in_region)

    def create(self, table: str, attributes: Mapping[str, str]) -> None:
        pairs = [wire.Pair(name=name.encode(), value=value.encode()) for name, value in attributes.items()]
        schema = wire.Schema(table=self._name(table), families=[wire.Family(name=FAMILY, attributes=pairs)])
        self._carry_out("CreateTable", wire.CreateTable(schema=schema), "TableExistsException")

    def drop(self, table: str) -> None:
        named = wire.OfTable(table=self._name(table))
        self._carry_out("DisableTable", named, "TableNotFoundException", "TableNotEnabledException")
        self._carry_out("DeleteTable", named, "TableNotFoundException")

    def ask_master(self, method: str, body: Any, reply: Any) -> Any:
        master = self._ask_any("GetActiveMaster", wire.ActiveMaster).server
        if not master.host:
            raise Failed("no master is active")
        return self.connections.call((master.host, master.port), f"MasterService.{method}", body, reply, ADMIN_WAIT)

    def _carry_out(self, method: str, body: Any, *harmless: str) -> None:
        deadline = time.monotonic() + ADMIN_WAIT
        try:
            procedure = self.ask_master(method, body, wire.Procedure)
            while (found := self.ask_master("getProcedureResult", procedure, wire.ProcedureState)).state == _RUNNING:
                if time.monotonic() > deadline:
                    raise Failed(f"{method} has not finished after {ADMIN_WAIT:.0f} s")
                time.sleep(0.03)
            if found.HasField("failure"):
                raise Refused(found.failure.cause.kind, found.failure.cause.message)
        except Refused as error:
            if error.kind not in harmless:
                raise

    def _ask_any(self, method: str, reply: Any) -> Any:
        for seed in (seeds := self._seeds):
            try:
                answer = self.connections.call(seed, f"ClientMetaService.{method}", wire.Nothing(), reply)
            except Failed as error:
                failure = error
            else:
                self._seeds = [seed, *(each for each in seeds if each != seed)]
                return answer
        raise failure

    def _name(self, table: str) -> Any:
        return wire.TableName(namespace=self.namespace.encode(), name=table.encode())


def cells_of(row: Any) -> dict[bytes, bytes]:
    return {cell.column: cell.value for cell in row.cells}
