import json
import os
import random
import shutil
import sqlite3
import stat
import subprocess
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import count
from pathlib import Path
from threading import Event as Flag

import pytest
from typer.testing import CliRunner

from nextpick.cli.backups import restoring, taking
from nextpick.cli.backups.packing import CONTENTS_FILE, contents_of
from nextpick.cli.init import create_project
from nextpick.cli.main import app
from nextpick.cli.wiring import control_in, project_in
from nextpick.connectors.inputs.bookmark import Bookmark
from nextpick.control.apps import Apps, Terms
from nextpick.control.erasure import erase_user, purge
from nextpick.control.keys import Keys
from nextpick.control.lists import StoredList, StoredLists
from nextpick.core.records import Edit, Event, Merge
from nextpick.core.requests import Request
from nextpick.state.sessions import SESSIONS, session_key
from nextpick.storage.flushing import FLUSHED
from nextpick.storage.log import scan
from tests.cli.servers import eventually

NOW = 1_700_000_000.0


def run(root, *arguments):
    return CliRunner().invoke(app, ["--dir", str(root), *map(str, arguments)])


def done(root, *arguments):
    result = run(root, *arguments)
    assert result.exit_code == 0, result.output
    return result


def refused(root, *arguments):
    result = run(root, *arguments)
    assert result.exit_code == 1
    assert "fault in nextpick" not in result.stderr
    return result.stderr


def views(*users, item="tea"):
    return [Event(os.urandom(8).hex(), "view", user, item, NOW, NOW) for user in users]


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def users_in(root):
    with project_in(root) as project:
        return {record.user for batch in scan(project.log) for record in batch.records if isinstance(record, Event)}


@pytest.fixture
def backup(root, tmp_path):
    with project_in(root) as project:
        project.log.append(views("ann", "bob"))
    done(root, "backup", tmp_path / "backup.zip")
    return tmp_path / "backup.zip"


def rewritten(backup, members=None, **contents):
    """A copy with other members, which its list of files agrees with."""
    with zipfile.ZipFile(backup) as archive:
        kept = {name: archive.read(name) for name in archive.namelist()} | (members or {})
    listed = json.loads(kept.pop(CONTENTS_FILE)) | {"files": {name: len(data) for name, data in kept.items()}}
    with zipfile.ZipFile(changed := backup.with_name("changed.zip"), "w") as archive:
        for name, data in (kept | {CONTENTS_FILE: json.dumps(listed | contents)}).items():
            archive.writestr(name, data)
    return changed


def test_a_backup_under_writes_has_all_that_was_acknowledged_and_no_state_ahead_of_its_log(root, project, tmp_path):
    acknowledged, stopping = [], Flag()

    def write():
        for number in count():
            project.log.append(views(user := f"user-{number}"))
            acknowledged.append(user)
            project.follower.checkpoint()
            if stopping.wait(0.01):
                return

    expected = {}
    with ThreadPoolExecutor() as pool:
        writing = pool.submit(write)
        try:
            for name in "abc":
                wanted = len(acknowledged) + 2
                eventually(lambda: len(acknowledged) >= wanted or writing.done())  # noqa: B023
                expected[name] = set(acknowledged)
                taking.back_up(root, tmp_path / f"{name}.zip", lambda *_: time.sleep(0.03))
        finally:
            stopping.set()
        writing.result()
    for name, users in expected.items():
        done(restored := tmp_path / name, "restore", tmp_path / f"{name}.zip")
        assert users <= users_in(restored)
        with project_in(restored) as copy:
            (checkpoint,) = copy.folder.glob("checkpoints/*/[0-9]*")
            assert int(checkpoint.name) <= copy.store.get([FLUSHED])[0].version <= copy.log.last_position()
            assert max(stored.version for _, stored in copy.store.scan("profile/")) <= copy.log.last_position()


