import signal
import threading
import time

from nextpick.cli.serving.server import Interruption


def test_a_signal_that_lands_on_another_thread_ends_the_wait():
    interruption, returned, woken = Interruption(), threading.Event(), []

    def receive():
        time.sleep(0.2)
        signal.pthread_kill(threading.get_ident(), signal.SIGUSR1)
        if not returned.wait(30):
            woken.append("by the test")
            interruption.set()

    usual = signal.signal(signal.SIGUSR1, lambda *_: interruption.set())
    try:
        threading.Thread(target=receive).start()
        interruption.wait()
    finally:
        returned.set()
        signal.signal(signal.SIGUSR1, usual)
    assert not woken
