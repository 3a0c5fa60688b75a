"""A few rounds of the soak test."""

import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.skipif(sys.platform != "linux", reason="it follows other processes as only Linux can")
def test_a_kill_in_each_kind_of_work_loses_and_doubles_nothing(request):
    options = (
        ["--kills", "7"]
        if request.config.getoption("servers") or os.environ.get("CI") == "true"
        else ["--kills", "6", "--embedded"]
    )
    command = [sys.executable, "-m", "benchmarks.soak", "--seed", "1", *options]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count(": 1 kills in") == int(options[1])
