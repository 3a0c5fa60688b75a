import json
import os
import signal
import socket
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import count
from threading import Event

import httpx
import psutil
import pytest
from authlib.integrations.httpx_client import OAuth2Client, OAuthError

from nextpick.cli.serving.port import reserved
from nextpick.core.errors import Conflict
from nextpick.core.records import Edit
from nextpick.models.registry import ModelRegistry
from tests.cli.generated import GENRES, add_films
from tests.cli.servers import eventually, serving

# The lines for a person that come before the log: starting, the address, and the console's link.
ANNOUNCEMENTS = 3


@pytest.fixture
def preset():
    return "media"


@pytest.fixture
def key(keys):
    return keys.create("default", "server", "", 1.0)


def offered(client, **request):
    return [item["id"] for item in client.post("/v1/recommend", json=request).raise_for_status().json()["items"]]


def is_listening(url):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", httpx.URL(url).port)) == 0


def test_every_worker_reflects_each_change_at_once(root, project, key, nextpick):
    add_films(project)
    nextpick("train")
    with serving(root, "--workers", "2", "--no-train") as server, server.client(key) as client:
        assert server.url.startswith("http://127.0.0.1:")
        for number in range(12):
            genre, user = GENRES[number % 3], f"new/{number}"
            liked = {f"{genre}-{n}" for n in range(5)}
            client.post("/v1/events", json=[{"type": "like", "user": user, "item": item} for item in liked])
            items = offered(client, user=user)
            assert liked.isdisjoint(items)
            assert sum(item.startswith(genre) for item in items) > 5
            client.patch(f"/v1/items/{items[0]}", json={"available": False}).raise_for_status()
            assert items[0] not in offered(client, user=user)
        assert client.delete("/v1/users/new%2F0").status_code == 204
        assert {client.get("/v1/users/new%2F0").status_code for _ in range(10)} == {404}
        nextpick("keys", "revoke", key)
        assert {client.post("/v1/recommend").status_code for _ in range(10)} == {401}

        os.killpg(server.process.pid, signal.SIGINT)
        assert server.process.wait(60) == 0
    logged = [json.loads(line) for line in server.output.read_text().splitlines()[ANNOUNCEMENTS:]]
    assert {line["level"] for line in logged if "More requests" not in line["message"]} == {"info"}
    assert key not in server.output.read_text()
    assert not list(root.glob("run/server-*"))


def test_workers_share_tokens_rate_limits_and_metrics(root, key, nextpick):
    (root / "nextpick.toml").write_text('operations.request_log = "all"')
    app = json.loads(nextpick("apps", "create", "reader").stdout)
    with serving(root, "--workers", "2", "--no-train") as server, server.client(key) as client:
        for method in ("client_secret_basic", "client_secret_post"):
            with OAuth2Client(app["key"], app["secret"], token_endpoint_auth_method=method, trust_env=False) as oauth:
                token = oauth.fetch_token(f"{server.url}/v1/token", grant_type="client_credentials")["access_token"]
                assert oauth.post(f"{server.url}/v1/events", json=[]).status_code == 200
        with (
            OAuth2Client(app["key"], "wrong", trust_env=False) as oauth,
            pytest.raises(OAuthError, match="invalid_client"),
        ):
            oauth.fetch_token(f"{server.url}/v1/token", grant_type="client_credentials")

        nextpick("apps", "change", "reader", "--rate", 3)
        with server.client(token) as reader:
            started = time.monotonic()
            replies = [reader.post("/v1/recommend") for _ in range(30)]
            passed = sum(reply.status_code == 200 for reply in replies)
            assert 5 <= passed <= 6 + 3 * (time.monotonic() - started)
            nextpick("apps", "revoke", "reader")
            assert {reader.post("/v1/events", json=[]).status_code for _ in range(10)} == {401}
        counted = 'nextpick_request_seconds_count{project="default",route="/v1/recommend"} 30.0'
        assert all(counted in client.get("/metrics").text for _ in range(6))
    logged = [json.loads(line) for line in server.output.read_text().splitlines()[ANNOUNCEMENTS:]]
    answers = [line for line in logged if line.get("route") == "/v1/recommend"]
    assert [line["request_id"] for line in answers] == [reply.headers["x-request-id"] for reply in replies]
    assert len({line["pid"] for line in answers}) == 2


def test_a_stopping_server_fails_its_health_check_and_finishes_the_request_in_hand(root, project, key):
    def slow_body():
        yield b'{"type": "view", '
        server.process.terminate()
        eventually(lambda: client.get("/health").status_code == 503, 30)
        assert client.post("/v1/recommend").status_code == 200
        time.sleep(3)
        yield b'"user": "ann", "item": "a"}'

    (root / "nextpick.toml").write_text("operations.drain_seconds = 2")
    with serving(root, "--no-train") as server, server.client(key) as client:
        assert client.post("/v1/events", content=slow_body()).json()["accepted"] == 1
        assert server.process.wait(60) == 0
    assert project.log.census().events == 1


def test_an_erased_profile_soon_leaves_every_file(root, project, key):
    def stored():
        # By another process: closing a database file in this one would drop SQLite's locks on it.
        files = [path for path in root.rglob("*") if path.is_file()]
        return subprocess.run(["grep", "-qsa", "a secret", *files], check=False).returncode == 0

    project.log.append([Edit("user", "ann", {"diet": "a secret"}, 1.0)])
    project.follower.checkpoint()
    with serving(root, "--no-train") as server, server.client(key) as client:
        assert stored()
        client.delete("/v1/users/ann")
        eventually(lambda: not stored(), 30)


