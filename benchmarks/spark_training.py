"""Times `nextpick train` and watches the driver's memory: locally, and on Spark with one worker and with two.

Usage: python -m benchmarks.spark_training PATH/sets/grocery [--times 1 10] [--contestants local 1 2] [--keep FOLDER]
A size above 1 is generated, with so many times the events and users. One below 1 is that share of the real users.
Each worker has one core and a heap of 3 GB, and all of them share this machine with the driver.
An imported data folder is used if you copy it to FOLDER/SET-TIMES, such as grocery-1. It loses its models.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import NamedTuple

import psutil

from testbed.spark import Spark

COLUMNS = ["Events", "Training", "Time", "Beside local", "CPU, driver", "CPU, workers"]
COLUMNS += ["Driver's Python", "Driver's Java", "Held-out NDCG"]
EXECUTORS = {"PYSPARK_SUBMIT_ARGS": "--conf spark.executor.memory=3g pyspark-shell"}


def nextpick(root, *arguments):
    return [sys.executable, "-m", "nextpick.cli", "--dir", root, *arguments]


def resized(source, target, times):
    import polars as pl

    from benchmarks.generated import multiplied

    if times >= 1:
        return source if times == 1 else multiplied(source, target, int(times))
    shutil.copytree(source, target)
    events = pl.read_parquet(source / "events.parquet")
    events = events.filter(
        pl.col("user").is_in(events["user"].unique().sort().sample(fraction=times, seed=0).implode())
    )
    events.write_parquet(target / "events.parquet")
    items = pl.read_parquet(source / "items.parquet")
    items.filter(pl.col("id").is_in(events["item"].implode())).write_parquet(target / "items.parquet")
    return target


def imported(source, folder, times):
    root = folder / f"{source.name}-{times:g}"
    if not root.exists():
        with TemporaryDirectory(dir=folder) as scratch:
            data, draft = resized(source, Path(scratch, "set"), times), Path(scratch, "data")
            preset = json.loads((data / "set.json").read_text())["preset"]
            steps = [("import", subject, data / f"{subject}.parquet") for subject in ("items", "events")]
            for step in (("init", "--preset", preset), *steps):
                subprocess.run(nextpick(draft, *step), check=True, stdout=sys.stderr)
            draft.rename(root)
    return root


class Cost(NamedTuple):
    """Seconds, and peak resident MB. The driver is a Python process and, on Spark, its Java."""

    seconds: float
    driver_cpu: float
    workers_cpu: float
    python: float
    java: float


def watch(command, workers):
    """The workers' CPU time is sampled, since nobody waits for Spark's Python processes."""
    started, before, peaks, spent = time.perf_counter(), cpu_of_children(), [0, 0], {}
    with TemporaryFile("w+") as output:
        process = psutil.Popen(command, stdout=output, stderr=output, env=os.environ | EXECUTORS)
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                java = [child for child in process.children() if child.name() == "java"]
                now = process.memory_info().rss, sum(child.memory_info().rss for child in java)
                peaks = list(map(max, peaks, now))
                for each in (child for worker in workers for child in worker.children(recursive=True)):
                    spent[each] = sum(each.cpu_times()[:2])
            time.sleep(0.25)
        if process.returncode:
            output.seek(0)
            sys.exit(f"Training failed:\n{output.read()}")
    seconds, driver = time.perf_counter() - started, cpu_of_children() - before
    return Cost(seconds, driver, sum(spent.values()), *(peak / 2**20 for peak in peaks))


def cpu_of_children():
    return os.times().children_user + os.times().children_system


def contest(root, contestant):
    # With no live model to be compared with, every run does the same work.
    for models in list(root.glob("**/models")):
        shutil.rmtree(models)
    if contestant == "local":
        cost = watch(nextpick(root, "train", "--engine", "local"), [])
    else:
        with Spark(int(contestant)) as spark:
            workers = [psutil.Process(worker.pid) for worker in spark.workers]
            cost = watch(nextpick(root, "train", "--engine", "spark", "--master", spark.url), workers)
    (model,) = json.loads(subprocess.check_output(nextpick(root, "models", "list", "--json")))
    return cost, model


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("path", type=Path)
    parser.add_argument("--times", type=float, nargs="+", default=[1, 10])
    parser.add_argument("--contestants", nargs="*", default=["local", "1", "2"], help="local, or a number of workers")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the imported projects for the next run")
    options = parser.parse_args()
    print(f"| {' | '.join(COLUMNS)} |\n{'|---' * len(COLUMNS)}|", flush=True)
    with TemporaryDirectory(prefix="nextpick-benchmark-") as scratch:
        (folder := options.keep or Path(scratch)).mkdir(parents=True, exist_ok=True)
        for times in options.times:
            root, local = imported(options.path, folder, times), None
            for contestant in options.contestants:
                (seconds, driver_cpu, workers_cpu, python, java), model = contest(root, contestant)
                local = seconds if contestant == "local" else local
                cells = [
                    f"{model['events']:,}{' (generated)' if times > 1 else ''}",
                    {"local": "Local", "1": "Spark, 1 worker"}.get(contestant, f"Spark, {contestant} workers"),
                    f"{seconds:,.0f} s",
                    f"{seconds / local:.1f}x" if local else "",
                    f"{driver_cpu:,.0f} s",
                    f"{workers_cpu:,.0f} s" if workers_cpu else "",
                    f"{python:,.0f} MB",
                    f"{java:,.0f} MB" if java else "",
                    f"{model['ndcg']:.4f}" if model["ndcg"] is not None else "",
                ]
                print(f"| {' | '.join(cells)} |", flush=True)
    print(f"\n{os.cpu_count()} cores, with a load of {os.getloadavg()[1]:.1f} over the last five minutes.")


if __name__ == "__main__":
    main()
