"""How an index on OpenSearch is kept, lost and recovered."""

import socket
import ssl
import time
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest
import trustme

from nextpick.backends.opensearch.checks import checks
from nextpick.backends.opensearch.connection import Connection, address_of
from nextpick.backends.opensearch.server import OpenSearch
from nextpick.cli.init import create_project
from nextpick.cli.wiring import project_in
from nextpick.control.documents import delete_document, write_documents
from nextpick.control.erasure import erase_user, purge_everything
from nextpick.core.errors import InvalidInput, Unavailable
from nextpick.core.records import Event
from nextpick.core.requests import Request
from nextpick.search.interface import Entry, Gone
from nextpick.search.shared import copying, index
from nextpick.search.shared.layout import layout_of
from tests.search.asking import add, cluster, ids, search, use_opensearch


@pytest.fixture
def shared(root, search_url):
    use_opensearch(root, search_url)
    with project_in(root) as project:
        yield project


def indexes(url):
    return sorted(cluster(url, "GET", "/{}.*/_alias"))


def live_copy(project):
    return project.index_server.copies(layout_of(project.settings))[0]


def test_a_restart_goes_on_from_the_stored_position_and_events_write_no_item(shared, root, search_url):
    add(shared, {"id": "a", "title": "Pears", "price": 1})
    assert ids(shared, "pears") == ["a"]
    written = cluster(search_url, "GET", f"/{indexes(search_url)[0]}/_doc/0")
    add(shared, {"id": "a", "price": 2}, partial=True)
    shared.log.append([Event(f"e{n}", "view", "ann", "a", 1.0, 1.0) for n in range(copying.RECORDS_PER_STEP + 5)])
    add(shared, {"id": "b", "title": "Pears too"})
    with project_in(root) as restarted:
        assert ids(restarted, "pears") == ["a", "b"]
    assert cluster(search_url, "GET", f"/{indexes(search_url)[0]}/_doc/0") == written


def test_a_slow_writer_brings_back_neither_old_words_nor_a_deleted_item(shared):
    add(shared, {"id": "a", "title": "Pears"}, {"id": "b", "title": "Pears"})
    assert ids(shared, "pears") == ["a", "b"]
    copy, position = live_copy(shared), shared.log.last_position()
    old, revision = copy.marker()
    add(shared, {"id": "a", "title": "Plums"})
    delete_document(shared, "item", "b", time.time())
    assert ids(shared, "plums") == ["a"]
    copy.put([Entry(item, {"title": "pears"}, 5, {}) for item in (0, 1)], position)
    copy.publish()
    copy.mark(old, revision)
    assert copy.marker()[0].position == shared.log.last_position()
    assert copy.matching(shared.index_server.clauses.term("title", "pears", 1, 1), 5).items == []


def test_a_lost_index_is_rebuilt_and_nothing_meant_for_it_reaches_the_new_one(shared, search_url):
    add(shared, {"id": "a", "title": "Pears"})
    assert ids(shared, "pears") == ["a"]
    lost = live_copy(shared)
    cluster(search_url, "DELETE", "/{}.*")
    assert ids(shared, "pears") == ["a"]
    with pytest.raises(Gone):
        lost.put([Entry(0, {"title": "plums"}, 5, {})], 10**6)
    lost.delete()
    assert indexes(search_url) == [lost.index]


def test_an_index_of_another_log_is_replaced(shared, search_url, tmp_path):
    add(shared, {"id": "a", "title": "Pears"})
    assert ids(shared, "pears") == ["a"]
    create_project(tmp_path / "other", "shop")
    use_opensearch(tmp_path / "other", search_url)
    with project_in(tmp_path / "other") as other:
        add(other, {"id": "x", "title": "Plums"}, {"id": "y", "title": "Pears"})
        assert ids(other, "pears") == ["y"]


def test_a_long_build_is_left_to_the_background_and_any_worker_carries_it_on(shared, root, monkeypatch):
    monkeypatch.setattr(copying, "ITEMS_PER_STEP", 4)
    monkeypatch.setattr(index, "SEARCH_ITEMS", 5)
    add(shared, *({"id": f"i{n}", "title": "tea"} for n in range(20)))
    meanwhile = search(shared, "tea")
    assert (meanwhile.fallback, len(meanwhile.items)) == (True, 10)

    def crash(_, done, total):
        if done == 8:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        shared.search_index.catch_up(crash)
    add(shared, {"id": "i0", "title": "coffee"})
    steps = []
    with project_in(root) as other:
        other.search_index.catch_up(lambda _, done, total: steps.append(done))
    assert steps == [8, 12, 16]
    assert (len(ids(shared, "tea", count=50)), ids(shared, "coffee")) == (19, ["i0"])


@pytest.mark.parametrize("preset", ["people"])
def test_erasure_leaves_no_index_that_ever_held_the_person(shared, search_url):
    write_documents(
        shared, "user", [{"id": "ann", "title": "Zanzibar"}, {"id": "bo", "title": "Bo"}], 1.0, partial=False
    )
    assert ids(shared, "zanzibar") == ["ann"]
    shared.index_server.create("v1-0123", 1, ["title"])
    before = indexes(search_url)
    erase_user(shared, "ann", time.time())
    purge_everything(shared, time.time())
    (after,) = indexes(search_url)
    assert after not in before
    assert live_copy(shared).matching({"match_all": {}}, 5).items == [1]


