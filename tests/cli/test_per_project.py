from contextlib import closing

import pytest

from nextpick.cli.init import create_project
from nextpick.cli.layout import settings_path
from nextpick.cli.serving.embedding import Embedders
from nextpick.cli.serving.side_process import SideProcess
from nextpick.core.access_settings import OperationsSettings
from nextpick.core.errors import InvalidInput

WITH_A_MODEL = '[text]\nmodel = "never-loaded"\n'


def test_a_mistake_in_one_projects_settings_holds_up_no_other_projects_process(tmp_path, monkeypatch):
    running = set()
    monkeypatch.setattr(SideProcess, "keep_running", lambda process: running.add(process))
    monkeypatch.setattr(SideProcess, "close", lambda process: running.discard(process))
    for name in ("default", "first", "second"):
        create_project(tmp_path, "shop", name)
    settings_path(tmp_path, "first").write_text("prest = 1")
    settings_path(tmp_path, "second").write_text(WITH_A_MODEL)
    with closing(Embedders(tmp_path, OperationsSettings())) as embedders:
        with pytest.raises(InvalidInput, match="prest"):
            embedders.tend()
        (seconds,) = running

        settings_path(tmp_path, "first").write_text(WITH_A_MODEL)
        embedders.tend()
        assert len(running) == 2

        settings_path(tmp_path, "second").unlink()
        embedders.tend()
        assert len(running) == 1
        assert seconds not in running
    assert not running
