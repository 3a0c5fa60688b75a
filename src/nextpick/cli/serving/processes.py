"""What all of a server's processes share: where they log, and that none outlives the main one."""

import multiprocessing
import os
import resource
import signal
import time
from threading import Thread

from nextpick.cli.serving.logs import log_to_standard_error
from nextpick.core.access_settings import OperationsSettings

STOP_WAIT = 60
MOST_CONNECTIONS = 8192
_OTHER_FILES = 1024
_THREAD_COUNTS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")


def become_child(operations: OperationsSettings | None = None) -> None:
    """Call first in each process that the server starts. `operations` are the default project's."""
    log_to_standard_error(operations or OperationsSettings())
    # Ctrl-C reaches the whole process group. The main process hears it, and stops the others in order.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    Thread(target=_end_with_parent, name="orphan-watch", daemon=True).start()


def compute_on_one_thread() -> None:
    """The processes run in parallel already. Call it before the numeric stack is imported, which reads these."""
    os.environ.update(dict.fromkeys(_THREAD_COUNTS, "1"))


def allow_connections() -> int:
    """Raises the limit on open files, which workers inherit, and returns how many connections each can then hold.

    It is high because a connection that is not accepted cannot be told that the server is overloaded.
    """
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = MOST_CONNECTIONS + _OTHER_FILES
    files = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
    if soft != resource.RLIM_INFINITY and soft < files:
        resource.setrlimit(resource.RLIMIT_NOFILE, (files, hard))
    return max(files - _OTHER_FILES, files // 2)


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(STOP_WAIT)
        os._exit(1)
