import sys

import pytest

from nextpick.core import switching


@pytest.fixture(autouse=True)
def fresh(monkeypatch):
    usual = sys.getswitchinterval()
    monkeypatch.setattr(switching, "_switching", switching._Switching())
    yield
    sys.setswitchinterval(usual)


def test_a_server_switches_often_again_once_the_last_upkeep_has_ended_or_failed():
    switching.switch_threads_often()
    often = sys.getswitchinterval()
    with switching.patiently():
        with pytest.raises(OSError, match="full"), switching.patiently():
            raise OSError("full")
        assert sys.getswitchinterval() > often
    assert sys.getswitchinterval() == often


def test_upkeep_in_another_kind_of_process_changes_nothing():
    sys.setswitchinterval(0.005)
    with switching.patiently():
        assert sys.getswitchinterval() == pytest.approx(0.005)
