import pytest

from tests.fleet.folders import name_backends


@pytest.fixture
def machine(tmp_path, postgres_url):
    """Makes the data folder of one more machine of a fleet."""

    def make(name, preset="media", **urls):
        (root := tmp_path / name / "data").mkdir(parents=True)
        (root / "nextpick.toml").write_text(f'preset = "{preset}"\n')
        return name_backends(root, database=postgres_url, **urls)

    return make
