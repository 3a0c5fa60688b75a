"""What is particular to Redis: outages, lost replies, its files and its settings."""

import socket
from contextlib import closing, suppress
from threading import Thread

import pytest

from nextpick.core.errors import InvalidInput, NewerFormat, Unavailable
from nextpick.storage.state import Stored, Write
from testbed.server import free_port
from tests.backends.outages import eventually, fails_without_waiting, frozen


@pytest.fixture
def server(server_kind):
    with server_kind("redis")() as running:
        yield running


@pytest.fixture
def admin(server):
    import redis

    with redis.Redis.from_url(server.url, protocol=2) as client:
        yield client


@pytest.fixture
def opened(server):
    from nextpick.backends.redis.state import RedisStateStore

    stores = []
    yield lambda url=server.url, project="shop": stores.append(RedisStateStore(url, project)) or stores[-1]
    for store in stores:
        store.close()


def problems(url):
    from nextpick.backends.redis.checks import checks

    found = [check for check in checks(url) if check.verdict != "ok"]
    assert all(check.cure for check in found)
    return {check.subject.removeprefix("Redis "): check.verdict for check in found}


def test_acknowledged_writes_outlive_a_kill_and_the_store_heals(server, opened):
    (store := opened()).put([Write("a", 0, 1, b"kept")])
    server.kill()
    with pytest.raises(Unavailable, match=f"Redis at {server.url}"):
        store.get(["a"])
    assert fails_without_waiting(lambda: opened().put([Write("a", 1, 2, b"")]))
    server.start()
    assert eventually(lambda: store.get(["a"])) == [Stored(1, b"kept")]
    assert store.put([Write("a", 1, 2, b"")]) == [True]


def test_a_frozen_server_costs_one_timeout(server, opened):
    (store := opened(f"{server.url}?socket_timeout=1")).put([Write("a", 0, 1, b"")])
    with frozen(server):
        assert fails_without_waiting(lambda: store.get(["a"]))
    assert eventually(lambda: store.get(["a"])) == [Stored(1, b"")]


class Relay:
    """Passes calls on to Redis. With `meanwhile` set, it runs that and hangs up in place of the next reply."""

    def __init__(self, port):
        self.listener, self.port, self.meanwhile = socket.create_server(("127.0.0.1", 0)), port, None
        self.url = f"redis://127.0.0.1:{self.listener.getsockname()[1]}"
        Thread(target=self.serve, daemon=True).start()

    def serve(self):
        with suppress(OSError):
            while True:
                client, server = self.listener.accept()[0], socket.create_connection(("127.0.0.1", self.port))
                Thread(target=self.carry, args=(client, server, False), daemon=True).start()
                Thread(target=self.carry, args=(server, client, True), daemon=True).start()

    def carry(self, source, sink, replies):
        with suppress(OSError), source:
            while data := source.recv(65536):
                if replies and (meanwhile := self.meanwhile):
                    self.meanwhile = None
                    meanwhile()
                    break
                sink.sendall(data)
            sink.shutdown(socket.SHUT_RDWR)

    def close(self):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()


def test_a_change_whose_reply_was_lost_is_made_once_and_reported_truly(server, opened):
    with closing(Relay(server.port)) as relay:
        store, other = opened(relay.url), opened()
        store.put([Write("taken", 0, 1, b"")])
        store.delete(["none"])
        relay.meanwhile = lambda: other.put([Write("a", 1, 2, b"theirs")])
        assert store.put([Write("a", 0, 1, b"ours"), Write("taken", 0, 1, b"")]) == [True, False]
        assert store.get(["a"]) == [Stored(2, b"theirs")]
        relay.meanwhile = lambda: other.put([Write("a", 0, 1, b"new")])
        store.delete(["a"])
        assert store.get(["a"]) == [Stored(1, b"new")]


def test_scrubbing_takes_deleted_data_out_of_every_file(server, admin, opened):
    def files_holding(text):
        return {path.suffix for path in server.folder.rglob("*") if path.is_file() and text in path.read_bytes()}

    admin.config_set("rdbcompression", "no")
    (store := opened()).put([Write("profile/erased-one", 0, 1, b"erased-one"), Write("kept-one", 0, 1, b"")])
    admin.save()
    # A rewrite that is still under way at the deletion holds the old data.
    admin.config_set("rdb-key-save-delay", 100_000)
    admin.bgrewriteaof()
    store.delete(["profile/erased-one"])
    assert files_holding(b"erased-one") == {".aof", ".rdb"}
    store.scrub()
    assert not files_holding(b"erased-one")
    assert files_holding(b"kept-one")


def test_a_managed_service_that_bars_administration_still_serves(server, admin, opened, caplog):
    admin.execute_command("ACL", "SETUSER", "app", "on", ">p@ss", "~nextpick:*", "+@all", "-@admin")
    store = opened(url := server.url.replace("//", "//app:p%40ss@"))
    assert store.put([Write("a", 0, 1, b"")]) == [True]
    store.scrub()
    assert "Erased data stays" in caplog.text
    assert problems(url) == {"persistence": "warning"}


def test_a_full_server_refuses_writes_and_still_reads_and_deletes(admin, opened):
    (store := opened()).put([Write("a", 0, 1, b""), Write("b", 0, 1, b"")])
    admin.config_set("maxmemory", 1)
    with pytest.raises(Unavailable, match="maxmemory"):
        store.put([Write("c", 0, 1, b"")])
    store.delete(["a"])
    assert [key for key, _ in store.scan("")] == ["b"]


def test_destroying_a_project_leaves_the_others(opened):
    ours, theirs = opened(), opened(project="shop2")
    assert ours.put([Write("a", 0, 1, b"")]) == theirs.put([Write("a", 0, 1, b"")]) == [True]
    ours.destroy()
    assert (list(ours.scan("")), ours.get(["a"]), theirs.get(["a"])) == ([], [None], [Stored(1, b"")])


def test_a_later_format_is_refused(admin, opened):
    admin.hset("nextpick:{shop}:values", "a", b"\2" + bytes(8))
    with pytest.raises(NewerFormat):
        opened().get(["a"])


@pytest.mark.parametrize("address", ["u:secret@127.0.0.1:{}/0", "u:secret/x@127.0.0.1:{}", ":secret@127.0.0.1:{}?x=1"])
def test_no_message_shows_the_password(server, opened, address):
    with pytest.raises((Unavailable, InvalidInput)) as raised:
        opened(f"redis://{address.format(server.port)}").get(["a"])
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("PING", {}),
        ("CONFIG SET appendonly no", {"persistence": "failed"}),
        ("CONFIG SET appendfsync everysec", {"persistence": "warning"}),
        ("CONFIG SET maxmemory 1gb maxmemory-policy allkeys-lru", {"eviction": "failed"}),
        ("CONFIG SET maxmemory 1gb maxmemory-policy volatile-lru", {}),
        ("CONFIG SET requirepass secret", {"connection": "failed"}),
        ("REPLICAOF 127.0.0.1 {port}", {"writes": "failed", "mode": "failed"}),
    ],
)
def test_the_doctor_finds_each_unsafe_setting(server, admin, command, expected):
    admin.execute_command(*command.format(port=server.port).split())
    assert problems(server.url) == expected


def test_the_doctor_refuses_a_cluster(server_kind):
    from testbed.packages import program

    class Clustered(server_kind("redis")):
        def launch(self):
            clustered = ["--cluster-enabled", "yes", "--cluster-port", free_port()]
            self.spawn(program("redis-server"), "--bind", "127.0.0.1", "--port", self.port, *clustered)

    with Clustered() as server:
        assert problems(server.url)["mode"] == "failed"
