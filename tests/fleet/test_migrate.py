import json
import shutil
import time

import pytest

from nextpick.cli.wiring import control_in, project_in
from nextpick.control.erasure import erase_user, purge
from nextpick.control.keys import Keys
from nextpick.core.records import Event
from nextpick.core.requests import Request
from nextpick.storage.log import scan
from tests.cli.generated import add_films
from tests.fleet.folders import command, name_backends

NOW = time.time()


@pytest.fixture
def preset():
    return "media"


@pytest.fixture
def redis_url(server_kind):
    with server_kind("redis")() as server:
        yield server.url


@pytest.fixture
def used(root):
    with project_in(root) as project:
        add_films(project, viewers=30)
        erase_user(project, "viewer-7", NOW)
        purge(project)
        project.recommend(Request(user="viewer-1", scenario="feed", count=3), NOW)
    assert command(root, "keys", "create", "--role", "server").exit_code == 0
    return root


def contents(root):
    with project_in(root) as project, control_in(root) as control:
        lists = [project.recommend(Request(user=f"viewer-{number}"), NOW).items for number in range(9)]
        served = list(project.store.scan("served/"))
        return list(scan(project.log)), lists, served, Keys(control).list("default"), project.models.list()


def test_a_project_is_the_same_after_its_move_and_on_a_machine_that_joins(used, postgres_url, redis_url, tmp_path):
    assert command(used, "train").exit_code == 0
    before = contents(used)
    name_backends(used, database=postgres_url, state=redis_url)
    assert "nextpick migrate" in command(used, "status").stderr

    moved = json.loads(command(used, "migrate", "--json").stdout)
    assert (moved["default"]["events"], moved["default"]["models"]) == (290, 1)
    assert all(before)
    assert contents(used) == before
    assert not list(used.glob("projects/*/*.db"))
    assert (used / "before-migration/projects/default/log.db").exists()

    (joining := tmp_path / "joining").mkdir()
    shutil.copy(used / "nextpick.toml", joining)
    assert contents(joining) == before
    assert "nothing to move" in command(used, "migrate").stdout


def test_a_move_that_fails_halfway_changes_nothing_and_can_be_repeated(used, postgres_url, monkeypatch):
    from nextpick.backends.postgres import ledger

    before = contents(used)
    name_backends(used, database=postgres_url)
    with monkeypatch.context() as broken:
        broken.setattr(ledger, "copy_ledger", None)
        assert command(used, "migrate").exit_code == 1
    assert contents(name_backends(used)) == before
    assert command(name_backends(used, database=postgres_url), "migrate").exit_code == 0
    assert contents(used) == before


def test_a_record_that_goes_missing_is_noticed(used, postgres_url, monkeypatch):
    from nextpick.backends.postgres.log import PostgresLog

    restore = PostgresLog.restore
    monkeypatch.setattr(
        PostgresLog, "restore", lambda log, batch: restore(log, type(batch)(batch.positions[1:], batch.records[1:]))
    )
    assert "did not arrive as it was sent" in command(name_backends(used, database=postgres_url), "migrate").stderr
    assert (used / "projects/default/log.db").exists()


def test_a_database_in_use_is_left_alone(used, machine, postgres_url):
    with project_in(other := machine("other")) as project:
        project.log.append([theirs := Event("e", "view", "ann", "apple", 1.0, 1.0)])
    assert "data in postgresql://" in command(name_backends(used, database=postgres_url), "migrate").stderr
    with project_in(other) as project:
        assert project.log.read(0, 10).records == [theirs]


def test_state_moves_on_from_postgresql_to_redis_and_back(used, postgres_url, redis_url):
    before = contents(used)
    assert command(name_backends(used, database=postgres_url), "migrate").exit_code == 0
    assert command(name_backends(used, database=postgres_url, state=redis_url), "migrate").exit_code == 0
    assert contents(used) == before
    assert "--from-state" in command(name_backends(used, database=postgres_url), "migrate").stderr
    assert command(used, "migrate", "--from-state", redis_url).exit_code == 0
    assert contents(used) == before


def test_taking_a_url_away_does_not_show_an_empty_project(machine):
    assert command(root := machine("one"), "status").exit_code == 0
    assert "Put the URL back" in command(name_backends(root), "status").stderr
    assert "not moved back" in command(root, "migrate").stderr


def test_a_folder_in_use_is_not_moved(project, root):
    name_backends(root, database="postgresql://127.0.0.1:1/none")
    assert "Stop it" in command(root, "migrate").stderr
