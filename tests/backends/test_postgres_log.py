"""What PostgreSQL's log does beyond the contract."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from nextpick.backends.sql.log import SqliteLog
from nextpick.core.errors import Conflict, NewerFormat, Unavailable
from nextpick.core.records import Deletion, Edit, Event, Mention, Merge, Purged, Retraction, Unmerge
from nextpick.storage.log import Census, EventQuery, scan

NAMES = ["ann", "Ann", "a\0", "a\1\1", "a\1\2", "50%_\\", "安"]
names = st.sampled_from(NAMES)
times = st.sampled_from([0.5, 61.0, 1.7e9])
ids = st.builds("{}{}".format, names, st.integers(0, 3))
events = st.builds(Event, ids, names, names, names, times, times, text=st.none() | names)
edits = st.builds(Edit, st.sampled_from(["user", "item"]), names, st.fixed_dictionaries({"city": names}), times)
changes = st.one_of(
    st.tuples(st.just("append"), st.lists(events | edits, max_size=5)),
    st.tuples(st.just("merge"), st.builds(Merge, names, names, times).filter(lambda merge: merge.guest != merge.user)),
    st.tuples(st.just("erase"), st.tuples(names, st.booleans())),
)


def view(id, user="ann", item="apple"):
    return Event(str(id), "view", user, item, 1.0, 2.0)


@pytest.fixture
def open_log(postgres_url):
    from nextpick.backends.postgres.log import PostgresLog

    with ExitStack() as stack:
        yield lambda project="shop": stack.enter_context(closing(PostgresLog(postgres_url, project)))


def seen_through(log):
    """Everything that a log tells. Positions may have other gaps in another log, so they are left out."""
    end = log.last_position() + 1
    return {
        "records": [record.user if isinstance(record, Unmerge) else record for record in log.read(0, 999).records],
        "census": log.census(),
        "erasures": log.erasures().records,
        "minutes": sorted(log.events_by_minute(0, end)),
        "of": [[r for r in log.records_of(name).records if not isinstance(r, Unmerge)] for name in NAMES],
        "with": [log.events_with(name).records for name in NAMES],
        "concerning": [len(log.concerning(0, [name], [name]).records) for name in NAMES],
        "browsed": [
            [event for _, event in log.events_before(end, 3, EventQuery(**{column: name})).events]
            for column in EventQuery._fields
            for name in NAMES
        ],
        "users": [log.users_before(end, 3, text).users for text in ("", "AN", "%_", "安")],
    }


@settings(suppress_health_check=list(HealthCheck), max_examples=15, deadline=None, derandomize=True)
@given(st.lists(changes, min_size=5, max_size=12))
def test_it_behaves_as_the_embedded_log_does(open_log, tmp_path_factory, history):
    def outcomes(log):
        for verb, what in history:
            yield log.erase(what[0], 9.0, also_item=what[1]) if verb == "erase" else getattr(log, verb)(what)
        yield seen_through(log)

    (log := open_log()).destroy()
    with closing(SqliteLog(tmp_path_factory.mktemp("log") / "log.db")) as embedded:
        assert list(outcomes(log)) == list(outcomes(embedded))


def test_browsing_leaves_out_what_was_taken_back_and_goes_on_where_it_stopped(open_log):
    (log := open_log()).append([view(number) for number in range(1, 6)] + [Retraction("ann", "apple", [4])])
    page = log.events_before(99, 3, EventQuery(user="ann"))
    assert page.events == [(5, view(5)), (3, view(3))]
    assert log.events_before(page.older, 3, EventQuery()) == ([(2, view(2)), (1, view(1))], None)


def test_a_reader_misses_nothing_while_several_machines_write(open_log):
    def write(number):
        log = open_log()
        for turn in range(40):
            log.append([view(f"{number}-{turn}-{row}") for row in range(1 + 30 * (number % 2))])

    reader, tailed = open_log(), {0: None}
    with ThreadPoolExecutor(4) as pool:
        writers, finished = [pool.submit(write, number) for number in range(4)], False
        while not finished:
            finished = all(writer.done() for writer in writers)
            batch = reader.read(max(tailed), 10_000)
            tailed.update(zip(batch.positions, batch.records, strict=True))
    assert [writer.exception() for writer in writers] == [None] * 4
    assert len(tailed) - 1 == 80 * 32 == reader.census().events


def test_a_long_append_is_all_or_nothing(open_log):
    many = [view(number % 11_000) for number in range(12_000)]
    too_long = "".join(map(chr, range(0x4E00, 0x6000)))
    with pytest.raises(Unavailable):
        (log := open_log()).append([*many, view(too_long)])
    assert log.last_position() == 0
    assert log.append(many) == 11_000


def test_restoring_keeps_positions_mentions_and_erasures(open_log, tmp_path):
    with closing(SqliteLog(tmp_path / "log.db")) as old:
        old.append([view(1), Edit("user", "ann", {}, 3.0), view(2, "bob"), view(3, "cy\0"), view(4, "guest")])
        old.merge(Merge("guest", "cy\0", 4.0))
        old.erase("ann", 8.0, also_item=False)
        old.finish_erasures({old.last_position(): Purged(8.0, 7)})
        old.erase("bob", 9.0, also_item=False)
        new = open_log()
        for batch in scan(old, batch_size=3):
            new.restore(batch)
        assert new.read(0, 99) == old.read(0, 99)
        assert (new.erasures(), new.last_erasure(8.0)) == (old.erasures(), old.last_erasure(8.0))
        assert new.records_of("cy\0") == old.records_of("cy\0")
        assert new.append([view(3), view(5)]) == 1
        assert new.read(old.last_position(), 9).records == [view(5)]
        with pytest.raises(Conflict, match="already has records"):
            new.restore(old.read(0, 1))


def test_a_marked_append_happens_only_at_the_expected_mark(open_log):
    log = open_log()
    assert (log.mark(), log.append_marked([view(1)], b"", lambda new: b"1")) == (None, None)
    assert log.append_marked([view(1), view(1), view(2)], None, lambda new: b"\0one") == [True, False, True]
    assert log.append_marked([view(3)], None, lambda new: b"two") is None
    assert log.append_marked([], b"\0one", lambda new: b"two") == []
    assert log.append_marked([view(2), view(4)], b"two", bytes) == [False, True]
    assert (open_log().mark(), log.census().events) == (b"\0\1", 3)


def test_a_marked_append_merges_and_erases_in_order(open_log):
    from nextpick.backends.postgres.log import Erasure

    merges = [Merge("guest", "ann", 3.0), Merge("guest", "bob", 3.0)]
    sent = [view(1, "guest"), Edit("item", "ann", {}, 2.0), *merges, Erasure("ann", 9.0, True), view(2)]
    log = open_log()
    assert log.append_marked(sent, None, lambda new: b"1") == [True, True, True, False, True, True]
    deletions = [Deletion("user", name, 9.0) for name in ("ann", "guest")]
    assert log.read(0, 99).records == [Mention("apple", "view"), Mention("ann"), *deletions, view(2)]


def test_projects_are_kept_apart_and_destroyed_alone(open_log):
    logs = [open_log(name) for name in ("a-b", "a_b", "x" * 60 + "1", "x" * 60 + "2", '"; %s')]
    assert [log.append([view(1)]) for log in logs] == [1] * 5
    logs[0].destroy()
    assert [log.census() for log in logs] == [Census(0, 0)] + [Census(1, 1)] * 4


def test_a_newer_format_is_refused(open_log, postgres_url):
    import psycopg

    open_log().append([view(1)])
    with psycopg.connect(postgres_url) as connection:
        connection.execute("UPDATE nextpick_log_shop.format SET version = version + 1")
    with pytest.raises(NewerFormat, match="Upgrade nextpick"):
        open_log().read(0, 1)