def test_destroying_a_project_spares_those_with_like_names(search_url):
    for name in ("shop", "shop-2"):
        with closing(OpenSearch(search_url, name)) as server:
            server.create("v1-0123", 1, ["title"])
    with closing(OpenSearch(search_url, "shop")) as server:
        server.destroy()
    assert [name.split(".")[1] for name in indexes(search_url)] == ["shop-2"]


def test_hits_are_paged_past_the_result_window(shared, monkeypatch):
    monkeypatch.setattr("nextpick.backends.opensearch.copy.PAGE", 7)
    add(shared, *({"id": f"i{n}", "title": "tea " * (1 + n % 3)} for n in range(30)))
    assert len(set(ids(shared, "tea", count=50))) == 30


def test_doctor_passes_a_sound_cluster_and_names_a_blocked_index(shared, search_url):
    assert [check for check in checks(search_url) if check.verdict != "ok"] == []
    shared.search_index.catch_up()
    cluster(search_url, "PUT", "/{}.*/_settings", json={"index.blocks.write": True})
    (fault,) = (check for check in checks(search_url) if check.verdict != "ok")
    assert (fault.verdict, fault.found) == ("failed", f"{indexes(search_url)[0]} is blocked")
    add(shared, {"id": "a", "title": "Pears"})
    found = search(shared, "pears")
    assert ([hit.id for hit in found.items], found.fallback) == (["a"], True)


def test_answers_degrade_while_the_server_is_dead_and_recover_unaided(server_kind, root):
    with server_kind("opensearch")() as server:
        use_opensearch(root, f"{server.url}?timeout=60", 'fields = "index"\nreads = 20')
        with project_in(root) as project:
            add(project, *({"id": f"i{n}", "title": f"tea {n}x", "price": n} for n in range(200)))
            now = time.time()
            project.log.append([Event(f"e{n}", "purchase", f"u{n}", f"i{n}", now, now) for n in range(100, 120)])
            project.log.append([Event("b", "block", "ann", "i118", now, now)])
            project.search_index.catch_up()

            def listed(**options):
                reply = project.recommend(Request(user="ann", count=3, **options), now)
                return [item.id for item in reply.items], "search index" in (reply.note or "") and reply.fallback

            narrow, dearest = {"scenario": "popular", "filter": "price IN (5, 110, 118)"}, {"scenario": "browse"}
            assert listed(**narrow) == (["i110", "i5"], False)
            server.kill()
            add(project, {"id": "i119", "title": "coffee", "price": 0})
            add(project, {"id": "i7", "title": "cocoa", "price": 999})
            assert listed(**narrow)[1]
            assert listed(**narrow)[0][0] == "i110"
            assert set(listed(**narrow)[0]) <= {"i110", "i5"}
            assert listed(**dearest, score="price", filter="price < 120") == (["i117", "i116", "i115"], True)
            found = search(project, "coffee")
            assert ([hit.id for hit in found.items], found.fallback) == (["i119"], True)
            assert "i118" not in [hit.id for hit in search(project, "tea", user="ann", count=50).items]
            with pytest.raises(Unavailable, match="did not answer"):
                project.search_index.maintain()
            server.start()
            server.wait_until(lambda: not search(project, "cocoa").fallback)
            assert ids(project, "cocoa") == ["i7"]
            assert listed(**dearest, score="price") == (["i7", "i199", "i198"], False)

            # Past the cluster's limit on compiling, a filter is worked out by reading the items.
            limit = {"script.context.filter.max_compilations_rate": "1/1h"}
            cluster(server.url, "PUT", "/_cluster/settings", json={"persistent": limit})
            for condition in ("price + 1 = 4", "price * 2 = 6", "price / 3 = 1"):
                assert listed(scenario="popular", filter=condition) == (["i3"], False)


def test_a_server_that_hangs_holds_up_one_call_and_no_message_has_the_password():
    with socket.create_server(("127.0.0.1", 0)) as silent, ThreadPoolExecutor() as pool:
        url = f"http://ann:se%2Fcr@et@127.0.0.1:{silent.getsockname()[1]}/shop?timeout=0.2"
        accepting = pool.submit(silent.accept)
        with closing(Connection(url)) as connection:
            with pytest.raises(Unavailable, match="took too long") as first:
                connection.call("GET", "/")
            with accepting.result()[0] as peer:
                assert b64encode(b"ann:se/cr@et") in peer.recv(4096)
            connection._client.send = lambda *_, **__: pytest.fail("It should not have tried")
            connection._client.get = lambda *_, **__: time.sleep(1)
            with pytest.raises(Unavailable):
                connection.call("GET", "/")
        (check,) = checks(url)
    assert check.verdict == "failed"
    assert not any(secret in text for secret in ("ann", "cr@et") for text in (str(first.value), check.found))


def test_a_certificate_is_checked_and_a_refused_login_is_named(tmp_path):
    class Guard(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(401)

    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with HTTPServer(("127.0.0.1", 0), Guard) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"https://ann:secret@127.0.0.1:{server.server_port}?timeout=30"
        found = [next(checks(url + more)).found for more in ("", f"&ca={tmp_path}/ca.pem", "&ca=none.pem")]
        server.shutdown()
    assert "?ca=FILE" in found[0]
    assert "refused the login" in found[1]
    assert "cannot be read" in found[2]


@pytest.mark.parametrize("rest", ["", "host:port", "host/Shop", "host/a/b", "host/*", "host?timeout=x", "host?tls=no"])
def test_a_wrong_address_is_refused_without_repeating_it(rest):
    with pytest.raises(InvalidInput, match="Under") as refusal:
        address_of(f"https://ann:secret@{rest}")
    assert "secret" not in str(refusal.value)
