"""What `nextpick doctor` asks of HBase."""

from collections.abc import Iterator
from contextlib import closing

from nextpick.backends.hbase.cluster import Cluster
from nextpick.backends.hbase.messages import wire
from nextpick.backends.hbase.rpc import Address, Failed, Refused
from nextpick.core.backend_settings import shown
from nextpick.core.checks import Check

# Earlier masters do not say where hbase:meta is, or take one condition for a whole batch.
OLDEST = (2, 4)
_VERSION, _SERVER_NAMES = 0, 10


def checks(url: str) -> Iterator[Check]:
    cluster = Cluster(url)
    with closing(cluster.connections):
        try:
            asked = wire.AskStatus(parts=[_VERSION, _SERVER_NAMES])
            status = cluster.ask_master("GetClusterStatus", asked, wire.StatusReply).status
        except Failed as error:
            cure = (
                "Start HBase, and give its master's RPC port (16000 by default) in [backends], not that of Thrift or "
                "ZooKeeper. It must be 2.4 or later, with simple authentication."
            )
            yield Check("HBase connection", "failed", f"{shown(url)}: {error}", cure)
            return
        yield Check("HBase connection", "ok", shown(url))
        if tuple(map(int, status.version.text.split(".")[:2])) >= OLDEST:
            yield Check("HBase version", "ok", status.version.text)
        else:
            yield Check("HBase version", "failed", status.version.text, "Upgrade to HBase 2.4 or later.")
        yield _region_servers(cluster, [(each.host, each.port) for each in status.servers])
        yield _namespace(cluster)


def _region_servers(cluster: Cluster, servers: list[Address]) -> Check:
    subject = "HBase region servers"
    if not servers:
        return Check(subject, "failed", "none is running", "Start a region server.")
    try:
        for server in servers:
            cluster.connections.call(server, "ClientService.Multi", wire.Multi(), wire.MultiReply)
    except Failed as error:
        cure = "This machine must reach every region server, by the name and port that it gives the master."
        return Check(subject, "failed", str(error), cure)
    return Check(subject, "ok", f"{len(servers)} reached")


def _namespace(cluster: Cluster) -> Check:
    subject, name = "HBase namespace", cluster.namespace
    try:
        cluster.ask_master("GetNamespaceDescriptor", wire.Namespace(name=name), wire.Nothing)
    except Failed as error:
        if isinstance(error, Refused) and error.kind == "NamespaceNotFoundException":
            return Check(subject, "failed", f"{name} does not exist", f"Run `create_namespace '{name}'` in its shell.")
        return Check(subject, "warning", str(error), f"See that this user may create tables in the namespace {name}.")
    return Check(subject, "ok", name)
