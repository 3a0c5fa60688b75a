"""The short cuts of the SQLite log never give what the table would not."""

import sqlite3
import subprocess
import sys
from contextlib import closing
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

from hypothesis import given, settings
from hypothesis import strategies as st

from nextpick.backends.sql import recent_reads
from nextpick.backends.sql.log import SqliteLog
from nextpick.backends.sql.state import SqliteStateStore
from nextpick.core.records import Edit, Event
from nextpick.storage.state import Stored, Write

OTHER_PROGRAM = "import sqlite3, sys; sqlite3.connect(sys.argv[1], timeout=0).executescript(sys.argv[2])"


def view(id, user="ann", **rest):
    return Event(str(id), "view", user, "apple", 1.0, 2.0, **rest)


def elsewhere(path, script):
    return subprocess.run([sys.executable, "-c", OTHER_PROGRAM, path, script], capture_output=True, text=True)


def test_a_poll_makes_no_query_until_any_program_commits(tmp_path, monkeypatch):
    with closing(SqliteLog(tmp_path / "log.db")) as log:
        log.append([view(1)])
        for position, then in enumerate(["", "PRAGMA wal_checkpoint(TRUNCATE)", "PRAGMA wal_checkpoint(TRUNCATE)"], 1):
            assert log.last_position() == position
            with monkeypatch.context() as patch:
                patch.setattr(log._database, "read", None)
                assert (log.last_position(), log.read(position, 10).records) == (position, [])
            elsewhere(tmp_path / "log.db", f"INSERT INTO log (kind, item) VALUES ('mention', 'a'); {then}")
        assert log.last_position() == 4


def test_a_value_is_read_again_only_after_any_program_commits(tmp_path, monkeypatch):
    with closing(SqliteStateStore(tmp_path / "state.db")) as store:
        store.put([Write("ann", 0, 1, b"old")])
        assert store.get(["ann"]) == [Stored(1, b"old")]
        with monkeypatch.context() as patch:
            patch.setattr(store._database, "read", None)
            assert store.get(["ann"]) == [Stored(1, b"old")]
        elsewhere(tmp_path / "state.db", "UPDATE slots SET bytes = CAST('new' AS BLOB)")
        assert store.get(["ann"]) == [Stored(1, b"new")]
        elsewhere(tmp_path / "state.db", "DELETE FROM state; PRAGMA wal_checkpoint(TRUNCATE)")
        assert store.get(["ann"]) == [None]


def test_opening_the_file_again_keeps_what_was_read(tmp_path, monkeypatch):
    with closing(SqliteStateStore(path := tmp_path / "state.db")) as store:
        store.put([Write("ann", 0, 1, b"old")])
        store._database.purge()
        assert store.get(["ann"]) == [Stored(1, b"old")]
        SqliteStateStore(path).close()
        monkeypatch.setattr(store._database, "read", None)
        assert store.get(["ann"]) == [Stored(1, b"old")]


def test_recent_reads_keep_to_their_size_and_to_no_value_from_before_a_commit(monkeypatch):
    monkeypatch.setattr(recent_reads, "MOST_BYTES", 25_000)
    marks, asked = [b"first"], []

    def read(key):
        asked.append(key)
        marks.extend([b"second"] * (key == "overtaken"))
        return Stored(1, bytes(10_000))

    recent = recent_reads.RecentReads(SimpleNamespace(read=lambda: marks[-1]), read)
    for key in ("a", "b", "a", "c", "b", "a", "overtaken", "overtaken", "overtaken"):
        recent.get(key)
    assert asked == ["a", "b", "c", "a", "overtaken", "overtaken"]


def test_closing_one_log_keeps_the_locks_of_another(tmp_path):
    with closing(SqliteLog(tmp_path / "log.db")) as log:
        second = SqliteLog(tmp_path / "log.db")
        with log._database.transaction():
            second.close()
            del second
            SqliteLog(tmp_path / "other.db").close()
            assert "locked" in elsewhere(tmp_path / "log.db", "BEGIN IMMEDIATE").stderr


def test_a_log_that_was_restored_without_wal_mode_is_still_followed(tmp_path):
    SqliteLog(tmp_path / "log.db").close()
    with closing(sqlite3.connect(tmp_path / "log.db")) as connection:
        connection.execute("PRAGMA journal_mode = DELETE")
    with closing(SqliteLog(tmp_path / "log.db")) as log, closing(SqliteLog(tmp_path / "log.db")) as other:
        assert log.last_position() == 0
        other.append([view(1)])
        assert log.read(0, 10).records == [view(1)]


def test_a_long_list_with_sparse_fields_is_stored_whole(tmp_path):
    events = [
        view(n, f"u{n % 7}", value=1.5 if n == 2600 else None, basket="b" if n % 2 else None) for n in range(2627)
    ]
    with closing(SqliteLog(tmp_path / "log.db")) as log, closing(SqliteLog(tmp_path / "log.db")) as other:
        assert log.append([*events, view(5)]) == len(events)
        assert other.read(0, 10_000).records == events
        assert other.records_of("u3").records == events[3::7]


@settings(max_examples=40)
@given(
    st.lists(
        st.tuples(
            st.sampled_from(["events", "events", "repeat", "edit", "erase", "read", "reread"]),
            st.booleans(),
            st.integers(1, 5),
        ),
        max_size=14,
    )
)
def test_a_process_reads_what_it_appended_as_any_other_does(steps):
    with (
        TemporaryDirectory() as folder,
        closing(SqliteLog(path := Path(folder) / "log.db")) as ours,
        closing(SqliteLog(path)) as theirs,
        closing(SqliteLog(path)) as witness,
    ):
        ids, position = count(), 0
        for step, is_theirs, size in [*steps, ("read", False, 100)]:
            writer = theirs if is_theirs else ours
            if step in ("events", "repeat"):
                writer.append([view(0)] * (step == "repeat") + [view(next(ids), f"u{n % 2}") for n in range(size)])
            elif step == "edit":
                writer.append([Edit("item", "apple", {}, 1.0), view(next(ids))])
            elif step == "erase":
                writer.erase(f"u{size % 2}", 3.0, also_item=False)
            else:
                after = position if step == "read" else 0
                batch = ours.read(after, size)
                assert batch == witness.read(after, size)
                position = max([position, *batch.positions])
