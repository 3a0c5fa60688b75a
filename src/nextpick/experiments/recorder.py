"""Logs served lists. A request only adds to a list in memory, and a thread writes that out a second later."""

import logging
from collections import Counter
from threading import Lock, Timer

from nextpick.core.errors import Unavailable
from nextpick.core.switching import patiently
from nextpick.experiments.ledger import Ledger, add_activity, hour_of
from nextpick.experiments.served_lists import HashedList, ServedList, hashed_list, write_lists

FLUSH_SECONDS = 1.0
# Lists and their items, counted together. It is reached only while the disk fails or stalls.
MOST_WAITING = 1_000_000

logger = logging.getLogger(__name__)


class Recorder:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._adding, self._flushing = Lock(), Lock()
        self._waiting: list[HashedList] = []
        self._size = 0
        self._lost: Counter[int] = Counter()
        self._timer: Timer | None = None
        self._closed = self._failing = False

    def add(self, served: ServedList) -> None:
        """Never waits for storage, and never fails."""
        # Here, since a whole second's hashing in one go would hold up the requests that come during it.
        hashed = hashed_list(served)
        with self._adding:
            if self._size >= MOST_WAITING:
                self._lost[hour_of(served.now)] += 1
            else:
                self._waiting.append(hashed)
                self._size += 1 + len(served.items)
            if self._timer is None:
                self._flush_soon()

    def flush(self) -> None:
        """If it fails, the lists keep waiting."""
        with self._flushing:
            with self._adding:
                lists, size, lost = self._waiting[:], self._size, self._lost.copy()
            if not (lists or lost):
                return
            with self._ledger.transaction() as connection:
                write_lists(connection, lists)
                add_activity(connection, ((hour, 0, count) for hour, count in lost.items()))
            with self._adding:
                del self._waiting[: len(lists)]
                self._size -= size
                self._lost -= lost

    def close(self) -> None:
        with self._adding:
            self._closed = True
            if self._timer:
                self._timer.cancel()
        try:
            self.flush()
        except Unavailable as error:
            logger.warning("The last %d served lists could not be logged. %s", len(self._waiting), error)

    def _flush_soon(self) -> None:
        if not self._closed:
            self._timer = Timer(FLUSH_SECONDS, self._flush_when_due)
            self._timer.daemon = True
            self._timer.start()

    def _flush_when_due(self) -> None:
        try:
            with patiently():
                self.flush()
            self._failing = False
        except Unavailable as error:
            if not self._failing:
                logger.error("Served lists cannot be logged, and this is tried again each second. %s", error)
            self._failing = True
        finally:
            with self._adding:
                self._timer = None
                if self._waiting or self._lost:
                    self._flush_soon()