def test_an_erasure_during_a_backup_is_not_left_half_done_in_it(root, project, tmp_path, monkeypatch):
    project.log.append(views("private-ann", "bob"))
    project.follower.checkpoint()
    pinned, purges = taking._pinned, []

    def erase_before_the_log_is_taken(path):
        if path.name == "log.db":
            erase_user(project, "private-ann", NOW)
            purges.append(pool.submit(purge, project))
            time.sleep(0.5)
        return pinned(path)

    monkeypatch.setattr(taking, "_pinned", erase_before_the_log_is_taken)
    with ThreadPoolExecutor() as pool:
        done(root, "backup", tmp_path / "backup.zip")
    assert purges[0].result() == 1
    done(tmp_path / "new", "restore", tmp_path / "backup.zip")
    assert [path for path, data in files(tmp_path / "new").items() if b"private-ann" in data] == []


def test_an_input_goes_on_from_its_bookmark(root, tmp_path):
    (root / "nextpick.toml").write_text('[inputs.file.clicks]\npath = "/var/log/clicks.jsonl"\n')
    with project_in(root) as project:
        Bookmark(project, "clicks").advance(None, "line 7", "", stored=7)
    done(root, "backup", tmp_path / "backup.zip")
    done(tmp_path / "new", "restore", tmp_path / "backup.zip")
    with project_in(tmp_path / "new") as project:
        assert Bookmark(project, "clicks").standing().place == "line 7"


def test_the_file_and_what_is_restored_are_private(backup, tmp_path):
    result = done(tmp_path / "new", "restore", backup)
    assert stat.S_IMODE(backup.stat().st_mode) == 0o600
    secrets = [tmp_path / "new" / name for name in ("", "control.db", "nextpick.toml", "projects/default/log.db")]
    assert [path for path in secrets if path.stat().st_mode & 0o077] == []
    assert "are back. Erase them again" in result.stderr


def test_a_failed_backup_leaves_the_last_one_and_no_draft(root, backup, tmp_path):
    with project_in(root) as project:
        project.log.append(views(*map(str, range(500))))
    (killed := tmp_path / ".nextpick-draft-killed").mkdir()
    (killed / "packed").touch()
    with (root / "projects/default/log.db").open("r+b") as log:
        log.seek(-3 * 4096, os.SEEK_END)
        log.write(b"\xff" * 4096)
    before = backup.read_bytes()
    assert "log.db" in refused(root, "backup", backup)
    assert backup.read_bytes() == before
    assert {path.name for path in tmp_path.iterdir()} == {"data", "backup.zip"}


def test_a_backup_replaces_only_another_backup(root, backup, tmp_path):
    first = contents_of(backup).created
    done(root, "backup", backup)
    assert contents_of(backup).created > first
    assert "is not a backup" in refused(root, "backup", root / "nextpick.toml")
    assert "is a folder" in refused(root, "backup", tmp_path)
    assert "There is no folder" in refused(root, "backup", tmp_path / "missing" / "b.zip")


