"""Process groups to kill. Each is a fork of this process, so that no time goes on starting Python. Linux only."""

import ctypes
import faulthandler
import math
import os
import re
import select
import signal
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Self

_PR_SET_CHILD_SUBREAPER = 36
_LONGEST_WAIT = 900


class Broken(Exception):
    """A promise did not hold."""


def adopt_orphans() -> None:
    """A killed server's workers can then be waited for."""
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


class Victim:
    """`work` is given a function to call once it is past its preparations."""

    def __init__(self, work: Callable[[Callable[[], None]], object], scratch: Path) -> None:
        self.output, self._stack = scratch / "output", scratch / "stack"
        self.output.write_text("")
        self._signs, signing = os.pipe()
        sys.stdout.flush()
        if not (pid := os.fork()):
            self._live(work, signing)
        self._pid, self._began = pid, 0.0
        os.setpgid(pid, pid)
        os.close(signing)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        os.close(self._signs)

    def run_for(self, cpu_seconds: float) -> float | None:
        """Waits until the work has used so much CPU time. If it ends sooner, returns how much it took.

        Time on the clock would put the kills elsewhere on a busy machine.
        """
        deadline, has_begun = time.monotonic() + _LONGEST_WAIT, False
        while not (has_begun and self._cpu() - self._began >= cpu_seconds):
            if time.monotonic() > deadline:
                raise Broken(f"The work hangs.\n{self.output.read_text()}")
            if select.select([self._signs], [], [], 0.001 if has_begun and cpu_seconds < math.inf else 1)[0]:
                match os.read(self._signs, 21).split():
                    case [b"begun", used]:
                        self._began, has_begun = float(used), True
                    case [b"ended", used]:
                        return float(used) - self._began
                    case _:
                        raise Broken(self.output.read_text())
        return None

    def finish(self) -> float:
        return self.run_for(math.inf) or 0.0

    def is_alive(self) -> bool:
        return os.waitid(os.P_PID, self._pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is None

    def freeze(self) -> str | None:
        """Stops it where it is, and returns the innermost function of nextpick that it is in."""
        os.kill(self._pid, signal.SIGTSTP)
        os.waitid(os.P_PID, self._pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        found = re.search(r'/nextpick/(\S+)\.py", line \d+ in (\S+)', self._stack.read_text())
        return found and f"{found[1]}.{found[2]}"

    def kill(self) -> None:
        if self._pid:
            with suppress(ProcessLookupError):
                os.killpg(self._pid, signal.SIGKILL)
            with suppress(ChildProcessError):
                while True:
                    os.waitpid(-self._pid, 0)
            self._pid = 0

    def _cpu(self) -> float:
        # The id that clock_getcpuclockid gives.
        return time.clock_gettime(~self._pid << 3 | 2)

    def _live(self, work: Callable[[Callable[[], None]], object], signing: int) -> None:
        def sign(word: str) -> None:
            os.write(signing, f"{word} {time.process_time():15.6f}".encode())

        try:
            os.setpgid(0, 0)
            with self.output.open("a") as output, self._stack.open("w") as stack:
                for stream in (1, 2):
                    os.dup2(output.fileno(), stream)
                signal.signal(signal.SIGTSTP, signal.SIG_DFL)
                faulthandler.register(signal.SIGTSTP, stack, all_threads=False, chain=True)
                work(lambda: sign("begun"))
                sign("ended")
                time.sleep(_LONGEST_WAIT)
        except BaseException:  # noqa: BLE001 (the parent shows it)
            traceback.print_exc()
        finally:
            os._exit(1)