def test_a_graceful_stop_saves_a_checkpoint_and_a_worker_that_cannot_read_a_table_stops_the_start(root, project, key):
    with serving(root, "--no-train") as server, server.client(key) as client:
        client.post("/v1/events", json={"type": "view", "user": "ann", "item": "a"})
        assert not list(project.folder.glob("checkpoints/**/*.json"))
        server.process.terminate()
        assert server.process.wait(60) == 0
    assert len(list(project.folder.glob("checkpoints/**/*.json"))) == 1
    with closing(sqlite3.connect(root / "control.db")) as control:
        control.execute("DROP TABLE scenarios")
    command = [sys.executable, "-m", "nextpick.cli", "serve", "--dir", root, "--port", "0"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    assert (result.returncode, "Traceback" in result.stderr) == (1, False)
    assert "scenarios" in result.stderr.partition("Error: The server could not start.")[2]


def test_a_model_trained_in_the_background_is_swapped_in_with_no_failed_request(root, project, key):
    def ask_until_stopped():
        while not stop.is_set():
            answers.append(client.post("/v1/recommend", json={"user": "viewer-0"}).raise_for_status().json())

    stop, answers = Event(), []
    with serving(root, "--workers", "2") as server, server.client(key) as client, ThreadPoolExecutor(1) as pool:
        add_films(project)
        before = client.post("/v1/recommend", json={"user": "viewer-0"}).json()
        load = pool.submit(ask_until_stopped)
        try:
            eventually(lambda: server.logged(r"Model \S+ is live"))
            reasons = {item["reason"] for item in before["items"]}
            eventually(
                lambda: load.done() or all({i["reason"] for i in a["items"]} != reasons for a in answers[-20:]), 30
            )
        finally:
            stop.set()
        load.result()
    assert [model.live for model in ModelRegistry(project.folder).list()] == [True]
    assert {len(answer["items"]) for answer in answers} == {10}


def test_killing_the_server_loses_no_acknowledged_event(root, project, key):
    def send_until_killed(user):
        with server.client(key) as client, suppress(httpx.TransportError):
            for id in (f"{user}-{number}" for number in count()):
                client.post("/v1/events", json={"type": "view", "user": user, "item": "a", "id": id}).raise_for_status()
                acknowledged.append(id)

    # Closed, so that nothing but recovery can bring the events back.
    project.log.close()
    acknowledged = []
    with ThreadPoolExecutor(4) as pool:
        with serving(root, "--workers", "2", "--no-train") as server:
            senders = pool.map(send_until_killed, "abcd")
            eventually(lambda: len(acknowledged) > 200, 60)
        list(senders)
    with serving(root, "--no-train") as server, server.client(key) as client:
        again = [{"type": "view", "user": "a", "item": "a", "id": id} for id in acknowledged]
        assert client.post("/v1/events", json=again).json() == {"accepted": 0, "duplicates": len(acknowledged)}


def test_a_failed_training_run_is_logged_once_and_no_worker_outlives_the_main_process(root, project):
    with serving(root) as server:
        assert eventually(lambda: server.logged("nextpick keys create"))
        (project.folder / "models").rename(project.folder / "moved")
        (project.folder / "models").write_text("in the way")
        add_films(project)
        eventually(lambda: server.logged("Training failed and changed nothing. The next try is in 15 s"))
        time.sleep(3)
        assert server.output.read_text().count("Training failed") == 1
        assert is_listening(server.url)
        server.process.kill()
        eventually(lambda: not is_listening(server.url), 30)


def test_a_port_that_another_server_would_share_is_refused(nextpick):
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as other:
        port = other.getsockname()[1]
        result = nextpick("serve", "--port", port)
    assert (result.exit_code, f"Port {port} is in use" in result.stderr) == (1, True)


@pytest.mark.skipif(os.uname().sysname != "Linux", reason="Only on Linux do workers listen by themselves, and late")
def test_a_port_is_taken_even_while_its_server_warms_up():
    with reserved("127.0.0.1", 0) as address, pytest.raises(Conflict), reserved(*address):
        pass


def test_a_killed_worker_is_replaced_and_ctrl_c_stops_all_in_order(root, project, key):
    def workers():
        listening = (each for each in psutil.Process(server.process.pid).children() if each.status() != "zombie")
        return [each for each in listening if any(c.status == "LISTEN" for c in each.net_connections("tcp"))]

    (root / "nextpick.toml").write_text("operations.drain_seconds = 2")
    with serving(root, "--no-train") as server, server.client(key) as client:
        (first,) = workers()
        first.kill()
        eventually(lambda: server.logged("A worker ended with code -9") and workers(), 60)
        os.killpg(server.process.pid, signal.SIGINT)
        eventually(lambda: client.get("/health").status_code == 503, 30)
        time.sleep(0.5)
        assert client.post("/v1/recommend").status_code == 200
        assert server.process.wait(60) == 0
    assert "Traceback" not in server.output.read_text()


@pytest.mark.parametrize(
    ("stop", "code", "said"), [(signal.SIGKILL, 1, "could not start. A worker was killed"), (signal.SIGINT, 0, "")]
)
def test_a_worker_that_is_killed_or_ctrl_c_ends_the_start_cleanly(root, project, stop, code, said):
    command = [sys.executable, "-m", "nextpick.cli", "serve", "--dir", root, "--port", "0", "--no-train"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        children = psutil.Process(server.pid).children
        for worker in eventually(lambda: [each for each in children() if "--multiprocessing-fork" in each.cmdline()]):
            time.sleep(0.1)
            worker.send_signal(stop)
        if stop == signal.SIGINT:
            time.sleep(0.5)
            server.send_signal(stop)
        errors = server.communicate(timeout=90)[1]
    assert (server.returncode, said in errors, "Traceback" in errors) == (code, True, False)
