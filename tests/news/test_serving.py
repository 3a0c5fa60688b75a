import os
import signal
import socket
import sys
import time
from contextlib import closing
from functools import partial

import pytest

from nextpick.cli.serving import crawling
from nextpick.cli.serving.side_process import SideProcess
from nextpick.cli.serving.thrift import speaking_thrift
from nextpick.cli.wiring import project_in
from nextpick.connectors.feeds.sources import add_source
from nextpick.core.access_settings import OperationsSettings
from nextpick.core.errors import Conflict, InvalidInput
from nextpick.core.settings import Settings
from tests.cli.servers import eventually, serving
from tests.news.apache_client import connected
from tests.news.sites import items_of, rss


def test_a_server_crawls_every_project_once_and_speaks_thrift(root, nextpick, keys, idl, site):
    settings = 'preset = "news"\n[feeds]\nprivate_linked_feeds = true\nlinked_interval = "1s"\n'
    (root / "nextpick.toml").write_text(settings)
    key = keys.create("default", "admin", "", 1.0)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = "--no-train", "--workers", "2", "--thrift-port", str(port)
    with serving(root, *options) as server, server.client(key) as http, connected(idl, port) as thrift:
        http.post("/v1/feeds", json={"url": site.hang("/stuck"), "name": "stuck"})
        http.post("/v1/feeds", json={"url": site.put(rss("Bridge reopens")), "name": "paper"})
        thrift.register_reader(key, "ann", ["paper"])
        assert eventually(lambda: thrift.receive_posts(key, "ann", 5).items)[0].title == "Bridge reopens"
        assert http.post("/v1/recommend", json={"user": "ann", "scenario": "feed"}).json()["items"] == []

        thrift.link_account(key, "ann", [], site.put(rss("One"), "/diary"))
        site.put(rss("Two", "One"), "/diary")
        eventually(lambda: http.get("/v1/readers/ann").json()["texts"] == 2)

        assert nextpick("projects", "create", "later", "--preset", "news").exit_code == 0
        nextpick("feeds", "add", site.put(rss("Elsewhere"), "/later"), "--project", "later")
        with project_in(root, name="later") as later:
            assert list(eventually(lambda: items_of(later))) == ["Elsewhere"]
        assert nextpick("projects", "delete", "later", "--yes").exit_code == 0
        assert [path for path, _ in site.asked].count("/feed") == 1

        server.process.send_signal(signal.SIGTERM)
        assert server.process.wait(120) == 0
        assert "diary" not in server.output.read_text()
        # Fails if any of its processes still listens.
        socket.create_server(("127.0.0.1", port)).close()


def test_of_two_servers_one_crawls_and_the_other_takes_over(root, project, feeds, site, monkeypatch):
    started = []
    monkeypatch.setattr(SideProcess, "keep_running", lambda process: started.append(process))
    first, second = (crawling.Crawlers(root, project.control, OperationsSettings()) for _ in range(2))
    with closing(first), closing(second):
        first.tend()
        assert started == []
        add_source(feeds, site.url(), 0)
        first.tend()
        second.tend()
        assert len(started) == 1
        first.close()
        second.tend()
        assert len(set(started)) == 2


def test_a_side_process_that_dies_is_started_again(caplog):
    def failures():
        process.keep_running()
        time.sleep(0.05)
        return [message for message in caplog.messages if "ended with code 3" in message]

    with closing(SideProcess("It", OperationsSettings(), partial(os._exit, 3))) as process:
        eventually(lambda: len(failures()) == 2)
    assert [message[-4:] for message in caplog.messages] == ["1 s.", "2 s."]


def test_a_thrift_port_that_cannot_be_used_names_the_cure(root, site, monkeypatch):
    with (
        pytest.raises(Conflict, match="another --thrift-port"),
        speaking_thrift(root, Settings(), "127.0.0.1", site.port),
    ):
        pass
    monkeypatch.setitem(sys.modules, "thriftpy2", None)
    with pytest.raises(InvalidInput, match='extra "thrift"'), speaking_thrift(root, Settings(), "127.0.0.1", site.port):
        pass
