"""Times `nextpick train` and watches the driver's memory: locally, and on Spark with one worker and with two.

Usage: python -m benchmarks.spark_training PATH/sets/grocery [--times 1 10] [--contestants local 1 2] [--keep FOLDER]
A size above 1 is generated, with so many times the events and users. One below 1 is that share of the real users.
Each worker has one core, and all of them share this machine with the driver.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

import psutil

from testbed.spark import Spark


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
    if not (done := root / "imported").exists():
        shutil.rmtree(root, ignore_errors=True)
        with TemporaryDirectory(dir=folder) as scratch:
            data = resized(source, Path(scratch, "set"), times)
            preset = json.loads((data / "set.json").read_text())["preset"]
            steps = [("import", subject, data / f"{subject}.parquet") for subject in ("items", "events")]
            for step in (("init", "--preset", preset), *steps):
                subprocess.run(nextpick(root, *step), check=True, stdout=sys.stderr)
        done.touch()
    return root


def watch(command):
    """Seconds, and the peak resident MB of the process and of its children. A driver's only child is its Java."""
    started, peaks = time.perf_counter(), [0, 0]
    with TemporaryFile("w+") as output:
        process = psutil.Popen(command, stdout=output, stderr=output)
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                java = [child for child in process.children(recursive=True) if child.name() == "java"]
                now = process.memory_info().rss, sum(child.memory_info().rss for child in java)
                peaks = list(map(max, peaks, now))
            time.sleep(0.1)
        if process.returncode:
            output.seek(0)
            sys.exit(f"Training failed:\n{output.read()}")
    return time.perf_counter() - started, *(peak / 2**20 for peak in peaks)


def contest(root, contestant):
    # With no live model to be compared with, every run does the same work.
    for models in root.glob("**/models"):
        shutil.rmtree(models)
    with ExitStack() as running:
        spark = [] if contestant == "local" else ["--master", running.enter_context(Spark(int(contestant))).url]
        cost = watch(nextpick(root, "train", *spark))
    (model,) = json.loads(subprocess.check_output(nextpick(root, "models", "list", "--json")))
    return cost, model


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("path", type=Path)
    parser.add_argument("--times", type=float, nargs="+", default=[1, 10])
    parser.add_argument("--contestants", nargs="*", default=["local", "1", "2"], help="local, or a number of workers")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the imported projects for the next run")
    options = parser.parse_args()
    print("| Events | Training | Time | Beside local | Python's memory | Java's memory | Held-out NDCG |")
    print("|---|---|---|---|---|---|---|", flush=True)
    with TemporaryDirectory(prefix="nextpick-benchmark-") as scratch:
        (folder := options.keep or Path(scratch)).mkdir(parents=True, exist_ok=True)
        for times in options.times:
            root, local = imported(options.path, folder, times), None
            for contestant in options.contestants:
                (seconds, python, java), model = contest(root, contestant)
                local = seconds if contestant == "local" else local
                cells = [
                    f"{model['events']:,}{' (generated)' if times > 1 else ''}",
                    {"local": "Local", "1": "Spark, 1 worker"}.get(contestant, f"Spark, {contestant} workers"),
                    f"{seconds:,.0f} s",
                    f"{seconds / local:.1f}x" if local else "",
                    f"{python:,.0f} MB",
                    f"{java:,.0f} MB" if java else "",
                    f"{model['ndcg']:.4f}" if model["ndcg"] is not None else "",
                ]
                print(f"| {' | '.join(cells)} |", flush=True)
    print(f"\n{os.cpu_count()} cores, with a load of {os.getloadavg()[1]:.1f} over the last five minutes.")


if __name__ == "__main__":
    main()
