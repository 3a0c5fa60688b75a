import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from nextpick.cli.main import app
from nextpick.core.records import Edit, Event
from tests.cli.generated import add_films


def run(*arguments):
    return CliRunner().invoke(app, list(arguments))


def test_the_folder_comes_from_the_option_then_the_environment_then_the_default(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "nextpick import" in run("init").stdout
    monkeypatch.setenv("NEXTPICK_DIR", "from-environment")
    run("init")
    run("--dir", "before", "init")
    assert "nextpick serve --dir 'af ter'" in run("init", "--dir", "af ter").stdout
    made = {path.parent.name for path in tmp_path.glob("*/nextpick.toml")}
    assert made == {"nextpick-data", "from-environment", "before", "af ter"}
    run("keys", "create", "--role", "public", "--dir", "before")
    assert "public" in run("keys", "--dir", "before", "list").stdout
    assert run("keys", "list", "--dir", "").exit_code == 2


def test_init_never_overwrites(nextpick, root):
    before = (root / "nextpick.toml").read_bytes()
    result = nextpick("init", "--preset", "news")
    assert (result.exit_code, "already holds a project" in result.stderr) == (1, True)
    assert (root / "nextpick.toml").read_bytes() == before


def test_a_projects_files_are_private(project, keys, root):
    keys.create("default", "admin", "", 1.0)
    assert [path for path in [root, *root.rglob("*")] if path.stat().st_mode & 0o077] == []


def test_a_mistyped_folder_is_reported_and_not_created(tmp_path):
    for command in (["status"], ["keys", "list"], ["serve"], ["train"]):
        result = run(*command, "--dir", str(tmp_path / "typo"))
        assert (result.exit_code, result.stdout, "nextpick init" in result.stderr) == (1, "", True)
    assert not (tmp_path / "typo").exists()


def test_an_unexpected_failure_is_one_line(nextpick, monkeypatch):
    monkeypatch.setattr("nextpick.cli.layout.load_settings", lambda path: 1 / 0)
    result = nextpick("status")
    assert (result.exit_code, result.stderr.count("\n"), "NEXTPICK_DEBUG" in result.stderr) == (1, 1, True)


def test_a_key_is_printed_alone_once_and_can_be_revoked(nextpick, keys):
    secret = nextpick("keys", "create", "--role", "server", "--name", "[red]shop").stdout.removesuffix("\n")
    id = keys.check(secret).id
    listed = nextpick("keys", "list").stdout
    assert (id in listed, "[red]shop" in listed, secret in listed) == (True, True, False)
    assert nextpick("keys", "revoke", id).exit_code == 0
    assert keys.check(secret) is None


@pytest.mark.parametrize("arguments", [["--help"], ["keys", "create", "--role", "admin"]])
def test_light_commands_do_not_import_the_numeric_stack(root, arguments):
    command = [sys.executable, "-X", "importtime", "-m", "nextpick.cli", "--dir", root, *arguments]
    trace = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in trace.splitlines()}
    assert "typer" in imported
    assert imported.isdisjoint({"numpy", "numba", "scipy", "polars", "litestar"})


def test_training_says_what_it_lacks(nextpick):
    result = nextpick("train")
    assert (result.exit_code, "event" in result.stderr) == (1, True)


@pytest.mark.parametrize("preset", ["media"])
def test_train_then_recommend_then_roll_back(nextpick, project):
    add_films(project)
    for _ in range(2):
        assert "is live" in nextpick("train").stdout
    answer = json.loads(nextpick("recommend", "viewer-0", "--count", 3, "--json").stdout)
    assert [item["id"].split("-")[0] for item in answer["items"]] == ["horror"] * 3
    table = nextpick("recommend", "--scenario", "similar", "--item", "comedy-1", "--count", 3).stdout
    assert [row.split()[2:4] for row in table.splitlines()[2:]] == [["comedy", "no."]] * 3
    filtered = nextpick("recommend", "viewer-0", "--filter", "'western' IN category", "--json").stdout
    assert {item["id"].split("-")[0] for item in json.loads(filtered)["items"]} == {"western"}

    older = json.loads(nextpick("models", "list", "--json").stdout)[1]["name"]
    assert older in nextpick("models", "rollback").stdout
    assert [older, "live"] in [row.split()[:2] for row in nextpick("models", "list").stdout.splitlines()]
    status = json.loads(nextpick("status", "--json").stdout)
    assert (status["events"], status["items"], status["users"], status["model"]["name"]) == (1500, 90, 150, older)


def test_a_title_cannot_drive_the_terminal(nextpick, project):
    project.log.append([Edit("item", "a", {"title": "[/b]:smile:\x1b[2J"}, 1.0), Event("1", "view", "u", "a", 1, 1)])
    assert r"[/b]:smile:\x1b[2J" in nextpick("recommend", "--scenario", "popular").stdout


def test_status_gives_each_problem_a_cure(nextpick, project):
    project.log.append([Edit("item", "7", {"title": "Tea"}, 1.0), Event("1", "view", "u", "007", 1, 1)])
    problems = json.loads(nextpick("status", "--json").stdout)["problems"]
    shown = nextpick("status").stdout
    assert problems
    assert all(problem["problem"] in shown and problem["cure"] in shown for problem in problems)
