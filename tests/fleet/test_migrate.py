import json
import shutil
import sqlite3
import time
from contextlib import closing, suppress

import pytest

from nextpick.cli.wiring import control_in, project_in
from nextpick.control.erasure import erase_user, purge
from nextpick.control.keys import Keys
from nextpick.control.project import SEARCH_FOLDER
from nextpick.core.errors import Unavailable
from nextpick.core.records import Event
from nextpick.core.requests import Request
from nextpick.storage.log import scan
from nextpick.storage.state import Write
from testbed.server import free_port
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


def test_a_database_that_came_into_use_after_a_failed_move_is_left_alone(used, machine, postgres_url, monkeypatch):
    with monkeypatch.context() as broken:
        broken.setattr("nextpick.cli.migration._move", None)
        assert command(name_backends(used, database=postgres_url), "migrate").exit_code == 1
    other = machine("other")
    assert command(other, "keys", "create", "--role", "admin").exit_code == 0
    with project_in(other) as project:
        add_films(project, viewers=3)
        project.follower.checkpoint()
    theirs = contents(other)
    assert "another log" in command(used, "migrate").stderr
    assert contents(other) == theirs


def test_another_folders_redis_is_refused_though_there_is_no_state_to_move(used, redis_url, tmp_path):
    assert command(name_backends(used, state=redis_url), "migrate").exit_code == 0
    assert command(other := tmp_path / "other", "init").exit_code == 0
    assert "data in redis://" in command(name_backends(other, state=redis_url), "migrate").stderr


def test_a_new_folder_needs_no_move_and_is_not_tied_to_a_server_that_is_down(root, postgres_url):
    name_backends(root, database=f"postgresql://127.0.0.1:{free_port()}/none")
    assert all("cannot be used" in command(root, name).stderr for name in ("status", "migrate"))
    assert command(name_backends(root), "status").exit_code == 0
    assert command(name_backends(root, database=postgres_url), "status").exit_code == 0
    assert not list(root.rglob("*.db"))


def test_damaged_state_is_mended_before_it_moves(used, postgres_url):
    with project_in(used) as project:
        project.follower.checkpoint()
        before = list(project.store.scan("item/"))
    with closing(sqlite3.connect(used / "projects/default/state.db", isolation_level=None)) as database:
        found = "SELECT slot, bytes FROM state JOIN slots USING (slot) WHERE key = 'item/horror-1'"
        slot, content = database.execute(found).fetchone()
        database.execute("UPDATE slots SET bytes = ? WHERE slot = ?", (content.replace(b"horror", b"terror"), slot))
    assert command(name_backends(used, database=postgres_url), "migrate").exit_code == 0
    with project_in(used) as project:
        assert list(project.store.scan("item/")) == before


def test_a_folder_whose_log_is_lost_is_not_moved(used, postgres_url):
    (used / "projects/default/log.db").unlink()
    name_backends(used, database=postgres_url)
    assert all("log.db is missing" in command(used, name).stderr for name in ("status", "migrate"))


def test_a_log_with_expired_records_keeps_its_positions(used, postgres_url):
    with project_in(used) as project:
        project.log.expire(range(200, 250), [250])
        before = list(scan(project.log))
    assert command(name_backends(used, database=postgres_url), "migrate").exit_code == 0
    with project_in(used) as project:
        assert list(scan(project.log)) == before


def test_the_embedded_index_goes_once_a_server_replaces_it(root):
    with project_in(root) as project:
        add_films(project, viewers=1)
        project.search_index.catch_up()
    assert (index := project.folder / SEARCH_FOLDER).exists()
    with project_in(name_backends(root, search=f"http://127.0.0.1:{free_port()}")) as project, suppress(Unavailable):
        project.purge_search()
    assert not index.exists()


def test_state_moves_on_from_postgresql_to_redis_and_back(used, postgres_url, redis_url):
    before = contents(used)
    assert command(name_backends(used, database=postgres_url), "migrate").exit_code == 0
    assert command(name_backends(used, database=postgres_url, state=redis_url), "migrate").exit_code == 0
    assert contents(used) == before
    assert "--from-state" in command(name_backends(used, database=postgres_url), "migrate").stderr
    assert "no state in" in command(used, "migrate", "--from-state", f"{redis_url}?db=9").stderr
    assert command(used, "migrate", "--from-state", redis_url).exit_code == 0
    assert contents(used) == before


def test_a_repeat_after_the_old_state_was_half_cleared_loses_nothing(root, redis_url, monkeypatch):
    def scrub(store):
        raise Unavailable("Its disk is full.")

    old, new, names = redis_url, redis_url.removesuffix("0") + "1", ("default", "second")
    assert command(name_backends(root, state=old), "projects", "create", "second").exit_code == 0
    for name in names:
        with project_in(root, name=name) as project:
            project.store.put([Write("served/ann", 0, 1, b"kept")])
    with monkeypatch.context() as broken:
        broken.setattr("nextpick.backends.redis.state.RedisStateStore.scrub", scrub)
        assert "move is complete" in command(name_backends(root, state=new), "migrate", "--from-state", old).stderr
    command(root, "migrate", "--from-state", old)
    for name in names:
        with project_in(root, name=name) as project:
            assert project.store.get(["served/ann"]) == [(1, b"kept")]


def test_taking_a_url_away_does_not_show_an_empty_project(machine):
    assert command(root := machine("one"), "status").exit_code == 0
    assert "Put the URL back" in command(name_backends(root), "status").stderr
    assert "not moved back" in command(root, "migrate").stderr


def test_a_folder_in_use_is_not_moved(project, root):
    name_backends(root, database="postgresql://127.0.0.1:1/none")
    assert "Stop it" in command(root, "migrate").stderr
