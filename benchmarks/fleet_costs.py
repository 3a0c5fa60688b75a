"""Measures the CPU time and the disk that a list and an event cost each part of a fleet, beside the embedded edition.

FOLDER is a set, as for `python -m benchmarks`. The back ends come from the testbed, and share this machine.
"""

import argparse
import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import psycopg
from redis import Redis

from benchmarks.comparing import CONNECTIONS
from benchmarks.installation import Installation
from benchmarks.load import Call, saturate
from benchmarks.processes import Server
from testbed import kind_of

LISTS, SINGLE_EVENTS, LISTS_OF_EVENTS, EVENTS_IN_A_LIST = 3000, 1000, 100, 100
IDLE_SECONDS = 3
PARTS = ("The server", "Each other server", "PostgreSQL", "Redis", "Kafka")
_SIZE = """SELECT sum(pg_total_relation_size(pg_class.oid))::float FROM pg_class
    JOIN pg_namespace ON pg_namespace.oid = relnamespace WHERE relkind = 'r' AND nspname = %s"""


def works(real: Installation) -> Iterator[tuple[str, list[Call], int]]:
    """Each kind's name, its calls, and how many lists or events those are."""
    yield "A list", real.requests()[:LISTS], LISTS
    yield "An event sent alone", list(map(real.sending, real.event_lists(1, SINGLE_EVENTS))), SINGLE_EVENTS
    many = list(map(real.sending, real.event_lists(EVENTS_IN_A_LIST, LISTS_OF_EVENTS)))
    yield f"An event in a list of {EVENTS_IN_A_LIST}", many, EVENTS_IN_A_LIST * LISTS_OF_EVENTS


def measure(edition: str, real: Installation, parts: dict[str, Server]) -> None:
    """Prints a row for each kind of work. What an idle part uses is taken off."""

    def used() -> tuple[float, list[float]]:
        for name in PARTS[:2]:
            if name in parts:
                parts[name].settle()
        return time.monotonic(), [part.cpu_seconds() for part in parts.values()]

    url = parts["The server"].url
    for _, calls, _ in works(real):
        saturate(url, calls[: len(calls) // 10], CONNECTIONS)
    for work, calls, count in works(real):
        first, idle = used()
        time.sleep(IDLE_SECONDS)
        start, before = used()
        saturate(url, calls, CONNECTIONS)
        end, after = used()
        share = (end - start) / (start - first)
        each = {
            name: 1000 * max(late - early - share * (early - earliest), 0) / count
            for name, earliest, early, late in zip(parts, idle, before, after, strict=True)
        }
        cells = [f"{each[name]:.3f}" if name in each else "" for name in PARTS]
        print(f"| {edition} | {work} | {' | '.join(cells)} |", flush=True)


def fleet(real: Installation, root: Path, stack: ExitStack) -> None:
    postgres, redis, kafka = (stack.enter_context(kind_of(name)()) for name in ("postgres", "redis", "kafka"))
    backends = dict(zip(PARTS[2:], (postgres, redis, kafka), strict=True))
    watched = {name: Server(each.url, psutil.Process(each.pids[0]), start_seconds=0) for name, each in backends.items()}
    with (root / "nextpick.toml").open("a") as settings:
        settings.write(f'\n[backends]\ndatabase = "{postgres.url}"\nstate = "{redis.url}"\n')
    real.command("migrate", root=root)
    shutil.rmtree(root / "before-migration")
    print_sizes(postgres.url, redis.url)
    for edition, parts in (("PostgreSQL and Redis", PARTS[2:4]), ("With Kafka too", PARTS[2:])):
        if "Kafka" in parts:
            with (root / "nextpick.toml").open("a") as settings:
                settings.write(f'log = "{kafka.url}"\n')
        with TemporaryDirectory() as scratch:
            other = shutil.copytree(root, Path(scratch, "other"))
            with real.serving(root=root) as first, real.serving(root=other) as second:
                servers = dict(zip(PARTS, (first, second), strict=False))
                measure(edition, real, servers | {name: watched[name] for name in parts})


def print_sizes(postgres: str, redis: str) -> None:
    with psycopg.connect(postgres) as database, Redis.from_url(redis) as store:
        records = database.execute("SELECT count(*) FROM nextpick_log_default.log").fetchone()[0]
        log = database.execute(_SIZE, ["nextpick_log_default"]).fetchone()[0]
        profiles = [len(value) for _, value in store.hscan_iter("nextpick:{default}:values", "profile/*")]
    print(f"({log / records:.0f} bytes for each record of the log, and {sum(profiles) / len(profiles):,.0f} a profile)")


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.fleet_costs", description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="where `python -m benchmarks` keeps its projects")
    options = parser.parse_args()
    with ExitStack() as stack:
        scratch = options.keep or Path(stack.enter_context(TemporaryDirectory(prefix="nextpick-benchmark-")))
        real = Installation(scratch.resolve() / "real", options.folder.resolve)
        print(f"CPU milliseconds for each\n\n| Edition | Work | {' | '.join(PARTS)} |\n{'|---' * 7}|", flush=True)
        with real.copied() as root, real.serving(root=root) as server:
            measure("Embedded", real, {"The server": server})
        fleet(real, stack.enter_context(real.copied()), stack)


if __name__ == "__main__":
    main()
