"""After warming up, no request waits for a kernel to compile or load."""

import subprocess
import sys
from pathlib import Path

from numba.core.dispatcher import Dispatcher

from nextpick.core.requests import Request
from nextpick.ranking.scenario import Scenario, in_given_order
from tests.world import NOW, World, cinema


def loaded_kernels():
    modules = [module for name, module in sys.modules.items() if name.startswith("nextpick.")]
    kernels = {value for module in modules for value in vars(module).values() if isinstance(value, Dispatcher)}
    return {f"{kernel.__name__}{signature}" for kernel in kernels for signature in kernel.signatures}


def print_late_kernels(folder):
    world = World(folder, "media")
    world.follower.warm_up()
    before = loaded_kernels()
    for user, type in (("fan0", "view"), ("fan1", "dislike"), ("fan2", "purchase"), ("new", "rate")):
        world.do(user, type, "horror24", value=1)
        for scenario in world.scenarios():
            world.ask(user, scenario, items=["comedy1"], explain=True)
        world.ask(user, {"rules": [{"rule": "diversify"}]})
        with world.follower.reading() as engine:
            engine.settled(Request(user=user), NOW, in_given_order(Scenario()), ["western20", "horror24"], "")
    print(sorted(loaded_kernels() - before))


def test_no_kernel_is_first_needed_by_a_request(tmp_path):
    cinema(tmp_path)
    # In a process of its own, since other tests have loaded kernels in this one.
    command = [sys.executable, "-m", "tests.engine.test_warm_up", tmp_path]
    late = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, check=True)
    assert late.stdout.strip() == "[]"


if __name__ == "__main__":
    print_late_kernels(Path(sys.argv[1]))
