"""Sets two contestants side by side, and says whether the ratio reaches its target."""

import math
import statistics
from collections.abc import Callable, Iterator, Sequence
from itertools import cycle
from typing import NamedTuple

from benchmarks.load import Call, at_fixed_times, saturate
from benchmarks.processes import Server

CONNECTIONS = 16
TURNS, TURN_SECONDS, WARM_UP_SECONDS = 6, 1.2, 1.0
CAPACITY_SAMPLES, SAMPLE_SECONDS, WRITES_PER_SECOND = 20, 0.5, 20
HEADING = "| Measure | nextpick | Beside | Its figure | Ratio | Target | |\n|---|---|---|---|---|---|---|"


class Figure(NamedTuple):
    measure: str
    ours: float
    beside: str
    theirs: float
    unit: str
    least: float | None = None
    most: float | None = None

    @property
    def misses(self) -> bool:
        return not (self.least or 0) <= self.ours / self.theirs <= (self.most or math.inf)

    def __str__(self) -> str:
        ours, theirs = (
            f"{n:,.{0 if n >= 100 else 1 if n >= 10 else 2}f} {self.unit}" for n in (self.ours, self.theirs)
        )
        target = f"at least {self.least:g}x" if self.least else f"at most {self.most:g}x" if self.most else ""
        ratio, verdict = f"{self.ours / self.theirs:,.2f}x", target and ("MISS" if self.misses else "pass")
        return f"| {' | '.join((self.measure, ours, self.beside, theirs, ratio, target, verdict))} |"


def in_turns(*measures: Callable[[], float], turns: int = TURNS) -> list[list[float]]:
    """Each one's results. The order is reversed each round, so that the machine's drift falls on all alike."""
    results: list[list[float]] = [[] for _ in measures]
    for turn in range(turns):
        for place in range(len(measures))[:: -1 if turn % 2 else 1]:
            results[place].append(measures[place]())
    return results


class Loaded:
    """A server under closed-loop load. It is paused between its turns."""

    def __init__(self, server: Server, calls: Sequence[Call], connections: int = CONNECTIONS) -> None:
        self._server, self._calls, self._connections = server, cycle(calls), connections
        server.settle()
        saturate(server.url, self._calls, connections, WARM_UP_SECONDS)
        server.pause()
        self._cpu_before, self._answered = server.cpu_seconds(), 0

    def rate(self) -> float:
        times, seconds = self._turn()
        return len(times) / seconds

    def median_ms(self) -> float:
        return 1000 * statistics.median(self._turn()[0])

    def cpu_ms(self) -> float:
        """For each request so far, over all the server's processes."""
        return 1000 * (self._server.cpu_seconds() - self._cpu_before) / self._answered

    def _turn(self) -> tuple[list[float], float]:
        self._server.resume()
        replies, seconds = saturate(self._server.url, self._calls, self._connections, TURN_SECONDS)
        self._server.pause()
        self._answered += len(replies)
        return [reply.seconds for reply in replies], seconds


class Steady:
    """A server under evenly spaced requests, at a fixed share of its capacity."""

    def __init__(self, server: Server, requests: Iterator[Call]) -> None:
        self._url, self._requests = server.url, requests
        server.settle()
        saturate(server.url, requests, CONNECTIONS, WARM_UP_SECONDS)
        samples = (saturate(server.url, requests, CONNECTIONS, SAMPLE_SECONDS) for _ in range(CAPACITY_SAMPLES))
        self._capacities = [len(replies) / seconds for replies, seconds in samples]

    def drift(self, work: str) -> Figure:
        """Where the machine's speed swings twofold, half of capacity is at times all of it."""
        best, worst = max(self._capacities), min(self._capacities)
        return Figure(f"{work}, capacity in its best half second", best, "In its worst", worst, "a second")

    def p99(
        self,
        work: str,
        during: str,
        seconds: float,
        writes: Iterator[Call] | None = None,
        most: float | None = None,
        share: float = 0.5,
    ) -> Figure:
        rate = share * statistics.mean(self._capacities)
        timetable = [(n / rate, next(self._requests)) for n in range(int(seconds * rate))]
        if writes:
            timetable += [(n / WRITES_PER_SECOND, next(writes)) for n in range(int(seconds * WRITES_PER_SECOND))]
        replies = at_fixed_times(self._url, sorted(timetable, key=lambda entry: entry[0]))
        times = sorted(1000 * reply.seconds for reply in replies if b"/v1/recommend" in reply.call.message[:20])
        measure = f"{work} at {rate:,.0f} a second, p99 {during}"
        if refused := sum(math.isinf(reply.seconds) for reply in replies):
            measure += f" ({refused:,} refused)"
        return Figure(measure, times[len(times) * 99 // 100], "Its median", statistics.median(times), "ms", most=most)
