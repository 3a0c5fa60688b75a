import time

import numpy as np
import pytest

from nextpick.cli.wiring import project_in
from nextpick.core.errors import Conflict
from nextpick.models.registry import FORMAT, ModelRegistry
from nextpick.storage.array_folders import read_folder, write_folder


@pytest.fixture
def pair(machine):
    with project_in(machine("one")) as one, project_in(machine("two")) as two:
        yield one, two


def add_model(project, values):
    registry = ModelRegistry(project.folder)
    write_folder(registry.folder / (name := registry.next_name()), FORMAT, {"created": time.time()}, {"values": values})
    registry.publish(name)


def train(project, values):
    with project.models.training():
        add_model(project, values)


def live_values(project):
    (name,) = [model.name for model in project.models.list() if model.live]
    return read_folder(project.folder / "models" / name, FORMAT)[1]["values"]


def test_a_model_and_a_rollback_reach_the_other_machine(pair):
    one, two = pair
    train(one, large := np.arange(1_500_000))
    assert np.array_equal(live_values(two), large)
    train(two, np.ones(1))
    assert live_values(one) == 1
    one.models.roll_back()
    assert np.array_equal(live_values(two), large)


def test_one_machine_trains_at_a_time_and_a_rollback_still_reaches_it(pair):
    one, two = pair
    train(one, np.ones(1))
    train(one, np.zeros(1))
    with one.models.training():
        with pytest.raises(Conflict), two.models.training():
            pass
        two.models.roll_back()
        assert live_values(one) == 1
        add_model(one, np.full(1, 3))
        assert live_values(one) == 3
    assert live_values(two) == 3


def test_a_model_that_was_never_shared_gives_way(pair):
    one, two = pair
    add_model(one, np.zeros(1))
    train(two, np.ones(1))
    assert live_values(one) == 1


def test_old_models_go_from_every_machine(pair):
    one, two = pair
    for number in range(7):
        train(one, np.full(1, number))
        two.models.fetch()
    two.models.remove("4")
    assert [model.name for model in one.models.list()] == ["7", "6", "5", "3"]
