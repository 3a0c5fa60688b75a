"""The cost of the deadline, of stored lists and of erasure, on generated events.

python benchmarks/publishing.py [--users N]
"""

import argparse
import asyncio
import random
import statistics
import tempfile
import time
from pathlib import Path

from nextpick.api.http.answering import answered, answered_offline
from nextpick.cli.init import create_project
from nextpick.cli.wiring import project_in
from nextpick.control.erasure import erase_user, purge
from nextpick.control.list_making import compute, store_computed
from nextpick.control.upkeep import Upkeep
from nextpick.core.records import Event
from nextpick.core.requests import Request

ITEMS, EVENTS_PER_USER, LISTS = 5000, 5, 1000


def append_events(project, prefix, users, chance):
    now, count = time.time(), users * EVENTS_PER_USER
    for start in range(0, count, 10_000):
        pairs = [(chance.randrange(users), int(ITEMS * chance.random() ** 2)) for _ in range(10_000)]
        project.log.append(
            [
                Event(f"{prefix}{start + row:09}", "view", f"{prefix}{user}", f"i{item}", now, now)
                for row, (user, item) in enumerate(pairs)
            ]
        )


async def timed(call, clock=time.process_time):
    start = clock()
    result = await call
    return clock() - start, result


async def usual_path(project, users):
    async def direct(project, request):
        return project.recommend(request, time.time())

    ways = {"engine alone": direct, "live route": answered, "offline route": answered_offline}
    times = {name: [] for name in ways}
    for user in users:
        for name in random.sample(list(ways), len(ways)):
            times[name].append((await timed(ways[name](project, Request(user=user))))[0])
    alone = statistics.median(times["engine alone"])
    for name, taken in times.items():
        print(f"{name}: {statistics.median(taken) * 1e6:.0f} µs of CPU, {statistics.median(taken) / alone:.2f} times")


async def behind_an_import(project, users):
    waiting = asyncio.create_task(timed(answered(project, Request(user="has no list")), time.monotonic))
    late = []
    while not waiting.done():
        # A live answer never yields to the loop, which the waiting request needs.
        await asyncio.sleep(0.01)
        taken, answer = await timed(answered(project, Request(user=random.choice(users))), time.monotonic)
        if "deadline" in (answer.note or ""):
            late.append(taken)
    print(f"behind an import, with no stored list: {waiting.result()[0]:.2f} s")
    if late:
        print(f"with one: median {statistics.median(late):.2f} s, worst {max(late):.2f} s, of {len(late)} answers")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--users", type=int, default=40_000)
    count, chance = parser.parse_args().users, random.Random(0)
    with tempfile.TemporaryDirectory() as folder:
        create_project(root := Path(folder, "data"), "shop")
        with project_in(root) as project:
            append_events(project, "u", count, chance)
            project.follower.checkpoint()
            Upkeep(project).warm_up()
            users, start = [f"u{user}" for user in range(LISTS)], time.process_time()
            stored = store_computed(project, compute(project, users, "for-you", 50, time.time()), "for-you", 0)
            print(f"batch: {stored / (time.process_time() - start):,.0f} lists of 50 a second of CPU")
            users = [user for user in users if project.follower.document("user", user) is not None]
            asyncio.run(usual_path(project, users))
            for name, step in [("erase", lambda: erase_user(project, users[0], 0)), ("purge", lambda: purge(project))]:
                wall, cpu = time.monotonic(), time.process_time()
                step()
                print(f"{name}: {time.monotonic() - wall:.3f} s, {time.process_time() - cpu:.3f} s of CPU")
            append_events(project, "v", count, chance)
            asyncio.run(behind_an_import(project, users[1:]))


if __name__ == "__main__":
    main()
