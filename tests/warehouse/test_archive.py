import itertools
import json
import shutil
import time
from datetime import UTC, datetime

import pytest

from nextpick.control.documents import merge_guest
from nextpick.control.erasure import erase_user, purge
from nextpick.core.errors import Conflict, NewerFormat, Unavailable
from nextpick.core.records import Edit, Event, Purged, Retraction
from nextpick.warehouse import following
from nextpick.warehouse.archive import SMALL_FILES
from nextpick.warehouse.files import LocalFiles
from nextpick.warehouse.following import copy_log, follow_log
from nextpick.warehouse.rounds import round_from_log
from nextpick.warehouse.tables import rows_of, slot_of
from tests.warehouse.archives import (
    DAY,
    THEN,
    configured,
    event,
    history,
    ids,
    local_archive,
    names_in,
    slot_mate,
    stored,
)


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "odd [name]=1" / "archive"


@pytest.fixture
def sync(project, folder):
    def run(now=None):
        with (archive := local_archive(project, folder)).locked():
            copy_log(project, archive, now or time.time())
            archive.compact(now or time.time())

    return run


def test_every_record_is_archived_once_in_the_folder_of_its_day(project, folder, sync, monkeypatch):
    monkeypatch.setattr(following, "BATCH_RECORDS", 170)
    records = history()
    for part in (records[:200], records[150:], []):
        project.log.append(part)
        sync()
    events = {record.id: record for record in records if type(record) is Event}
    assert ids(folder) == sorted(events)
    for row in stored(folder):
        sent = events[row["event_id"]]
        assert Event(*list(row.values())[:11]) == sent
        assert row["date"] == str(datetime.fromtimestamp(min(sent.time, sent.received), UTC).date())
    edits = {row["subject_id"]: (row["action"], json.loads(row["fields"] or "0")) for row in stored(folder, "edits")}
    assert len(stored(folder, "edits")) == 10
    assert (edits["milk"], edits["eggs"]) == (("patch", {"price": None}), ("delete", 0))
    assert edits["李雷"] == ("replace", {"city": "苏州", "size": 0.1 + 0.2, "tags": ["a"]})
    assert [(row["guest_id"], row["user_id"]) for row in stored(folder, "merges")] == [("guest", "007")]


def test_small_files_are_joined_when_there_are_many_or_the_day_has_settled(project, folder, sync):
    def files():
        return len(list(folder.glob("events/*/*")))

    for number in range(SMALL_FILES + 1):
        project.log.append([event(number)])
        sync()
    assert files() == 2
    sync(time.time() + DAY)
    assert files() == 1
    assert ids(folder) == list(map(str, range(SMALL_FILES + 1)))


class Killed(BaseException):
    pass


