"""PostgreSQL goes down, hangs, or is set up wrongly."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from nextpick.control.keys import Keys
from nextpick.core.errors import InvalidInput, NextpickError, Unavailable
from nextpick.core.records import Event
from nextpick.storage.state import Write

psycopg = pytest.importorskip("psycopg")

from nextpick.backends.postgres import pool  # noqa: E402
from nextpick.backends.postgres.checks import checks  # noqa: E402
from nextpick.backends.postgres.connections import unavailable  # noqa: E402
from nextpick.backends.postgres.control import PostgresControl  # noqa: E402
from nextpick.backends.postgres.ledger import PostgresLedger  # noqa: E402
from nextpick.backends.postgres.log import PostgresLog  # noqa: E402
from nextpick.backends.postgres.schema import Schema  # noqa: E402
from nextpick.backends.postgres.state import PostgresStateStore  # noqa: E402


def view(id):
    return Event(str(id), "view", "ann", "apple", 1.0, 2.0)


def run(url, statement):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


def faults(url):
    return {check.subject.removeprefix("PostgreSQL "): check for check in checks(url) if check.verdict != "ok"}


def test_a_crash_loses_nothing_and_the_first_call_after_it_works(server_kind, tmp_path):
    with (
        server_kind("postgres")() as server,
        closing(PostgresLog(server.url, "shop")) as log,
        closing(PostgresStateStore(server.url, "shop")) as store,
        closing(PostgresLedger(server.url, "shop")) as ledger,
        closing(PostgresControl(server.url, tmp_path)) as control,
    ):
        keys, lock = Keys(control), control.lock("crawler")
        calls = [
            lambda: log.append([view(log.last_position())]),
            lambda: store.put([Write(str(log.last_position()), 0, 1, b"")]),
            lambda: ledger.query("SELECT 1"),
            lambda: keys.check(keys.create("shop", "admin", "", 1.0)),
            lambda: lock.acquire(0),
        ]
        assert all(call() for call in calls)
        # Nothing is called meanwhile, so every pooled connection is stale.
        server.kill()
        server.start()
        assert not lock.is_held()
        assert all(call() for call in calls)
        server.kill()
        for call in [*calls, control.revision]:
            with pytest.raises(Unavailable, match="nextpick doctor"):
                call()
        assert faults(server.url).keys() == {"connection"}
        server.start()
        assert all(call() for call in calls)
        assert (log.census().events, len(list(store.scan(""))), len(keys.list("shop"))) == (3, 3, 3)
        lock.release()

        run(server.url, "ALTER SYSTEM SET fsync = off")
        (server.folder / "data" / "standby.signal").touch()
        server.kill()
        server.start()
        assert faults(server.url).keys() == {"writing", "fsync"}
        with pytest.raises(Unavailable, match="primary"):
            log.append([view("more")])


def test_a_server_that_hangs_is_given_up_on(postgres_url, monkeypatch):
    monkeypatch.setattr(pool, "_REST", 600)
    with closing(Schema(postgres_url, "nextpick_test", [])) as schema:
        with pytest.raises(Unavailable, match=r"no answer for 0\.2 seconds"):
            schema.query("SELECT pg_sleep(30)", patience=0.2)
        with pytest.raises(Unavailable, match="no answer"):
            schema.query("SELECT 1")
        later = time.monotonic() + 601
        monkeypatch.setattr(pool.time, "monotonic", lambda: later)
        assert schema.query("SELECT 1") == [(1,)]


def test_many_projects_and_threads_share_a_few_connections(postgres_url):
    def use(number):
        with closing(PostgresLog(postgres_url, f"p{number % 4}")) as log:
            return log.append([view(number)]) and log.last_position()

    counting = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'nextpick' AND datname = current_catalog"
    with closing(PostgresLog(postgres_url, "open")), ThreadPoolExecutor(30) as threads:
        assert all(threads.map(use, range(90)))
        assert 0 < run(postgres_url, counting)[0][0] <= sum(pool.MOST_CONNECTIONS.values())


def test_commits_are_durable_and_ordered_whatever_the_databases_defaults(postgres_url):
    name = postgres_url.rpartition("/")[2]
    run(postgres_url, f"ALTER DATABASE {name} SET synchronous_commit = off")
    run(postgres_url, f"ALTER DATABASE {name} SET default_transaction_isolation = serializable")
    with closing(Schema(postgres_url, "nextpick_test", [])) as schema:
        settings = "SELECT current_setting('synchronous_commit'), current_setting('transaction_isolation')"
        assert schema.query(settings) == [("on", "read committed")]
    assert faults(postgres_url) == {}


def test_the_right_that_the_doctor_names_is_enough(postgres_url, unique_name, tmp_path):
    run(postgres_url, f"CREATE ROLE {unique_name} LOGIN")
    url = postgres_url.replace("//postgres@", f"//{unique_name}@")
    with closing(PostgresLog(url, "shop")) as log, closing(PostgresControl(url, tmp_path)) as control:
        with pytest.raises(Unavailable, match="rights"):
            log.append([view(1)])
        run(postgres_url, faults(url)["rights"].cure.removeprefix("Run: "))
        assert log.append([view(1)])
        assert Keys(control).create("shop", "admin", "", 1.0)
    assert faults(url) == {}
    with closing(PostgresLog(postgres_url, "films")) as others:
        others.append([view(1)])
    assert "nextpick_log_films" in faults(url)["rights"].found


def test_a_database_in_another_encoding_is_refused(postgres_url, unique_name):
    run(postgres_url, f"CREATE DATABASE {unique_name} ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0")
    url = f"{postgres_url.rpartition('/')[0]}/{unique_name}"
    with closing(PostgresLog(url, "shop")) as log, pytest.raises(InvalidInput, match="UTF8"):
        log.last_position()
    assert faults(url).keys() == {"encoding"}
    run(postgres_url, f"DROP DATABASE {unique_name} WITH (FORCE)")


@pytest.mark.parametrize("password", ["hunter2", "hunter2%zz", "hunter2%00"])
def test_no_message_holds_the_password(postgres_url, password):
    url = postgres_url.replace("//postgres@", f"//nobody:{password}@")
    with closing(PostgresLog(url, "shop")) as log, pytest.raises(NextpickError) as raised:
        log.last_position()
    assert "hunter2" not in f"{raised.value} {faults(url)['connection']}"


@pytest.mark.parametrize(
    "address", ["ann:a@hunter2@db/shop", "ann:hunter2/a@db/shop", "db?user=ann@shop&password=hunter2"]
)
def test_a_part_of_a_password_that_was_taken_for_the_host_is_not_quoted(address):
    message = str(unavailable(f"postgresql://{address}", psycopg.OperationalError("failed to resolve host 'hunter2'")))
    assert "hunter2" not in message
    assert "percent-encoded" in message
