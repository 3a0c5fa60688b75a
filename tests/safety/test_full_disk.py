"""On a file system that is really full, where one can be mounted, and under a limit on file size everywhere."""

import resource
import shutil
import subprocess
import time
from contextlib import contextmanager, suppress
from types import SimpleNamespace

import pytest
from litestar.testing import TestClient

from nextpick.api.app import create_app
from nextpick.cli.wiring import project_in
from nextpick.control.keys import Keys
from nextpick.control.scenario_documents import read_scenario
from nextpick.core.errors import Unavailable
from tests.cli.servers import eventually, serving

EVENT = {"type": "view", "user": "ann", "item": "i1"}


@pytest.fixture
def disk(tmp_path):
    (place := tmp_path / "disk").mkdir()
    mounting = ["mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", place]
    if not shutil.which("mount") or subprocess.run(mounting, capture_output=True, check=False).returncode:
        pytest.skip("this user may not mount a file system")

    def fill():
        with (place / "filler").open("ab", buffering=0) as file, suppress(OSError):
            while True:
                file.write(bytes(2**20))
        assert shutil.disk_usage(place).free == 0

    yield SimpleNamespace(place=place, fill=fill, free=(place / "filler").unlink)
    subprocess.run(["umount", "--lazy", place], check=True)


@pytest.fixture
def moved(root, folder, disk):
    """The project, on that disk. Its old path leads there."""
    root.symlink_to(shutil.move(root, disk.place / "data"))


@contextmanager
def no_file_grows():
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def assert_reads_go_on(client):
    assert client.get("/health").status_code == 200
    assert client.post("/v1/recommend", json={"user": "u1"}).json()["items"]
    assert client.post("/v1/search", json={"q": "garden"}).json()["items"]
    assert client.get("/v1/items/i1").status_code == 200


def test_writes_are_refused_and_reads_go_on_until_there_is_room_again(root, folder):
    with (
        project_in(root) as project,
        TestClient(create_app({"default": project}, keys := Keys(project.control))) as api,
    ):
        api.headers["Authorization"] = f"Bearer {keys.create('default', 'server', '', time.time())}"
        rotating = {"user": "u1", "scenario": "rotating"}
        project.scenarios.save("rotating", read_scenario({"rules": [{"rule": "rotate"}]}), time.time())
        assert_reads_go_on(api)
        api.post("/v1/recommend", json=rotating).raise_for_status()
        api.post("/v1/events", json=EVENT).raise_for_status()
        project.follower.catch_up()
        with no_file_grows():
            refusal = api.post("/v1/events", json=EVENT)
            assert_reads_go_on(api)
            assert api.post("/v1/recommend", json=rotating).json()["items"]
            with pytest.raises(Unavailable, match="space"):
                project.follower.checkpoint()
        assert (refusal.status_code, "space" in refusal.json()["detail"]) == (503, True)
        api.post("/v1/events", json=EVENT).raise_for_status()
        project.follower.checkpoint()
    with project_in(root) as project, project.follower.reading() as engine:
        assert len(engine.state.profiles.get("ann").events) == 2


@pytest.mark.usefixtures("moved")
def test_commands_read_on_a_full_disk_and_say_why_they_cannot_write(nextpick, disk, tmp_path):
    rows = "".join(f"user{number},i1,view\n" for number in range(9000))
    (file := tmp_path / "events.csv").write_text(f"user,item,type\n{rows}")
    for command in (["status"], ["recommend", "u1"], ["export", "events", tmp_path / "out.csv"]):
        disk.fill()
        assert (result := nextpick(*command)).exit_code == 0, result.output
    result = nextpick("import", "events", file)
    assert (result.exit_code, "Free some space" in result.output) == (1, True), result.output
    disk.free()
    assert "Imported 9,000 events" in nextpick("import", "events", file).output


@pytest.mark.usefixtures("moved")
def test_a_server_starts_on_a_full_disk_and_recovers_when_there_is_room(root, nextpick, disk):
    with project_in(root) as project:
        key = Keys(project.control).create("default", "server", "", time.time())
        project.search_index.catch_up()
    disk.fill()
    with serving(root, "--no-train") as server, server.client(key) as client:
        disk.fill()
        accepted = 0
        while (reply := client.post("/v1/events", json=[EVENT] * 50)).status_code == 200:
            accepted += 50
        assert (reply.status_code, "Free some space" in reply.json()["detail"]) == (503, True)
        assert_reads_go_on(client)
        disk.free()
        client.post("/v1/events", json=EVENT).raise_for_status()
        eventually(lambda: (root / "reserve").stat().st_size)
    with project_in(root) as project:
        assert project.log.census().events == 600 + accepted + 1
