"""What every ControlDatabase does, and that each subject works on it."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest
from sqlalchemy.exc import IntegrityError

from nextpick.backends.sql.control import SqliteControl
from nextpick.control import job_traces
from nextpick.control.activity import Activity, Count
from nextpick.control.apps import Apps, Terms
from nextpick.control.database import forget_project, migrate
from nextpick.control.feeds import Feeds, Seen, Source
from nextpick.control.job_kinds import Import, Replay, Train
from nextpick.control.jobs import LEFT_TO_OTHERS, Jobs, Stage
from nextpick.control.keys import Keys
from nextpick.control.sign_in import SignIn
from nextpick.core.errors import Conflict, NewerFormat, NotFound
from nextpick.storage.locks import holding

ODD = sorted(["a", "B", "a\0", "a\0b", "a\1", "a\1\1", "a\2", "é", "安", "😀", "50%_\\", "007"])
NOW = 4_000_000_000.25


@pytest.fixture
def closer():
    with ExitStack() as stack:
        yield lambda opened: stack.enter_context(closing(opened))


@pytest.fixture
def open_postgres(postgres_url, tmp_path_factory, closer):
    """Each call is another machine."""
    from nextpick.backends.postgres.control import PostgresControl

    return lambda: closer(PostgresControl(postgres_url, tmp_path_factory.mktemp("machine") / "run"))


@pytest.fixture(params=["sqlite", "postgres"])
def open_control(request, tmp_path, closer):
    if request.param == "postgres":
        return request.getfixturevalue("open_postgres")
    return lambda: closer(SqliteControl(tmp_path / "control.db"))


def test_a_change_holds_everywhere_once_its_call_returns(open_control):
    here, there = Keys(open_control()), Keys(open_control())
    for name in ODD:
        secret = here.create("shop", "public", name, NOW, ["https://shop.example"])
        assert there.check(secret).name == name
        here.revoke("shop", secret, NOW)
        assert there.check(secret) is None


def test_reading_and_an_undone_change_leave_the_revision_alone(open_control):
    def change_and_fail():
        with database.transaction(writing=True) as connection:
            connection.exec_driver_sql("DELETE FROM keys")
            connection.exec_driver_sql("INSERT INTO formats VALUES ('keys', 1)")

    keys = Keys(database := open_control())
    keys.create("shop", "admin", "", NOW)
    before = database.revision()
    with pytest.raises(IntegrityError):
        change_and_fail()
    assert len(Keys(database).list("shop")) == 1
    time.sleep(0.02)
    assert database.revision() == before


def test_writers_on_several_machines_take_turns_from_the_first_moment(open_control):
    def create(database):
        try:
            return Apps(database).create("shop", Terms(name="one\0"), NOW)
        except Conflict:
            return None

    with ThreadPoolExecutor(4) as pool:
        (made,) = filter(None, pool.map(create, [open_control() for _ in range(4)]))
    apps = Apps(open_control())
    apps.rotate("shop", "one\0", NOW, grace=10)
    assert [secret.until for secret in apps.with_secrets(made.key, NOW)[1]] == [None, NOW + 10]


def test_any_text_is_kept_and_sorted_by_code_point(open_control):
    feeds = Feeds(open_control(), "news")
    feeds.add(lambda known: [Source(name=name, url=name, added=NOW, next_poll=None) for name in reversed(ODD)])
    feeds.remember("a\0", {id: Seen(id, "taken") for id in ODD})
    feeds.plan_round(NOW)
    assert [source.name for source in feeds.sources()] == ODD
    assert feeds.seen("a\0", [*ODD, "other"]) == {id: Seen(id, "taken") for id in ODD}
    assert (feeds.counts(), feeds.next_round()) == ({"a\0": {"taken": len(ODD)}}, NOW)


def test_activity_is_summed_past_32_bits_and_a_stretch_counts_once(open_control):
    activity, start = Activity(open_control(), "shop"), int(NOW // 86_400 * 86_400)
    for _ in range(2):
        activity.add([Count("events:a\0", start + 61, 2**40), Count("events:a\0", start + 121, 1)], NOW, (0, 2**33))
    assert activity.series(start, 120, 3) == {"events:a\0": [2**40, 1, 0]}
    assert (activity.position(), activity.first_day("events:"), activity.first_day("no")) == (2**33, start, None)


def test_a_link_signs_in_once_on_any_machine(open_control):
    here, there = SignIn(open_control()), SignIn(open_control())
    secret = here.link("http://localhost", NOW).partition("#")[2]
    session = there.follow(secret, NOW).session
    assert here.follow(secret, NOW) is None
    assert (here.is_session(session, NOW), here.is_session("\0", NOW), here.name) == (True, False, there.name)


def test_a_job_keeps_any_text_and_is_watched_from_anywhere(open_control):
    here, there = Jobs(open_control()), Jobs(open_control())
    job = here.start("shop", work := Replay(draft={"a\0": [1e300, 2**62, "\1"]}), NOW)
    _, lock = here.claim("learning", NOW)
    here.report(job, Stage("Reading \0", 1, None))
    assert there.claim("learning", NOW) is None
    assert there.find("shop", job.id).progress == Stage("Reading \0", 1, None)
    here.finish(job, "failed", NOW, {"row": "\0"}, "bad \0")
    lock.release()
    assert [(job.work, job.result, job.error) for job in there.list("shop")] == [(work, {"row": "\0"}, "bad \0")]
    with pytest.raises(NotFound):
        there.find("shop", "\0")


def test_forgetting_a_project_spares_the_others(open_control):
    keys = Keys(database := open_control())
    gone, kept = (keys.create(project, "admin", "", NOW) for project in ("shop", "films"))
    forget_project(database, "shop")
    assert (keys.check(gone), keys.check(kept).project) == (None, "films")


def test_a_subject_in_a_newer_format_is_refused(open_control):
    migrate(open_control(), "keys", [lambda connection: None] * 9)
    with pytest.raises(NewerFormat):
        Keys(open_control())


def test_a_lock_has_one_holder_and_passes_to_one_who_waits(open_control):
    first, second = open_control().lock("crawler/shop"), open_control().lock("crawler/shop")
    assert first.acquire(0)
    assert (second.acquire(0), second.acquire(0.02), first.is_held(), second.is_held()) == (False, False, True, False)
    with holding(open_control().lock("crawler/films"), 0) as is_held:
        assert is_held
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(second.acquire)
        first.release()
        assert waiting.result()
    assert (first.is_held(), second.is_held()) == (False, True)
    second.release()


def test_in_a_fleet_a_job_waits_for_the_server_that_it_suits_but_not_for_ever(open_postgres):
    holder, other = Jobs(open_postgres()), Jobs(open_postgres())
    first, second = (other.start("shop", Import(what="items", upload=f"u-{n}"), n) for n in range(2))
    assert other.claim("files", 2, lambda job: False) is None
    claimed, lock = holder.claim("files", 3)
    assert claimed.id == first.id
    assert other.claim("files", 1000, lambda job: False) is None
    holder.finish(first, "done", 1001)
    lock.release()
    assert other.claim("files", 1002, lambda job: False) is None
    claimed, lock = other.claim("files", 1000 + LEFT_TO_OTHERS, lambda job: False)
    lock.release()
    assert claimed.id == second.id


def test_in_a_fleet_a_job_is_failed_only_once_its_lock_has_stayed_free(open_postgres, monkeypatch):
    def state_after_a_look(grace):
        monkeypatch.setattr(job_traces, "GRACE", grace)
        other.claim("learning", 3)
        return other.find("shop", job.id).state

    monkeypatch.setattr(job_traces, "SHARED_INTERVAL", 0)
    runner, other = Jobs(open_postgres()), Jobs(open_postgres())
    job = runner.start("shop", Train(), 1)
    _, lock = runner.claim("learning", 2)
    assert state_after_a_look(0) == "running"
    lock.release()
    assert (state_after_a_look(600), state_after_a_look(0)) == ("running", "failed")


def test_copying_brings_every_subject_and_can_be_repeated(open_postgres, tmp_path, closer):
    from nextpick.backends.postgres.copying import copy_control

    def contents(database):
        feeds, apps = Feeds(database, "shop"), Apps(database)
        return [
            *(Keys(database).check(secret), apps.with_secrets(app.key, NOW), Jobs(database).list("shop")),
            *(feeds.seen("\0", ODD), Activity(database, "shop").position(), SignIn(database).name),
        ]

    source, target = closer(SqliteControl(tmp_path / "control.db")), open_postgres()
    secret = Keys(source).create("shop", "public", "a\0", NOW, ["https://shop.example"])
    app = Apps(source).create("shop", Terms(name="安"), NOW)
    Jobs(source).cancel("shop", Jobs(source).start("shop", Replay(draft={"\0": 0.1}), NOW).id, NOW)
    Feeds(source, "shop").remember("\0", {id: Seen("", "taken") for id in ODD})
    Activity(source, "shop").add([], NOW, (0, 2**40))
    expected = contents(source)
    assert contents(target) != expected
    for _ in range(2):
        counts = copy_control(source, target)
        assert (counts["keys"], counts["feed_posts"], counts["console_passes"]) == (1, len(ODD), 0)
        assert contents(target) == expected
    Activity(target, "shop").add([], NOW, (2**40, 2**41))
    assert Activity(target, "shop").position() == 2**41
    assert Keys(target).check(Keys(target).create("shop", "admin", "", NOW)).created == NOW
