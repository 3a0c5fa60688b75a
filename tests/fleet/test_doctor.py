import json

import pytest

from nextpick.cli.wiring import project_in
from nextpick.storage.flushing import FLUSHED
from nextpick.storage.state import Write
from testbed.server import free_port
from tests.fleet.folders import command, name_backends


def findings(root):
    result = command(root, "doctor", "--json")
    found = json.loads(result.stdout)
    assert result.exit_code == any(check["verdict"] == "failed" for check in found)
    assert all(check["cure"] for check in found if check["verdict"] != "ok")
    return found


def failures(root):
    return [check for check in findings(root) if check["verdict"] == "failed"]


def test_an_embedded_project_is_sound(root):
    assert [check["subject"] for check in findings(root)] == ["Data folder", "Settings", "Project default"]
    assert not failures(root)


@pytest.mark.parametrize(
    ("urls", "said"),
    [
        ({"database": "mysql://host/db"}, "must start with postgresql://"),
        ({"log": "kafka://127.0.0.1:1"}, 'needs "database"'),
    ],
)
def test_a_wrong_url_is_named(root, urls, said):
    result = command(name_backends(root, **urls), "doctor")
    assert result.exit_code == 1
    assert said in result.stdout


def test_an_unset_variable_is_named(root):
    (failure,) = [
        line
        for line in command(name_backends(root, state="${NO_SUCH}"), "doctor").stdout.splitlines()
        if "failed" in line
    ]
    assert "NO_SUCH" in failure


def test_sound_servers_pass_and_one_broker_is_a_warning(machine, server_url, unique_name):
    root = machine("one", log=f"{server_url('kafka')}/{unique_name}", state=server_url("redis"))
    (events := root / "events.csv").write_text("user,item,type\nann,apple,view\n")
    assert command(root, "import", "events", events).exit_code == 0
    assert not failures(root)
    (topic,) = [check for check in findings(root) if unique_name in check["subject"]]
    assert (topic["verdict"], "three replicas" in topic["cure"]) == ("warning", True)


def test_state_that_is_newer_than_a_restored_log_is_named(machine):
    with project_in(root := machine("one")) as project:
        project.store.put([Write(FLUSHED, 0, 7, b"")])
    (failure,) = failures(root)
    assert "The log has lost records" in failure["found"]


def test_each_server_that_is_down_is_named_without_its_password(root, server_kind):
    server_kind("kafka")
    where = f"user:hunter2@127.0.0.1:{free_port()}"
    urls = {"database": "postgresql", "log": "kafka", "state": "redis", "search": "http"}
    found = failures(name_backends(root, **{role: f"{scheme}://{where}" for role, scheme in urls.items()}))
    assert len(found) == len(urls)
    assert "hunter2" not in json.dumps(found)
