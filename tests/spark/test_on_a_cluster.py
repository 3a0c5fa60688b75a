"""Training and batch lists on a real cluster of a master and two workers, with HDFS."""

import json
import os
import pickle
import re
import shlex
import subprocess
import sys
import zlib
from contextlib import ExitStack
from pathlib import Path
from subprocess import PIPE

import msgspec
import numpy as np
import pytest
import tomli_w

from nextpick.cli.wiring import project_in
from nextpick.core.errors import InvalidInput
from nextpick.core.progress import silently
from nextpick.core.requests import Request
from nextpick.core.spark_settings import SparkSettings
from nextpick.evaluation.history import read_history
from nextpick.evaluation.replay import Replay
from nextpick.models.graphs import graph_of
from nextpick.models.model import Model
from nextpick.models.registry import About, ModelRegistry
from nextpick.training.fitting import fit_sources
from nextpick.training.spark.cluster import cluster_for
from nextpick.training.spark.session import PATIENCE_KEY, spark_session
from testbed.spark import QUICK_JAVA
from tests.cli.servers import eventually
from tests.spark.logs import assert_same_parts, fill_people, fill_shop
from tests.world import DAY, NOW, World, fans, films, share_of

QUICK = {f"spark.{role}.extraJavaOptions": " ".join(QUICK_JAVA) for role in ("driver", "executor")}
MANUAL = Path(__file__).parents[2] / "docs" / "spark.md"


@pytest.fixture(scope="module")
def cluster(server_kind):
    with server_kind("spark")() as running:
        yield running


@pytest.fixture(scope="module")
def hdfs(server_url):
    return f"{server_url('hdfs')}/training"


def world_in(project):
    """Words for a project that commands can open too."""
    world = World.__new__(World)
    world.folder, world.now, world.settings = project.folder, NOW, project.settings
    world.log, world.store, world.follower = project.log, project.store, project.follower
    return world


def configure(root, **tables):
    (root / "nextpick.toml").write_text(tomli_w.dumps(tables))


def models_of(project):
    return [(model.name, model.live) for model in ModelRegistry(project.folder).list()]


def finished_tasks(cluster):
    return [path.read_text().count("Finished task") for path in sorted(cluster.folder.glob("worker-*/app-*/*/stderr"))]


def submitted_as_the_manual_says(master, root, folder):
    (script,) = re.findall(r"```sh\n([^`]*spark-submit[^`]*)```", MANUAL.read_text())
    script = script.replace("spark://master:7077", master).replace("/opt/nextpick/bin/python", sys.executable)
    variables = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "SPARK_LOCAL_IP": "127.0.0.1"}
    variables |= {"NEXTPICK_DIR": str(root), "SPARK_SUBMIT_OPTS": shlex.join(QUICK_JAVA)}
    return subprocess.Popen(["sh", "-ec", script], cwd=folder, env=os.environ | variables, stdout=PIPE, text=True)


def assert_fails_briefly(nextpick, project, master, message):
    world = world_in(project)
    world.send(fans(5, 5))
    world.train()
    result = nextpick("train", "--engine", "spark", "--master", master)
    error = result.stderr[result.stderr.index("Error: ") :]
    assert (result.exit_code, message in error, len(error) < 700) == (1, True, True), error
    assert models_of(project) == [("1", True)]
    assert list((project.folder / "spark").iterdir()) == []


def test_a_submitted_run_that_loses_a_worker_gives_the_model_of_local_training(cluster, hdfs, root, tmp_path):
    warehouse = {"path": "warehouse", "counts": {"sold": {"type": "purchase", "window": "7d"}}}
    configure(root, spark={"folder": hdfs, "conf": QUICK}, training={"moments": 1500}, warehouse=warehouse)
    with project_in(root) as project:
        world = fill_shop(world_in(project))
        world.describe("item", [{"id": film["id"], "sold": 1, "year": 2} for film in films(20)], partial=True)
        world.delete("western0")
        world.train()
        before = sum(finished_tasks(cluster))
        with submitted_as_the_manual_says(cluster.url, root, tmp_path) as run:
            # By then both executors hold buckets and shuffled data, which must be made again from HDFS.
            eventually(lambda: sum(finished_tasks(cluster)) > before + 30 or run.poll() is not None, 900)
            assert run.poll() is None
            assert min(finished_tasks(cluster)[-2:]) > 0
            cluster.kill_worker()
            cluster.add_worker()
            said = run.stdout.read()
        assert (run.returncode, "Model 2 is live." in said) == (0, True), said

        local, distributed = (Model.load(project.folder / "models" / name) for name in "12")
        assert_same_parts(*({**model.parts, "ranker": {}} for model in (distributed, local)))
        for field in ("position", "events", "items", "numbering", "event_weights", "number_fields"):
            assert getattr(distributed.about, field) == getattr(local.about, field)
        assert distributed.about.number_fields == ["price", "year"]
        assert distributed.about.notes[0] == local.about.notes[0]
        assert distributed.about.ndcg == pytest.approx(local.about.ndcg, rel=0.15)
        world.follower.maintain()
        assert world.follower.model_name == "2"
        assert share_of("horror", world.ids("fan0", {"sources": ["als"], "fallback": []})) == 1
        assert not list(project.folder.glob("spark*.log"))


