"""Measures a worker's memory for each generated item, and requests' time, with fields in memory and in OpenSearch.

Usage: python -m benchmarks.catalog_memory [--items 100000] [--url http://127.0.0.1:9200]

Without a URL it starts the testbed's server. It fails if the index does not halve the memory, or changes a list.
"""

import argparse
import gc
import os
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from multiprocessing import get_context
from pathlib import Path
from string import ascii_lowercase

import numpy as np
import psutil

from nextpick.cli.init import create_project
from nextpick.cli.wiring import project_in
from nextpick.control.documents import write_documents
from nextpick.core.records import Event
from nextpick.core.requests import Request
from nextpick.engine.warm_up import warm_up
from testbed import kind_of

MOST_MEMORY_SHARE = 0.5
NOW = 1_774_958_400.0
WORDS, BATCH, EVENTS, TRIES = 30_000, 10_000, 5000, 15
# What a worker needs for so few items is taken off, since it does not grow with the catalog.
FEW = 1000
DECAYS = (
    "exp_decay(made, '1990-01-01', '1y', '2y', 0.3) * gauss_decay(location, point(31.2, 121.5), '10km', '30km', 0.7)"
)
REQUESTS = {
    "No filter": Request(scenario="popular"),
    "A filter that nine in ten pass": Request(scenario="popular", filter="price > 10"),
    "A filter that one in a thousand passes": Request(scenario="popular", filter="price < 1 AND stock < 10"),
    "Every item, by two decays": Request(scenario="browse", score=DECAYS),
}


def generated_batches(count):
    """Twelve fields, with a title of 6 words and a text of 30, whose frequencies follow Zipf's law."""
    chance = np.random.default_rng(0)
    words = np.array(["".join(chance.choice(list(ascii_lowercase), chance.integers(4, 10))) for _ in range(WORDS)])
    shares = 1 / np.arange(1, WORDS + 1)
    for start in range(0, count, BATCH):
        rows = chance.choice(words, (min(BATCH, count - start), 40), p=shares / shares.sum()).tolist()
        yield [
            {
                "id": f"sku-{number:08}",
                "title": " ".join(row[:6]),
                "text": " ".join(row[6:36]),
                "tags": row[36:],
                "category": f"c{chance.integers(200)}",
                "brand": f"b{chance.integers(5000)}",
                "url": f"https://shop.example/p/{number}/{row[0]}-{row[1]}",
                "image": f"https://shop.example/images/{number}.jpg",
                "price": chance.uniform(0, 100),
                "stock": int(chance.integers(100)),
                "made": f"{chance.integers(1960, 2026)}-06-{chance.integers(10, 29)}",
                "location": {"lat": chance.uniform(20, 45), "lon": chance.uniform(100, 125)},
            }
            for number, row in enumerate(rows, start)
        ]


def fill(root, count):
    with project_in(root) as project:
        for batch in generated_batches(count):
            write_documents(project, "item", batch, NOW, partial=False)
        viewed = np.random.default_rng(1).integers(count, size=EVENTS).tolist()
        project.log.append(
            [Event(f"e{n}", "view", f"u{n % 500}", f"sku-{item:08}", NOW, NOW) for n, item in enumerate(viewed)]
        )
        project.follower.checkpoint()
        if project.index_server:
            project.search_index.catch_up()


def measure(root):
    """In a new process: the bytes that a start from the checkpoint adds, and each request's list and median time."""
    warm_up()
    with project_in(root) as project:
        follower, process = project.follower, psutil.Process()
        gc.collect()
        before = process.memory_info().rss
        follower.catch_up()
        gc.collect()
        added, results = process.memory_info().rss - before, {}
        for name, request in REQUESTS.items():
            spans = []
            for _ in range(TRIES):
                start = time.perf_counter()
                reply = project.recommend(request, NOW)
                spans.append(time.perf_counter() - start)
            results[name] = [item.id for item in reply.items], reply.note, 1000 * np.median(spans)
        if project.index_server:
            project.index_server.destroy()
    return added, results


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=100_000)
    parser.add_argument("--url")
    arguments, measured = parser.parse_args(), []
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        url = arguments.url or stack.enter_context(kind_of("opensearch")()).url
        pool = stack.enter_context(ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1))
        remote = f'[backends]\nsearch = "{url}/b{os.urandom(6).hex()}?timeout=60"\n[retrieval]\nfields = "index"\n'
        for name, settings in {"memory": "", "index": remote}.items():
            for count in (FEW, arguments.items):
                create_project(root := folder / f"{name}-{count}", "shop")
                (root / "nextpick.toml").write_text(settings)
                fill(root, count)
                measured.append(pool.submit(measure, root).result())
    (held_few, _), (held, local), (lean_few, _), (lean, remote) = measured
    held, lean = ((many - few) / (arguments.items - FEW) for many, few in ((held, held_few), (lean, lean_few)))
    print(f"{f'{arguments.items:,} generated items':42}{'memory':>9}{'index':>9}")
    print(f"{'Bytes for each item':42}{held:9.0f}{lean:9.0f}")
    for name in REQUESTS:
        print(f"{f'{name}, ms':42}{local[name][2]:9.1f}{remote[name][2]:9.1f}")
    if differing := [name for name in REQUESTS if local[name][:2] != remote[name][:2]]:
        print(f"The lists differ: {', '.join(differing)}")
    return 0 if lean <= MOST_MEMORY_SHARE * held and not differing else 1


if __name__ == "__main__":
    sys.exit(main())
