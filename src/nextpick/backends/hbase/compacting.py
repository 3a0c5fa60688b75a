"""Has HBase write a table's files afresh, which is what drops deleted and overwritten cells."""

import logging
import time
from typing import Any

from nextpick.backends.hbase.cluster import ADMIN_WAIT, Cluster, Region
from nextpick.backends.hbase.messages import wire
from nextpick.backends.hbase.rpc import Refused

logger = logging.getLogger(__name__)


def compact(cluster: Cluster, table: str) -> None:
    try:
        if not _compacted(cluster, table):
            logger.warning("HBase is still compacting %s. Erased data stays in its files until it is done.", table)
    except Refused as error:
        if error.kind != "AccessDeniedException":
            raise
        logger.warning("HBase did not let %s be compacted. Erased data stays until it does so itself.", table)


def _compacted(cluster: Cluster, table: str) -> bool:
    def ask(region: Region, method: str, request: Any = wire.OfRegion, reply: Any = wire.Nothing, **more: bool) -> Any:
        body = request(region=region.on_wire, **more)
        return cluster.connections.call(region.server, f"AdminService.{method}", body, reply, ADMIN_WAIT)

    # By region, the files that are to be replaced. None means that it has not yet been asked.
    due: dict[Region, set[str] | None] = dict.fromkeys(cluster.regions(table))
    for region in due:
        ask(region, "FlushRegion")
    deadline = time.monotonic() + ADMIN_WAIT
    while due and time.monotonic() < deadline:
        for region, old in list(due.items()):
            # A compaction leaves out the files of one that is under way, and then drops nothing.
            if ask(region, "GetRegionInfo", wire.AskRegion, wire.RegionState, of_compaction=True).compaction:
                continue
            files = set(ask(region, "GetStoreFile", reply=wire.Files).paths)
            if old is None or old & files:
                ask(region, "CompactRegion", wire.Compact, major=True)
                due[region] = files
            else:
                del due[region]
        time.sleep(0.2)
    return not due