def test_a_restore_replaces_a_project_only_when_asked_and_keeps_its_files(root, backup):
    with project_in(root) as project:
        project.log.append(views("later"))
        assert "is using" in refused(root, "restore", backup, "--replace")
    (root / "notes.txt").write_text("mine")
    before = files(root)
    assert "--replace" in refused(root, "restore", backup)
    assert "every project" in refused(root, "restore", backup, "--replace", "--project", "default")
    assert files(root) == before

    done(root, "restore", backup, "--replace")
    (former,) = root.glob("before-restore-*")
    assert (users_in(root), users_in(former)) == ({"ann", "bob"}, {"ann", "bob", "later"})
    assert (root / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("preset", ["shop", "people"])
def test_users_erased_since_the_backup_stay_erased(root, tmp_path):
    slot = session_key("private-ann") % SESSIONS
    sharer = next(name for n in count() if session_key(name := f"sharer-{n}") % SESSIONS == slot)
    erased = ["private-ann", "private-back", "private-described", "private-listed"]
    with project_in(root) as project:
        project.log.append(
            [*views("private-ann", "private-guest", "private-back", sharer), Edit("user", erased[2], {}, NOW)]
        )
        project.log.merge(Merge("private-guest", "private-ann", NOW))
        StoredLists(project.store).put([StoredList("private-listed", "for-you", ["tea"], "upload", "2023-01-01")])
        done(root, "backup", tmp_path / "backup.zip")
        for user in erased:
            erase_user(project, user, NOW)
        purge(project)
        project.log.append(views("private-back"))
    for _ in range(2):
        assert "erased again: 5" in done(root, "restore", tmp_path / "backup.zip", "--replace").stderr
        shutil.rmtree(next(root.glob("before-restore-*")))
        assert users_in(root) == {sharer}
    with project_in(root) as project:
        # A person's id stays, as that of a deleted item.
        assert [key for key, _ in project.store.scan("") if "private" in key and not key.startswith("item/")] == []
        assert project.follower.document("user", "private-described") is None


@pytest.mark.parametrize("moves", range(6))
def test_a_restore_that_is_cut_short_is_no_project_and_the_next_still_withdraws(root, tmp_path, monkeypatch, moves):
    with project_in(root) as project:
        project.log.append(views("ann", "bob"))
        leaked = Keys(project.control).create("default", "server", "", NOW)
        done(root, "backup", backup := tmp_path / "backup.zip")
        project.log.append(views("later"))
        erase_user(project, "ann", NOW)
        purge(project)
    done(root, "keys", "revoke", leaked)
    rename, made = Path.rename, count()

    def move_until_stopped(path, target):
        if root in (path.parent, Path(target).parent) and "-turn" not in path.name and next(made) == moves:
            raise KeyboardInterrupt
        return rename(path, target)

    with monkeypatch.context() as stopping, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        stopping.setattr(Path, "rename", move_until_stopped)
        restoring.restore(backup, root, lambda *_: None, replace=True)
    assert (root / "nextpick.toml").exists() == (moves == 0)

    notes = done(root, "restore", backup, "--replace").stderr
    assert users_in(root) == {"bob"}
    with control_in(root) as database:
        assert not Keys(database).check(leaked)
    assert all(former.name in notes for former in root.glob("before-restore-*"))
    (settings,) = root.glob("before-restore-*/nextpick.toml")
    assert users_in(settings.parent) == {"bob", "later"}


@pytest.mark.parametrize("former", ["damaged", "unrelated"])
def test_a_restore_says_when_it_cannot_tell_who_was_erased(backup, tmp_path, former):
    create_project(other := tmp_path / "other", "shop")
    with project_in(other) as project:
        project.log.append(views("ann", "cat", "dan"))
        erase_user(project, "ann", NOW)
    if former == "damaged":
        for name in ("projects/default/log.db", "control.db", "nextpick.toml"):
            (other / name).write_bytes(b"rubbish" * 1000)
    assert "are back" in done(other, "restore", backup, "--replace").stderr
    assert users_in(other) == {"ann", "bob"}


def test_credentials_withdrawn_since_the_backup_stay_withdrawn(root, tmp_path):
    with control_in(root) as database:
        leaked, sound = (Keys(database).create("default", "server", "", NOW) for _ in range(2))
        apps = Apps(database)
        revoked, rotated = (apps.create("default", Terms(name=name), NOW).key for name in "ab")
        done(root, "backup", tmp_path / "backup.zip")
        done(root, "keys", "revoke", leaked)
        apps.revoke("default", revoked)
        apps.rotate("default", rotated, NOW)
        expected = [apps.with_secrets(key, NOW) for key in (revoked, rotated)]
    done(root, "restore", tmp_path / "backup.zip", "--replace")
    with control_in(root) as database:
        assert [bool(Keys(database).check(key)) for key in (leaked, sound)] == [False, True]
        assert [Apps(database).with_secrets(key, NOW) for key in (revoked, rotated)] == expected


@pytest.mark.parametrize("path", ["../outside", "projects/default/../../../outside", "{}/outside", "notes.txt"])
def test_a_file_with_a_path_that_no_backup_has_is_refused(backup, tmp_path, path):
    changed = rewritten(backup, {path.format(tmp_path): b"x"})
    assert "which no backup has" in refused(tmp_path / "new", "restore", changed)
    assert {each.name for each in tmp_path.iterdir()} == {"data", "backup.zip", "changed.zip"}


def test_a_backup_from_a_newer_release_changes_nothing(root, backup, tmp_path):
    shutil.copy(root / "projects/default/log.db", newer := tmp_path / "log.db")
    with closing(sqlite3.connect(newer)) as connection:
        connection.execute("PRAGMA user_version = 99")
    for changes in ({"format": 2}, {"members": {"projects/default/log.db": newer.read_bytes()}}):
        assert "Upgrade nextpick" in refused(root, "restore", rewritten(backup, **changes), "--replace")
    assert list(root.glob("before-restore-*")) == list(root.glob(".nextpick-*")) == []


def test_a_damaged_file_is_refused_or_restores_exactly(backup, tmp_path):
    whole, chance, refusals = backup.read_bytes(), random.Random(0), 0
    places = chance.sample(range(len(whole)), 8) + chance.sample(range(len(whole) - 400, len(whole)), 22)
    flipped = [whole[:at] + bytes([whole[at] ^ 1 << chance.randrange(8)]) + whole[at + 1 :] for at in places]
    for number, data in enumerate([b"", whole[: len(whole) // 2], whole[:-1], *flipped]):
        backup.write_bytes(data)
        if (result := run(folder := tmp_path / str(number), "restore", backup)).exit_code:
            assert "Use another copy" in result.stderr or "which no backup has" in result.stderr, result.stderr
            assert files(folder) == {}
            refusals += 1
        else:
            assert users_in(folder) == {"ann", "bob"}
    assert refusals > 10


def test_a_folder_on_other_servers_gets_the_steps_to_take(root, backup, tmp_path):
    urls = '[backends]\ndatabase = "postgresql://me:secret@127.0.0.1:1/db"\nstate = "redis://127.0.0.1:1"\n'
    (root / "nextpick.toml").write_text(urls)
    message = refused(root, "backup", tmp_path / "remote.zip")
    assert message.index("redis-cli --rdb") < message.index("pg_dump")
    assert "secret" not in message
    assert "Restore to an empty folder" in refused(root, "restore", backup, "--replace")


def test_the_steps_for_postgres_bring_a_project_back(backup, tmp_path, postgres_url):
    import psycopg

    def settings(folder, url):
        folder.mkdir(exist_ok=True)
        (folder / "nextpick.toml").write_text(f'[backends]\ndatabase = "{url}"\n')
        return folder

    done(tmp_path / "fleet", "restore", backup)
    done(fleet := settings(tmp_path / "fleet", postgres_url), "migrate")
    key = done(fleet, "keys", "create", "--role", "server").stdout.strip()
    with project_in(fleet) as project:
        project.log.append(views("cat", item="rice"))
        project.follower.checkpoint()
    subprocess.run(["pg_dump", "--format=custom", f"--file={tmp_path / 'dump'}", postgres_url], check=True)
    name = f"{postgres_url.rpartition('/')[2]}_restored"
    with psycopg.connect(postgres_url, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
        try:
            subprocess.run(
                ["pg_restore", "--no-owner", f"--dbname={postgres_url}_restored", tmp_path / "dump"], check=True
            )
            with project_in(settings(tmp_path / "new", f"{postgres_url}_restored")) as project:
                assert {item.id for item in project.recommend(Request(), NOW).items} == {"tea", "rice"}
                assert (project.log.census().events, len(list(project.store.scan("profile/")))) == (3, 3)
                assert Keys(project.control).check(key)
        finally:
            connection.execute(f"DROP DATABASE {name} WITH (FORCE)")
