"""What is particular to HBase: its URL, regions that split, its files, and a crash."""

from contextlib import closing

import pytest

from nextpick.core.errors import InvalidInput, Unavailable
from nextpick.storage.state import Stored, Write
from tests.backends.outages import eventually, fails_without_waiting, frozen


def opened(url, project):
    from nextpick.backends.hbase.state import HBaseStateStore

    return closing(HBaseStateStore(url, project))


def problems(url):
    from nextpick.backends.hbase.checks import checks

    return {check.subject: check.cure for check in checks(url) if check.verdict != "ok"}


@pytest.fixture
def url(server_url):
    return server_url("hbase")


def test_projects_and_prefixes_are_apart_and_destroyed_alone(url, unique_name):
    with opened(url, unique_name) as ours, opened(f"{url}/other", unique_name) as theirs:
        assert ours.put([Write("a", 0, 1, b"")]) == theirs.put([Write("a", 0, 1, b"")]) == [True]
        with opened(url, unique_name) as elsewhere:
            elsewhere.destroy()
            elsewhere.destroy()
        assert (ours.get(["a"]), list(ours.scan("")), theirs.get(["a"])) == ([None], [], [Stored(1, b"")])


def test_a_store_follows_its_rows_when_their_region_splits(url, unique_name):
    from nextpick.backends.hbase.cluster import Cluster
    from nextpick.backends.hbase.messages import wire
    from nextpick.backends.hbase.table import Table

    keys, cluster, name = [f"{number:03}" for number in range(150)], Cluster(url), f"nextpick.{unique_name}.state"
    with opened(url, unique_name) as store, closing(cluster.connections), closing(Table(url, "-", "-")) as meta:
        store.put([Write(key, 0, 1, key.encode()) for key in keys])
        meta._regions = [(region := cluster.regions(name)[0])._replace(name=b"hbase:meta,,1")]
        described = meta.get([region.name])[0][b"regioninfo"].removeprefix(b"PBUF")
        # This request has the shape of a pair: the region, and the row to split it at.
        cluster.ask_master("SplitRegion", wire.Pair(name=described, value=b"/070"), wire.Procedure)
        eventually(lambda: _count(cluster, name) == 2)
        assert store.put([Write(key, int(key) % 2, 2, key.encode()) for key in keys]) == [False, True] * 75
        assert list(store.scan("")) == [(key, (1 + int(key) % 2, key.encode())) for key in keys]
        assert [key for key, _ in store.scan("0", "069")] == keys[69:100]
        assert [stored.value.decode() for stored in store.get(keys[::-1])] == keys[::-1]


def _count(cluster, table):
    with cluster.reporting():
        return len(cluster.regions(table))


def test_a_write_that_follows_a_deletion_in_the_same_millisecond_stands(url, unique_name):
    from nextpick.backends.hbase.table import Change, Table

    with closing(Table(url, unique_name, "state")) as table:
        table.change([Change(b"a", {b"v": b"first"})])
        for round in range(20):
            # One call, so the server takes them all but at once.
            table.change([Change(b"a", None), Change(b"a", {b"v": b"%d" % round}, only_if=(b"v", b""))])
            assert table.get([b"a"]) == [{b"v": b"%d" % round}]


def test_the_doctor_names_a_missing_namespace(url):
    assert problems(url) == problems(f"{url}/default:shop") == {}
    assert "create_namespace 'absent'" in problems(f"{url}/absent:shop")["HBase namespace"]


@pytest.mark.parametrize("address", ["", "127.0.0.1:port", "u:secret@127.0.0.1", "127.0.0.1/a/b", "127.0.0.1?a=1"])
def test_a_url_that_cannot_be_read_is_refused_with_the_right_form(address):
    pytest.importorskip("google.protobuf")
    with pytest.raises(InvalidInput, match="Write the HBase URL as") as raised:
        opened(f"hbase://{address}", "shop")
    assert "secret" not in str(raised.value)


def test_scrubbing_a_freeze_and_a_crash(server_kind):
    """One story, since each start of HBase takes seconds."""

    def stored_anywhere(text):
        files = [path for path in server.folder.glob("data/data/default/*/*/d/*") if path.is_file()]
        try:
            return any(text in path.read_bytes() for path in files)
        except FileNotFoundError:
            return True

    with server_kind("hbase")() as server, opened(server.url, "shop") as store:
        store.put([Write("erased-one", 0, 1, b""), Write("kept-one", 0, 1, b"")])
        store.scrub()
        assert stored_anywhere(b"erased-one")
        store.delete(["erased-one"])
        store.scrub()
        eventually(lambda: not stored_anywhere(b"erased-one"))
        assert stored_anywhere(b"kept-one")

        with frozen(server):
            assert fails_without_waiting(lambda: store.get(["kept-one"]))
        assert eventually(lambda: store.get(["kept-one"])) == [Stored(1, b"")]

        assert store.put([Write("last", 0, 1, b"acknowledged")]) == [True]
        server.kill()
        with pytest.raises(Unavailable, match=f"HBase at {server.url}"):
            store.put([Write("last", 1, 2, b"")])
        assert list(problems(server.url)) == ["HBase connection"]
        server.start()
        assert eventually(lambda: list(store.scan(""))) == [("kept-one", (1, b"")), ("last", (1, b"acknowledged"))]
