import multiprocessing
import signal
import threading
import time

from nextpick.cli.serving.server import _keep_running, _stop_requests


def test_a_signal_that_lands_on_another_thread_ends_the_wait():
    (reports, to_reports), returned, woken = multiprocessing.Pipe(duplex=False), threading.Event(), []

    def receive():
        time.sleep(0.2)
        signal.pthread_kill(threading.get_ident(), signal.SIGTERM)
        if not returned.wait(30):
            woken.append("by the test")
            to_reports.send(None)

    with _stop_requests() as stops:
        threading.Thread(target=receive).start()
        try:
            _keep_running([], reports, stops)
        finally:
            returned.set()
    assert not woken
