"""Measures A/B tests by seeded simulation, and what logging served lists costs. All the data is generated.

python benchmarks/experiments.py alarms [--runs 500]     false alarms and power, with a look every day
python benchmarks/experiments.py whole [--runs 20]        smaller tests through a real project's files
python benchmarks/experiments.py cost [--lists 1000000]   time and disk
"""

import argparse
import random
import statistics
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from simulated_users import START, Plan, alarms, served, summed

from nextpick.api.http.answering import log_served
from nextpick.cli.init import create_project
from nextpick.cli.wiring import project_in
from nextpick.core.records import Edit, Event
from nextpick.core.requests import Request
from nextpick.core.times import DAY
from nextpick.engine.follower import answer_id
from nextpick.experiments.definition import read_definition
from nextpick.experiments.expiry import used_bytes
from nextpick.experiments.ledger import Series
from nextpick.experiments.performance import ReportQuery
from nextpick.experiments.sequences import FALSE_ALARMS
from nextpick.experiments.served_lists import ServedList

NO_EFFECT = {
    "50/50, 28 days": Plan(),
    "90/10": Plan(shares=(0.9, 0.1)),
    "four variants": Plan(shares=(0.25,) * 4),
    "the same 500 users, 120 days": Plan(users=500, days=120, lists_a_day=2),
}
EFFECTS = {
    "clicks +20%": Plan(lift=1.2),
    "clicks +30%": Plan(lift=1.3),
    "clicks +10%, 20,000 users": Plan(20_000, lift=1.1),
}


@contextmanager
def new_project():
    with tempfile.TemporaryDirectory() as folder:
        create_project(Path(folder) / "data", "shop")
        with project_in(Path(folder) / "data") as project:
            yield project


def measure_alarms(runs):
    passed = True
    for title, plan in NO_EFFECT.items():
        found = [alarms(plan, seed) for seed in range(runs)]
        ways = ("goal", "any metric", "mismatch", "naive by user", "naive by list")
        rates = {way: sum(way in each for each in found) / runs for way in ways}
        print(f"A/A, {title}, {runs} runs:", ", ".join(f"{way} {rate:.1%}" for way, rate in rates.items()), flush=True)
        passed &= rates["goal"] <= FALSE_ALARMS < rates["naive by list"]
    cases = [(title, plan, "winner") for title, plan in EFFECTS.items()]
    for title, plan, way in [*cases, ("a fifth of one variant's users lost", Plan(loss=0.2), "mismatch")]:
        days = [day for seed in range(runs // 5) if (day := alarms(plan, seed).get(way))]
        median = statistics.median(days) if days else None
        print(f"{title}, {runs // 5} runs: found in {len(days) / (runs // 5):.0%}, median day {median}", flush=True)
        passed &= bool(days)
    return passed


def measure_whole(runs):
    passed = True
    for title, plan in (("A/A", Plan(1000, 14)), ("clicks +80%", Plan(1000, 14, lift=1.8))):
        raised = agreed = 0
        for seed in range(runs):
            with new_project() as project:
                outcomes = [findings.outcome for findings in served(project, plan, seed)]
            raised += bool({"better", "worse"} & set(outcomes))
            agreed += outcomes == [findings.outcome for findings, *_ in summed(plan, seed)]
        print(f"{title}: a difference in {raised} of {runs}; the same verdicts as in memory in {agreed}", flush=True)
        passed &= agreed == runs
    return passed


def measure_cost(lists):
    with new_project() as project:
        items = [f"item{number}" for number in range(5000)]
        project.log.append([Edit("item", item, {}, START) for item in items])
        project.experiments.start(read_definition({"name": "t", "variants": [{"name": "a"}, {"name": "b"}]}), START)
        on_path = _request_cost(project)
        _volume_cost(project, items, lists)
    return on_path < 50e-6


def _request_cost(project):
    asked, recorder, rounds = Request(user="ann"), project.attribution.recorder, 2000
    reply = project.recommend(asked, START)

    def each(work):
        start = time.thread_time()
        for _ in range(rounds):
            work()
        return (time.thread_time() - start) / rounds

    def logged():
        log_served(project, asked, reply, project.experiments.scenario_for(None, "ann"), "http", START)

    ranking, added = each(lambda: project.recommend(asked, START)), each(logged)
    recorder.flush()
    print(f"Choosing the variant and logging: {added * 1e6:.1f} µs a request, {added / ranking:.1%} of the ranking")
    return added


def _volume_cost(project, items, lists):
    chance, attribution, users = random.Random(0), project.attribution, max(1, lists // 10)
    writing = joining = events = 0
    for first in range(0, lists, 2000):
        now, clicks = START + 28 * DAY * first / lists, []
        for _ in range(2000):
            user, start = f"user{chance.randrange(users)}", chance.randrange(len(items) - 10)
            name = chance.choice(("for-you", "for-you", "popular", "trending", "new"))
            series = Series(name, 0, f"m{now // DAY}", "http", *project.experiments.scenario_for(name, user)[3:])
            id = answer_id(now)
            attribution.recorder.add(ServedList(id, user, items[start : start + 10], False, series, now, now))
            if chance.random() < 0.1:
                named = id if chance.random() < 0.5 else None
                clicks.append(Event(id, "view", user, items[start], now + 1, now + 1, recommendation=named))
        start = time.process_time()
        attribution.recorder.flush()
        writing += time.process_time() - start
        events += project.log.append(clicks)
        project.follower.catch_up()
        start = time.process_time()
        attribution.catch_up(now + 10)
        joining += time.process_time() - start
    print(f"Off the request path: {writing / lists * 1e6:.0f} µs a list, {joining / events * 1e6:.0f} µs an event")
    print(f"Disk: {used_bytes(attribution.ledger) / lists:.0f} bytes a list of ten")
    start = time.process_time()
    report = attribution.report(ReportQuery(since="30d"), now + 10)
    print(f"Report on {report.total.lists:,} lists: {(time.process_time() - start) * 1e3:.0f} ms")
    start = time.process_time()
    members = sum(arm.users for arm in project.experiments.report("t", now + 10).variants)
    print(f"Report on a test of {members:,} users: {(time.process_time() - start) * 1e3:.0f} ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=("alarms", "whole", "cost"))
    parser.add_argument("--runs", type=int)
    parser.add_argument("--lists", type=int, default=1_000_000)
    given = parser.parse_args()
    if given.part == "cost":
        return measure_cost(given.lists)
    return measure_alarms(given.runs or 500) if given.part == "alarms" else measure_whole(given.runs or 20)


if __name__ == "__main__":
    sys.exit(not main())