def test_a_cluster_with_no_free_executor_is_named(cluster, root, nextpick, project):
    configure(root, spark={"conf": QUICK | {"spark.executor.memory": "900g", PATIENCE_KEY: 2}})
    assert_fails_briefly(nextpick, project, cluster.url, "no executor in 2 seconds")


class TestInOneSession:
    @pytest.fixture(scope="class")
    @classmethod
    def spark(cls, cluster, tmp_path_factory):
        with spark_session("tests", cluster.url, QUICK, tmp_path_factory.mktemp("spark") / "log") as session:
            yield session

    @pytest.fixture
    def split(self, spark, hdfs):
        """Stages a world's log on HDFS, and gives its buckets."""

        from nextpick.training.spark.buckets import split
        from nextpick.training.spark.staging import stage

        with ExitStack() as runs:

            def buckets_of(world):
                settings = msgspec.structs.replace(world.settings, spark=SparkSettings(folder=hdfs))
                run = runs.enter_context(cluster_for(settings, world.folder, "test"))
                return split(run, world.settings, stage(run, world.settings, world.log, silently))

            yield buckets_of
        assert files_in(spark, hdfs) == []

    @pytest.fixture
    def collected(self, monkeypatch):
        """All that executors send back to the driver, as bytes."""
        from pyspark import RDD

        def collect(rdd, original=RDD.collect):
            result = original(rdd)
            found.extend(zlib.decompress(each) if isinstance(each, bytes) else pickle.dumps(each) for each in result)
            return result

        found = []
        monkeypatch.setattr(RDD, "collect", collect)
        return found

    def test_what_the_ranker_learns_from_is_as_in_a_local_replay(self, split, collected, tmp_path, monkeypatch):
        from nextpick.training.spark import rounds, sample, sources
        from nextpick.training.spark.item_states import item_states, state_of

        # Several blocks, each in a task of its own, as at a large size.
        monkeypatch.setattr(rounds, "_ENTRIES_FOR_A_TASK", 10)
        monkeypatch.setattr(rounds, "_FEW_BUCKETS", 0)
        monkeypatch.setattr(sample, "MOST_EARLIER_EVENTS", 300)
        world, cutoff, weights = fill_shop(World(tmp_path)), NOW - 10 * DAY, {"view": 0.3}
        replay = Replay(world.settings, history := read_history(world.settings, world.log))
        replay.advance(cutoff)
        buckets = split(world)
        states = item_states(buckets, [cutoff])

        found, expected = state_of(world.settings, states.at[cutoff]), replay.engine.state
        for name in ("log_counts", "tallies", "last_times", "rating_totals"):
            np.testing.assert_allclose(getattr(found.counters, name), getattr(expected.counters, name), rtol=1e-12)
        np.testing.assert_allclose(np.sort(found.counters.board_counts), np.sort(expected.counters.board_counts))
        strongest = [state.sessions.log_counts.max(axis=1) for state in (found, expected)]
        np.testing.assert_allclose(*strongest, rtol=0, atol=0.01)

        names = ["neighbours", "pearson", "sequences", "together", "predicted-ratings", "similar-users"]
        (parts,) = sources.fit_from_events(buckets, states, [sources.View(cutoff, weights)], names)
        assert_same_parts(parts, fit_sources(replay, About(event_weights=weights), 1, names).parts)
        assert not any(b"fan10" in each for each in collected)

        def asked(replay, chosen):
            users = {replay.history.users.texts[actor] for actor in replay.history.actors[chosen]}
            known = {user: replay.engine.state.profiles.get(user).events["item"].tolist() for user in users}
            return known, replay.told, len(replay.history.events)

        known, earlier, events = sample.replay_sample(buckets, states, cutoff, asked)
        assert 0 < earlier < 450 < replay.told
        assert events - earlier == len(history.events) - replay.told
        assert known == {user: expected.profiles.get(user).events["item"].tolist() for user in known}
        assert b"fan10" in collected[-1]

    def test_people_get_the_factors_of_local_training(self, split, tmp_path):
        from nextpick.training.spark.item_states import item_states
        from nextpick.training.spark.sources import View, fit_from_events

        world = fill_people(World(tmp_path, "people"))
        replay, buckets = Replay(world.settings, read_history(world.settings, world.log)), split(world)
        replay.finish()
        (parts,) = fit_from_events(buckets, item_states(buckets, [np.inf]), [View(np.inf, {})], ["people"])
        assert list(parts) == ["people"]
        assert_same_parts(parts, fit_sources(replay, About(), 1, ["people"]).parts)

    def test_a_robot_and_a_best_seller_cost_only_so_much(self, split, tmp_path, monkeypatch):
        from nextpick.training.spark import links, staging
        from nextpick.training.spark.item_states import item_states
        from nextpick.training.spark.sources import View, fit_from_events

        monkeypatch.setattr(staging, "MOST_EVENTS_PER_USER", 50)
        monkeypatch.setattr(links, "MOST_ENTRIES_PER_ITEM", 200)
        world = World(tmp_path)
        pairs = [(f"u{n}", item) for n in range(1000) for item in ("hit", "bread" if n % 2 else f"rare{n}")]
        world.send([{"user": user, "item": item, "type": "view"} for user, item in pairs])
        world.send([{"user": "robot", "item": f"page{n}", "type": "view", "time": NOW - n} for n in range(400)])
        buckets, numbers = split(world), read_history(world.settings, world.log).items.codes
        assert len(buckets.survey().times) == 2000 + 50
        (parts,) = fit_from_events(buckets, item_states(buckets, [np.inf]), [View(np.inf, {})], ["neighbours"])
        starts, ends, targets, weights = graph_of(parts["neighbours"])
        first = starts[numbers["hit"]]
        assert targets[first] == numbers["bread"]
        # Exactly, it is 0.700. The sample gives an estimate.
        assert 1e-3 < abs(weights[first] - 0.5**0.5 * 500 / 505) < 0.15
        assert (ends - starts)[[numbers["page49"], numbers["page50"]]].tolist() == [49, 0]

    def test_a_failed_job_is_told_briefly(self, spark, cluster, nextpick, project, monkeypatch):
        monkeypatch.setattr(spark.sparkContext, "pythonExec", "/nowhere/python")
        assert_fails_briefly(nextpick, project, cluster.url, "with the extra `spark`, on every worker")

    def test_a_warehouse_that_the_workers_do_not_see_is_refused(self, spark, tmp_path, monkeypatch):
        from nextpick.warehouse.spark.engine import require_shared

        require_shared(spark, tmp_path)
        # Executors have working folders of their own, so to them this name means another place.
        monkeypatch.chdir(tmp_path)
        with pytest.raises(InvalidInput, match="workers do not see"):
            require_shared(spark, Path())
        assert list(tmp_path.iterdir()) == []

    def test_an_empty_log_is_refused_as_it_is_locally(self, spark, tmp_path):
        with pytest.raises(InvalidInput, match="no events"):
            World(tmp_path, spark={"engine": "spark"}).train()

    @pytest.mark.parametrize("preset", ["media"])
    @pytest.mark.parametrize("scenario", ["for-you", "feed"])
    def test_batch_lists_are_the_local_ones(
        self, spark, hdfs, root, nextpick, project, tmp_path, scenario, monkeypatch
    ):
        monkeypatch.setattr("nextpick.cli.batch.time", type("Clock", (), {"time": lambda: NOW}))
        world = world_in(project)
        world.add(*(film | {"source": "studio", "published": NOW - DAY} for film in films()))
        world.describe("user", [{"id": name, "subscriptions": ["studio"]} for name in ("fan0", "fan1", "读者")])
        world.send(fans(30))
        world.train()
        world.erase("fan2")
        served = project.follower.recommend(Request(user="fan0", scenario="feed"), NOW, None).items
        configure(root, preset="media", spark={"folder": hdfs})
        for engine in ("local", "spark"):
            result = nextpick("batch", tmp_path / f"{engine}.jsonl", "--scenario", scenario, "--engine", engine)
            assert "for 30 users" in result.stdout, result.stderr
        local, distributed = ((tmp_path / f"{engine}.jsonl").read_text() for engine in ("local", "spark"))
        assert distributed == local
        rows = list(map(json.loads, distributed.splitlines()))
        assert {"fan0", "读者"} <= {row["user"] for row in rows}
        if scenario == "feed":
            assert served[0].id not in {row["item"] for row in rows if row["user"] == "fan0"}
        assert files_in(spark, hdfs) == []


def files_in(spark, url):
    path = spark.sparkContext._jvm.org.apache.hadoop.fs.Path(url)
    return list(path.getFileSystem(spark.sparkContext._jsc.hadoopConfiguration()).listStatus(path))
