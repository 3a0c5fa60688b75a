import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from nextpick.core import switching
from nextpick.core.records import Event
from nextpick.experiments.joining import _BATCH, joined_position
from tests.experiments.conftest import Shop
from tests.world import cinema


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

    now = rested = work_between_readings = 0.0

    def perf_counter(self):
        self.now += self.work_between_readings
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


def test_nothing_rests_but_a_servers_upkeep(clock):
    with switching.patiently(0.15):
        assert clock.rest_during(20) == 0
    switching.switch_threads_often()
    with switching.patiently(0.15), ThreadPoolExecutor() as other_thread:
        assert other_thread.submit(clock.rest_during, 20).result() == 0
    assert clock.rest_during(20) == 0


@pytest.fixture
def slow_server(clock):
    """Each step of upkeep earns a rest."""
    switching.switch_threads_often()
    clock.work_between_readings = 0.001
    return clock


@pytest.mark.parametrize(
    ("events", "seconds", "rest"), [(300, 0.2, 0.03), (300, 60, 0.15), (_BATCH + 300, 60, 0)], ids=str
)
def test_a_join_rests_for_a_share_of_its_events_time_unless_it_is_behind(project, slow_server, events, seconds, rest):
    (shop := Shop(project)).show("ann", "a")
    project.attribution.recorder.flush()
    times = [shop.now + seconds * number / events for number in range(events)]
    project.log.append([Event(str(time), "purchase", "ann", "a", time, time) for time in times])
    project.follower.catch_up()
    with switching.patiently(0.15):
        project.attribution.maintain(shop.now + 100)
    assert joined_position(project.attribution.ledger) == project.log.last_position()
    # The reading of the clock after each rest counts as part of it.
    assert 2 * slow_server.rested == pytest.approx(rest, abs=0.003)


def test_a_swap_rests_unless_requests_wait_for_the_engine_to_open(tmp_path, slow_server):
    world = cinema(tmp_path, users=20)
    assert (rested := slow_server.rested) > 0
    world.follower.checkpoint()
    with switching.patiently(0.5):
        (worker := world.worker()).catch_up()
    assert (worker.model_name, slow_server.rested) == ("1", rested)
