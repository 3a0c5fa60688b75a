import sys
from concurrent.futures import ThreadPoolExecutor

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


class Clock:
    """Time passes only in work and in rests."""

    now = rested = 0.0

    def perf_counter(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds
        self.rested += seconds

    def rest_during(self, steps, seconds_each=0.001):
        before, done = self.rested, []
        for step in switching.paced(range(steps)):
            self.now += seconds_each
            done.append(step)
        assert done == list(range(steps))
        return self.rested - before


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(switching, "time", clock := Clock())
    return clock


def test_upkeep_rests_for_its_work_and_not_for_each_step(clock):
    switching.switch_threads_often()
    with switching.patiently(0.15):
        assert clock.rest_during(20, 1e-7) == 0
        assert clock.rest_during(20) > 0.01


def test_long_upkeep_stops_resting_and_the_next_rests_again(clock):
    switching.switch_threads_often()
    for _ in range(2):
        with switching.patiently(0.15):
            assert clock.rest_during(10_000) == pytest.approx(0.15, abs=0.002)


def test_upkeep_that_is_behind_does_not_rest(clock):
    switching.switch_threads_often()
    with switching.patiently(0.15):
        switching.hurry()
        assert clock.rest_during(20) == 0


def test_nothing_rests_but_a_servers_upkeep(clock):
    with switching.patiently(0.15):
        assert clock.rest_during(20) == 0
    switching.switch_threads_often()
    with switching.patiently(0.15), ThreadPoolExecutor() as other_thread:
        assert other_thread.submit(clock.rest_during, 20).result() == 0
    assert clock.rest_during(20) == 0
