"""python -m benchmarks.soak [--kills 200] [--seed 0] [--embedded]

It needs PostgreSQL and Redis from the testbed, unless `--embedded` leaves `nextpick migrate` out.
"""

import argparse
import os
import random
import secrets
import shutil
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from itertools import cycle, islice
from pathlib import Path

from nextpick.cli.serving.processes import compute_on_one_thread

# A pool of threads would not survive a fork.
compute_on_one_thread()

from benchmarks.soak.phases import Phases  # noqa: E402
from benchmarks.soak.shop import Shop, found_shop  # noqa: E402
from benchmarks.soak.victims import adopt_orphans  # noqa: E402
from testbed import kind_of  # noqa: E402

_DRIVERS = [f"nextpick.backends.postgres.{name}" for name in ("log", "control", "ledger", "copying")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--embedded", action="store_true")
    options = parser.parse_args()
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="soak-")))
        servers = None if options.embedded else stack.enter_context(_servers())
        # A killed import leaves its scratch files.
        tempfile.tempdir = str(scratch)
        places = soak(options.kills, random.Random(options.seed), scratch, servers)
    for phase, landed in places.items():
        print(f"{phase}: {landed.total()} kills in {len(landed)} places")
        for place, kills in landed.most_common():
            print(f"  {kills:3} {place}")
    print(f"{options.kills} kills, nothing lost or doubled, in {sum(os.times()[:4]):.0f} s of CPU")


def soak(
    kills: int, chance: random.Random, scratch: Path, servers: Callable[[], tuple[str, str]] | None
) -> dict[str, Counter[str]]:
    """A fresh copy of the shop goes through the phases in random order, each starting on what the last kill left."""
    adopt_orphans()
    for module in (
        "cli.serving.server",
        "cli.formats",
        "search.searching",
        "control.feeds",
        "connectors.files.documents",
    ):
        import_module(f"nextpick.{module}")
    template, phases = found_shop(scratch / "template"), Phases(chance, scratch)
    steps: dict[str, Callable[[Shop], str | None]] = {
        "ingest": phases.ingest,
        "import": phases.importing,
        "training": phases.training,
        "checkpoint": phases.checkpoint,
        "swap": phases.swap,
        "upgrade": lambda _: phases.upgrade(template),
    }
    if servers:
        steps["migration"] = lambda shop: phases.migration(shop, *servers())
    wanted, places = Counter(islice(cycle(steps), kills)), {name: Counter[str]() for name in steps}
    shop = Shop(scratch / "shop", template.key)
    while due := [name for name in steps if places[name].total() < wanted[name]]:
        shutil.copytree(template.root, shop.root)
        shutil.copy(template.account, shop.account)
        for name in chance.sample(due, len(due)):
            place = steps[name](shop)
            if name != "upgrade":
                phases.check(shop)
            print(f"{sum(os.times()[:4]):5.0f} s  {name:12}{place or 'ended before the kill'}", flush=True)
            places[name].update([place] if place else [])
        shutil.rmtree(shop.root)
    return places


@contextmanager
def _servers() -> Iterator[Callable[[], tuple[str, str]]]:
    """Gives the URLs of an empty database and an empty state store."""
    import psycopg
    import redis

    for driver in (*_DRIVERS, "nextpick.backends.redis.state"):
        import_module(driver)
    with kind_of("postgres")() as database, kind_of("redis")() as store:

        def emptied() -> tuple[str, str]:
            name = f"soak_{secrets.token_hex(4)}"
            with psycopg.connect(database.url, autocommit=True) as connection, redis.from_url(store.url) as client:
                connection.execute(f"CREATE DATABASE {name}")
                client.flushdb()
            return f"{database.url.rpartition('/')[0]}/{name}", store.url

        yield emptied


main()