def test_a_kill_at_any_step_never_shows_a_row_twice_and_the_next_run_finishes(project, folder, sync, monkeypatch):
    for part in range(2):
        project.log.append([event(f"{part}{n}", ["ann", "gone"][n % 2], time=THEN + n // 2 * DAY) for n in range(4)])
        sync()
    shutil.copytree(folder, before := folder.with_name("before"))
    erase_user(project, "gone", THEN)
    project.log.append([event("new"), Edit("item", "milk", {}, THEN)])

    def dying(original, left):
        def call(*arguments):
            if next(left) <= 0:
                raise Killed
            return original(*arguments)

        return call

    for steps in itertools.count():
        shutil.rmtree(folder)
        shutil.copytree(before, folder)
        with monkeypatch.context() as patch:
            left = itertools.count(steps, -1)
            for name in ("move", "delete", "write"):
                patch.setattr(LocalFiles, name, dying(getattr(LocalFiles, name), left))
            try:
                sync(time.time() + DAY)
                break
            except Killed:
                assert len(ids(folder)) == len(set(ids(folder)))
        sync()
        assert ids(folder) == ["00", "02", "10", "12", "new"]
        assert len(stored(folder, "edits")) == 1
        assert names_in(folder, ["ann", "gone"]) == ["ann"]
    assert steps > 15


def test_an_archive_that_lost_its_state_is_not_doubled(project, folder, sync):
    project.log.append(history(events=20))
    sync()
    before = [stored(folder, table) for table in ("events", "edits", "merges")]
    (folder / "_state.json").unlink()
    sync()
    assert [stored(folder, table) for table in ("events", "edits", "merges")] == before


@pytest.mark.parametrize("preset", ["shop", "people"])
@pytest.mark.parametrize("finished", [False, True])
def test_erasure_takes_a_user_and_their_guests_from_every_file(project, folder, sync, preset, finished):
    mate = slot_mate("the-account")
    users = ["the-account", "the-guest", mate]
    project.log.append([Edit("user", user, {"mail": f"{user}@example.com"}, THEN) for user in users])
    if preset == "people":
        project.log.append([Edit("item", "the-account", {"title": "a secret"}, THEN)])
    project.log.append([event(n, users[n % 3], time=THEN + n * DAY / 2) for n in range(9)])
    merge_guest(project, "the-guest", "the-account", THEN)
    sync()
    assert names_in(folder, users) == users
    erase_user(project, "the-account", THEN)
    if finished:
        purge(project)
    sync()
    assert names_in(folder, [*users, "a secret"]) == [mate]
    assert (ids(folder), len(stored(folder, "edits"))) == (["2", "5", "8"], 1)


def test_a_finished_erasure_gives_the_slot_that_the_archive_uses(project):
    project.log.append([event(1, "李雷")])
    erase_user(project, "李雷", THEN)
    purge(project)
    assert project.log.read(0, 10).records[-1] == Purged(THEN, slot_of("李雷"))


def test_erasing_only_a_guest_leaves_the_account(project, folder, sync):
    project.log.append([event(1, "the-guest"), event(2, "the-account")])
    merge_guest(project, "the-guest", "the-account", THEN)
    sync()
    erase_user(project, "the-guest", THEN)
    purge(project)
    sync()
    assert (ids(folder), names_in(folder, ["the-guest"])) == (["2"], [])


def test_one_who_comes_back_keeps_only_what_they_sent_since(project, folder, sync):
    project.log.append([event(1, item="old"), event(2, item="old")])
    sync()
    erase_user(project, "ann", THEN)
    project.log.append([event(1, item="new", time=THEN + 1)])
    purge(project)
    sync()
    assert [(row["event_id"], row["item_id"]) for row in stored(folder)] == [("1", "new")]


def test_an_event_that_is_taken_back_leaves_the_archive_or_never_enters(project, folder, sync):
    project.log.append([event("kept"), event("own"), event("as a guest", "guest")])
    merge_guest(project, "guest", "ann", THEN)
    sync()
    project.log.append([event("brief")])
    project.log.append([Retraction("ann", "milk", [2, 3, project.log.last_position()])])
    sync()
    assert ids(folder) == ["kept"]


def test_a_streamed_row_that_the_log_lacked_at_a_sweep_comes_back_with_the_log(project, folder):
    now = time.time()
    early = event("ahead of the log", slot_mate("ann"), time=now)
    with (archive := local_archive(project, folder)).locked():
        archive.add(rows_of([early], people=False), now, mixed=True)
        erase_user(project, "ann", now)
        follow_log(project, archive, now)
        project.log.append([early, event("left to the stream", "bob", time=now)])
        follow_log(project, archive, now)
    assert ids(folder) == ["ahead of the log"]


def test_of_two_servers_one_does_each_round(project, folder, root):
    project = configured(project, interval="1m")
    one, other = local_archive(project, folder), local_archive(project, folder)
    assert round_from_log(project, one, root, THEN)
    assert not round_from_log(project, other, root, THEN + 59)
    with one.locked():
        assert not round_from_log(project, other, root, THEN + 60)
    assert round_from_log(project, other, root, THEN + 60)


def test_a_writer_that_lost_its_lock_publishes_nothing(project, folder):
    project.log.append([event(1)])
    with pytest.raises(Unavailable, match="lock was lost"):
        copy_log(project, local_archive(project, folder), THEN)
    assert ids(folder) == []


@pytest.mark.parametrize(
    ("state", "error", "cure"),
    [({"format": 2}, NewerFormat, "Upgrade"), ({"format": 1, "followed": 9}, Conflict, "another project")],
)
def test_an_archive_that_is_not_this_logs_is_left_alone(project, folder, sync, state, error, cure):
    folder.mkdir(parents=True)
    (folder / "_state.json").write_text(json.dumps(state))
    project.log.append([event(1)])
    with pytest.raises(error, match=cure):
        sync()
    assert ids(folder) == []
