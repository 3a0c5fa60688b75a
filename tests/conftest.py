import pytest
from hypothesis import settings
from typer.testing import CliRunner

pytest_plugins = ["tests.real_servers", "tests.sharing"]

settings.register_profile("repeatable", derandomize=True, deadline=None, database=None)
settings.load_profile("repeatable")


@pytest.fixture(autouse=True)
def _no_outside_project(monkeypatch):
    monkeypatch.delenv("NEXTPICK_DIR", raising=False)
    monkeypatch.delenv("NEXTPICK_PROJECT", raising=False)
    monkeypatch.delenv("NEXTPICK_DEBUG", raising=False)


@pytest.fixture
def preset():
    """Parametrize a test on this name to get another kind of project."""
    return "shop"


@pytest.fixture
def root(tmp_path, preset):
    """A data folder, as `nextpick init` leaves it."""
    from nextpick.cli.init import create_project

    create_project(tmp_path / "data", preset)
    return tmp_path / "data"


@pytest.fixture
def project(root):
    from nextpick.cli.wiring import project_in

    with project_in(root) as opened:
        yield opened


@pytest.fixture
def keys(root):
    from nextpick.cli.wiring import control_in
    from nextpick.control.keys import Keys

    with control_in(root) as database:
        yield Keys(database)


@pytest.fixture
def nextpick(root):
    """Runs a command on `root` in this process, as in `nextpick("status", "--json")`."""
    from nextpick.cli.main import app

    return lambda *arguments: CliRunner().invoke(app, ["--dir", str(root), *map(str, arguments)])
