"""Runs tests that were written for a data folder with `[backends] database` set."""

import pytest

from nextpick.cli.wiring import control_in


def machine(root, url, preset="shop"):
    """A data folder that has only its settings, as on a machine that joins a fleet."""
    root.mkdir(mode=0o700)
    (root / "nextpick.toml").write_text(f'preset = "{preset}"\n[backends]\ndatabase = "{url}"\n')
    with control_in(root) as database:
        assert database.is_shared
    return root


@pytest.fixture(name="root")
def root_on_postgres(tmp_path, postgres_url, preset):
    """Import it into a module, with the tests to repeat there."""
    return machine(tmp_path / "data", postgres_url, preset)
