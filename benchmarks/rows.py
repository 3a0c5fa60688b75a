"""The measurements. docs/performance.md gives the method of each."""

import os
import shutil
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from functools import cached_property
from itertools import cycle
from pathlib import Path
from statistics import mean, median
from threading import Timer

import polars as pl

from benchmarks import generated, peers
from benchmarks.comparing import CONNECTIONS, TURNS, WRITES_PER_SECOND, Figure, Loaded, Steady, in_turns
from benchmarks.installation import Installation
from benchmarks.load import Failed, call, saturate
from benchmarks.processes import Server, megabytes, run, serving
from nextpick.models.registry import ModelRegistry

STEADY_SECONDS, EVENTS_PER_WRITE = 12, 10
SWAPS, SWAP_SECONDS = 5, 2
STORED_ITEMS = 50
LISTS_PER_TURN, WRITING_CONNECTIONS = 300, 4
PROJECT = "projects/default"


class Bench:
    """What the rows share."""

    def __init__(self, folder: Path, scratch: Path) -> None:
        self.scratch = scratch
        self.real = Installation(scratch / "real", lambda: folder)
        self.tenfold = Installation(
            scratch / "tenfold", lambda: _once(generated.multiplied, folder, scratch / "tenfold")
        )
        self.wide = Installation(scratch / "million", lambda: _once(generated.widened, folder, scratch / "million"))

    def fit_als(self) -> float:
        return float(run("-m", "benchmarks.peers", "fit_als", self.real.folder, self.scratch / "als.npz")[1])

    def serving_als(self) -> AbstractContextManager[Server]:
        if not (als := self.scratch / "als.npz").exists():
            self.fit_als()
        return serving("-m", "benchmarks.peers", "serve_als", self.real.folder, als)

    def bulk_load(self) -> float:
        (path := self.scratch / "bulk.db").unlink(missing_ok=True)
        return run("-m", "benchmarks.peers", "bulk_load", self.real.folder, path)[0]

    @cached_property
    def compiled(self) -> None:
        """A small project goes through every step, so that no time measured includes numba's compiling."""
        small = self.scratch / "small/set"
        shutil.copytree(self.real.folder, small, dirs_exist_ok=True, copy_function=shutil.copyfile)
        events = pl.read_parquet(small / "events.parquet")
        events = events.filter(pl.col("user").hash() % max(1, events.height // 30_000) == 0)
        events.write_parquet(small / "events.parquet")
        items = pl.read_parquet(small / "items.parquet")
        items.filter(pl.col("id").is_in(events["item"].implode())).write_parquet(small / "items.parquet")
        _ = Installation(small.parent, lambda: small).training_seconds


def importing(bench: Bench) -> Iterator[Figure]:
    _ = bench.compiled
    before, ours, after = bench.bulk_load(), bench.real.import_seconds, bench.bulk_load()
    yield Figure("Importing events", ours, "Bulk load into SQLite", mean((before, after)), "s", most=4)


def training(bench: Bench) -> Iterator[Figure]:
    _ = bench.compiled, bench.real.import_seconds
    before, ours, after = bench.fit_als(), bench.real.training_seconds, bench.fit_als()
    yield Figure("Training", ours, "One ALS fit", mean((before, after)), "s", most=15)


def for_you(bench: Bench) -> Iterator[Figure]:
    real = bench.real
    with real.serving() as ours, bench.serving_als() as theirs:
        pair = Loaded(ours, real.requests()), Loaded(theirs, real.requests())
        yield from _rates("`for-you`", "ALS behind FastAPI", *pair, least=2)
        yield _peak_memory("A worker's peak memory", ours)


def latency(bench: Bench) -> Iterator[Figure]:
    real = bench.real
    requests = cycle(real.requests())
    with real.copied() as root, real.serving(root=root) as server:
        writes = map(real.sending, real.event_lists(EVENTS_PER_WRITE, 4 * STEADY_SECONDS * WRITES_PER_SECOND))
        steady, registry, medians = Steady(server, requests), ModelRegistry(root / PROJECT), []
        yield steady.drift("`for-you`")
        for share, most in ((0.5, 4), (0.25, None)):
            yield (usual := steady.p99("`for-you`", "while events arrive", STEADY_SECONDS, writes, most, share))
            with _swapping(registry):
                figure = steady.p99("`for-you`", "with model swaps too", SWAPS * SWAP_SECONDS, writes, most, share)
            # Beside its own median, a server that had fallen behind altogether would pass.
            yield figure._replace(beside="The median above", theirs=usual.theirs)
            medians.append(usual.theirs)
        yield Figure("The median at half of capacity", medians[0], "At a quarter", medians[1], "ms", most=2)
        yield _peak_memory("A worker's peak memory, after those swaps", server)
    # It shows how much of that is the machine's own unevenness.
    with bench.serving_als() as server:
        yield Steady(server, requests).p99("ALS behind FastAPI", "with nothing else to do", STEADY_SECONDS)


def stored_list(bench: Bench) -> Iterator[Figure]:
    real = bench.real
    with real.copied() as root:
        real.command("batch", "--count", STORED_ITEMS, root=root)
        with real.serving(root=root) as ours, serving("-m", "benchmarks.peers", "serve_empty") as theirs:
            stored = Loaded(ours, real.requests("/v1/recommend/offline"))
            nothing = Loaded(theirs, real.requests("/empty", lambda reply: reply == {}))
            yield from _rates("A stored list", "An empty route", stored, nothing, least=0.4)


def events(bench: Bench) -> Iterator[Figure]:
    real = bench.real
    lists = real.event_lists(100, LISTS_PER_TURN * TURNS)
    turns = [lists[start : start + LISTS_PER_TURN] for start in range(0, len(lists), LISTS_PER_TURN)]
    with real.copied() as root:
        bare = shutil.copyfile(root / PROJECT / "log.db", root / "bare.db")
        os.sync()
        with real.serving(root=root) as server:
            server.settle()
            ours, theirs = enumerate(turns), iter(turns)

            def send() -> float:
                number, turn = next(ours)
                calls, new = list(map(real.sending, turn)), f"new-{number}"
                # The server knows of this item only once it has applied every event before it.
                last = [real.sending([turn[0][0] | {"item": new}]), call(f"/v1/items/{new}", None, bool, real.headers)]
                server.resume()
                seconds = saturate(server.url, calls, WRITING_CONNECTIONS)[1] + saturate(server.url, last, 1)[1]
                server.pause()
                return seconds

            times = in_turns(send, lambda: peers.bare_inserts(bare, next(theirs)))
    ours_rate, their_rate = (100 * len(lists) / sum(each) for each in times)
    yield Figure("Events, stored and applied", ours_rate, "Bare SQLite inserts", their_rate, "a second", least=0.33)


def shared_memory(bench: Bench) -> Iterator[Figure]:
    with bench.real.serving(workers=2) as server:
        while len(workers := server.workers()) < 2:
            time.sleep(0.1)
        saturate(server.url, cycle(bench.real.requests()), CONNECTIONS, 1)
        maps = [
            each for each in workers[0].memory_maps() if each.path.startswith(str(bench.real.root / PROJECT / "models"))
        ]
    if not (held := sum(each.rss for each in maps) / 2**20):
        raise Failed("The worker maps no file of a model.")
    shared = sum(each.shared_clean + each.shared_dirty for each in maps) / 2**20
    yield Figure("Model memory shared with a second worker", shared, "All that it maps", held, "MB", least=0.9)


def tenfold(bench: Bench) -> Iterator[Figure]:
    _ = bench.compiled
    real, large = bench.real, bench.tenfold
    yield Figure("Ten times: importing", large.import_seconds, "The real set", real.import_seconds, "s", most=12)
    yield Figure("Ten times: training", large.training_seconds, "The real set", real.training_seconds, "s", most=12)


def tenfold_serving(bench: Bench) -> Iterator[Figure]:
    with _request_times(bench.tenfold, bench.real) as (servers, (ours, theirs)):
        yield Figure("Ten times: a request", ours, "The real set", theirs, "ms", most=1.3)
        ours, theirs = (megabytes(server.workers()[0], "RssAnon") for server in servers)
        yield Figure("Ten times: a worker's private memory", ours, "The real set", theirs, "MB", most=1.3)


def restart(bench: Bench) -> Iterator[Figure]:
    def start(installation: Installation) -> float:
        with installation.serving() as server:
            return server.start_seconds

    ours, theirs = map(median, in_turns(lambda: start(bench.tenfold), lambda: start(bench.real), turns=3))
    yield Figure("Ten times: restart to ready", ours, "The real set", theirs, "s", most=1.5)


def million(bench: Bench) -> Iterator[Figure]:
    with _request_times(bench.wide, bench.real) as (_, (ours, theirs)):
        yield Figure("A million items: a request", ours, "The real set", theirs, "ms", most=2)


ROWS: dict[str, Callable[[Bench], Iterator[Figure]]] = {
    "import": importing,
    "train": training,
    "for-you": for_you,
    "latency": latency,
    "stored": stored_list,
    "events": events,
    "sharing": shared_memory,
    "tenfold": tenfold,
    "tenfold-serving": tenfold_serving,
    "restart": restart,
    "million": million,
}


def _once(generate: Callable[[Path, Path], Path], source: Path, place: Path) -> Path:
    return place / "set" if (place / "set/set.json").exists() else generate(source, place / "set")


def _peak_memory(measure: str, server: Server) -> Figure:
    return Figure(measure, megabytes(server.workers()[0], "VmHWM"), "The limit", 600, "MB", most=1)


def _rates(work: str, beside: str, ours: Loaded, theirs: Loaded, least: float) -> Iterator[Figure]:
    our_rate, their_rate = map(mean, in_turns(ours.rate, theirs.rate))
    yield Figure(f"{work}, requests", our_rate, beside, their_rate, "a second", least=least)
    yield Figure(f"{work}, CPU time for each", ours.cpu_ms(), beside, theirs.cpu_ms(), "ms")


@contextmanager
def _request_times(first: Installation, second: Installation) -> Iterator[tuple[tuple[Server, Server], list[float]]]:
    _ = first.headers, second.headers
    with first.serving() as one, second.serving() as other:
        loads = Loaded(one, first.requests(), connections=1), Loaded(other, second.requests(), connections=1)
        yield (one, other), list(map(median, in_turns(*(load.median_ms for load in loads))))


@contextmanager
def _swapping(registry: ModelRegistry) -> Iterator[None]:
    """Publishes copies of the live model at intervals, and checks that each of them served lists."""
    live, first = registry.folder / str(registry.live_name()), int(registry.next_name())
    names = [str(first + number) for number in range(SWAPS)]
    for name in names:
        shutil.copytree(live, registry.folder / name)
    os.sync()
    for number, name in enumerate(names):
        Timer(number * SWAP_SECONDS, registry.publish, [name]).start()
    yield
    # Served lists are written out a second later.
    time.sleep(1.5)
    with closing(sqlite3.connect(registry.folder.with_name("attribution.db"))) as ledger:
        if unused := set(names) - {model for (model,) in ledger.execute("SELECT model FROM series")}:
            raise Failed(f"{len(unused)} of the {SWAPS} models that were published served no list.")
