"""Fixtures for the servers of the testbed. Without `--servers`, a test that needs one is skipped."""

import os
from contextlib import ExitStack

import pytest

from testbed import kind_of

HOW = (
    "needs a real server: run `uv sync --all-extras`, `uv run python -m testbed install` and `uv run pytest --servers`"
)


def pytest_addoption(parser):
    parser.addoption("--servers", action="store_true", help="run the tests that need real servers")


@pytest.fixture(scope="session")
def server_kind(request):
    """Gives a server's class by name, for a test that needs one of its own to kill."""

    def find(name):
        if not (request.config.getoption("servers") or os.environ.get("CI") == "true"):
            pytest.skip(HOW)
        if not (kind := kind_of(name)).is_installed():
            pytest.fail(f"{name} is not installed. Run `uv run python -m testbed install {name}`.")
        return kind

    return find


@pytest.fixture(scope="session")
def server_url(server_kind):
    """Gives the URL of a server that all tests share, by name. One from `python -m testbed start` is used if set."""
    urls = {}
    with ExitStack() as running:

        def find(name):
            if name not in urls:
                given = os.environ.get(f"NEXTPICK_TEST_{name.upper()}")
                urls[name] = given or running.enter_context(server_kind(name)()).url
            return urls[name]

        yield find


@pytest.fixture
def postgres_url(server_url):
    """An empty database."""
    server = server_url("postgres")
    import psycopg

    name = f"test_{os.urandom(6).hex()}"
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
        yield f"{server.rpartition('/')[0]}/{name}"
        connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def unique_name():
    """For a project, a topic or a table on a shared server."""
    return f"t{os.urandom(6).hex()}"


def pytest_terminal_summary(terminalreporter):
    """pytest prints a skip's reason only when asked."""
    if count := sum(HOW in str(report.longrepr) for report in terminalreporter.stats.get("skipped", ())):
        terminalreporter.write_line(f"{count} skipped, since each {HOW}")
