"""The streaming job, on real Kafka, PostgreSQL and HDFS."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import msgspec
import pytest

from nextpick.cli.wiring import project_in
from nextpick.control.documents import merge_guest
from nextpick.control.erasure import erase_user, purge
from nextpick.core.errors import Unavailable
from nextpick.core.records import Edit, Event, Merge, Retraction
from nextpick.warehouse.following import copy_log
from nextpick.warehouse.opening import open_archive
from testbed.spark import QUICK_JAVA
from tests.warehouse.archives import (
    DAY,
    THEN,
    configured,
    event,
    expected_hours,
    expected_replies,
    history,
    ids,
    local_archive,
    names_in,
    slot_mate,
    stored,
)

SMALL = {
    "spark.sql.shuffle.partitions": "2",
    "spark.driver.extraJavaOptions": " ".join(QUICK_JAVA),
    # Compiling each query takes longer than running it on so few rows.
    "spark.sql.codegen.wholeStage": "false",
}
# For a machine under load.
PATIENT = 'kafka = { "kafka.default.api.timeout.ms" = "180000", "kafka.request.timeout.ms" = "90000" }'
# Dies with one of a batch's files published and the others not.
DYING_JOB = """
import os, signal
from nextpick.cli.main import main
from nextpick.warehouse.files import LocalFiles

def move_and_die(files, source, target, move=LocalFiles.move):
    move(files, source, target)
    if target.startswith("events/"):
        os.killpg(0, signal.SIGKILL)

LocalFiles.move = move_and_die
main()
"""


@pytest.fixture(scope="module")
def connector(server_url):
    return server_url("sparkkafka")


@pytest.fixture(scope="module")
def spark(connector, tmp_path_factory):
    from nextpick.training.spark.session import spark_session

    folder = tmp_path_factory.mktemp("spark")
    hive = {
        "spark.sql.catalogImplementation": "hive",
        "spark.sql.warehouse.dir": str(folder),
        "spark.hadoop.hive.exec.scratchdir": str(folder / "scratch"),
        "spark.hadoop.javax.jdo.option.ConnectionURL": "jdbc:derby:memory:metastore;create=true",
        "spark.driver.extraJavaOptions": f"{' '.join(QUICK_JAVA)} -Dderby.stream.error.file={folder}/derby.log",
    }
    with spark_session("tests", "local[2]", SMALL | hive | {"spark.jars": connector}, folder / "spark.log") as session:
        yield session


@pytest.fixture
def root(tmp_path):
    """Never yet opened, so that a test can choose its back ends."""
    (folder := tmp_path / "data").mkdir()
    (folder / "nextpick.toml").touch()
    return folder


@pytest.fixture
def fleet(root, preset, spark, server_url, postgres_url, unique_name, monkeypatch):
    """Opens the project on Kafka, with these lines under [warehouse]."""
    # Each is a task in every job.
    monkeypatch.setattr("nextpick.backends.kafka.topic.PARTITIONS", 2)

    @contextmanager
    def opened(lines='path = "warehouse"'):
        backends = f'database = "{postgres_url}"\nlog = "{server_url("kafka")}/{unique_name}"'
        warehouse = f'engine = "spark"\n{PATIENT}\n{lines}'
        (root / "nextpick.toml").write_text(f'preset = "{preset}"\n[backends]\n{backends}\n[warehouse]\n{warehouse}')
        with project_in(root) as project:
            yield project

    return opened


@pytest.fixture
def folder(root):
    return root / "warehouse" / "default"


@pytest.fixture
def stream(nextpick):
    def run():
        result = nextpick("warehouse", "stream", "--once")
        assert result.exit_code == 0, result.output

    return run


@pytest.fixture
def produce(server_url, unique_name):
    """Sends what a writer of the log would, or something else."""

    def send(value, header=None, key="ann"):
        from confluent_kafka import Producer

        producer = Producer({"bootstrap.servers": server_url("kafka").removeprefix("kafka://")})
        value = value if isinstance(value, bytes) else msgspec.json.encode(value)
        producer.produce(f"{unique_name}.default", value, key, headers=header and {"nextpick": header})
        assert producer.flush(60) == 0

    return send


def append_past_kafka(project, records):
    """As `migrate` does."""
    from nextpick.backends.postgres.log import PostgresLog

    with closing(PostgresLog(project.settings.backends.database, project.name)) as log:
        log.append(records)


def rows(frame):
    return sorted(map(repr, frame.collect()))


def test_both_writers_give_the_same_tables_to_spark_sql_and_to_hive(
    fleet, spark, stream, nextpick, server_url, unique_name, tmp_path
):
    url, now = f"{server_url('hdfs')}/{unique_name}", time.time()
    records = [*history(events=200), *(event(f"fresh {n}", "007", "李雷", time=now) for n in range(3))]
    features = 'features = ["active_hours", "reply_time"]\ncounts = { views_1h = { type = "view", window = "1h" } }'
    with fleet(f'path = "{url}"') as project:
        append_past_kafka(project, records[:40])
        stream()
        with fleet(f'path = "{url}"\n{features}'):
            # Among them are some that the log had before the topic, and one that comes twice in the batch.
            project.log.append([record for record in records[30:] if type(record) is not Merge] + records[-2:-1])
            project.log.merge(next(record for record in records if type(record) is Merge))
            project.log.append([event(n, "erased", time=THEN + n * DAY) for n in (-2, -1)])
            erase_user(project, "erased", now)
            stream()
        replies = expected_replies(records)
        for user, expected in expected_hours(records).items():
            fields = project.follower.document("user", user)
            assert {name: fields[name] for name in expected} == expected
            assert fields["reply_seconds"] == pytest.approx(replies[user])
        assert project.follower.document("item", "李雷") == {"views_1h": 3}

        with fleet(f'path = "{url}"'):
            erase_user(project, "user-0", now)
            assert nextpick("warehouse", "sync").exit_code == 0
            statements = nextpick("warehouse", "ddl").stdout.split(";")[:-1]
        with (embedded := local_archive(project, tmp_path / "embedded")).locked():
            copy_log(project, embedded, now)

    # The features ran in this session, and their views would hide Hive's tables.
    for view in ("events", "edits", "merges", "user_events"):
        spark.catalog.dropTempView(view)
    for statement in statements:
        spark.sql(statement)
    # Hive's own reader, in place of Spark's.
    spark.conf.set("spark.sql.hive.convertMetastoreParquet", "false")
    for table in ("events", "edits", "merges"):
        plain = spark.read.parquet(f"{tmp_path}/embedded/{table}")
        assert spark.read.parquet(f"{url}/default/{table}").schema == plain.schema
        in_hive = spark.table(f"nextpick_default.{table}")
        assert "HiveTableRelation" in in_hive._jdf.queryExecution().executedPlan().toString()
        assert rows(in_hive) == rows(plain) != []
    kept = [record for record in records if type(record) is Event and record.user != "user-0"]
    assert spark.table("nextpick_default.user_events").count() == len(kept)
    spark.sql(f"CREATE TABLE embedded LIKE nextpick_default.events LOCATION '{tmp_path}/embedded/events'")
    spark.sql("MSCK REPAIR TABLE embedded")
    assert rows(spark.table("embedded")) == rows(spark.read.parquet(f"{url}/default/events"))


def test_a_killed_job_and_a_lost_checkpoint_double_nothing(fleet, stream, produce, folder, root, connector, tmp_path):
    import pyspark

    with fleet() as project:
        project.log.append([event("first")])
        stream()
        project.log.append([event(n, time=THEN + n * DAY) for n in range(4)])
        project.log.append([event(0, time=THEN + 50 * DAY), event("first", time=THEN + 50 * DAY)])
        produce(event("half"), "1 finished-later 0 2")
        produce(event("never stored"), "1 abandoned 0 2")
        produce(event("from another program"))
        produce(b"\xff not a record", "1 bad 0 1")

        (job := tmp_path / "job.py").write_text(DYING_JOB)
        submit = [Path(pyspark.__file__).with_name("bin") / "spark-submit", "--master", "local[1]", "--jars", connector]
        submit += [part for key, value in SMALL.items() for part in ("--conf", f"{key}={value}")]
        variables = {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_DIRS": str(tmp_path)}
        variables |= {"SPARK_HOME": str(Path(pyspark.__file__).parent), "SPARK_LOCAL_IP": "127.0.0.1"}
        command = [*submit, job, "--dir", root, "warehouse", "stream", "--once"]
        killed = subprocess.Popen(command, env=os.environ | variables, start_new_session=True)
        try:
            assert killed.wait(600) == -signal.SIGKILL
        finally:
            with suppress(ProcessLookupError):
                os.killpg(killed.pid, signal.SIGKILL)
        assert ids(folder) == ["0", "first"]

        produce(event("other half"), "1 finished-later 1 2")
        stream()
        project.log.append([event("last")])
        shutil.rmtree(folder / "_stream")
        stream()
        logged = [record for record in project.log.read(0, 100).records if type(record) is Event]
    assert ids(folder) == ["0", "1", "2", "3", "first", "half", "last", "other half"]
    assert {(row["event_id"], row["unix_time"]) for row in stored(folder)} == {(each.id, each.time) for each in logged}


@pytest.mark.parametrize("preset", ["shop", "people"])
def test_erasure_reaches_the_files_though_the_topic_still_holds_the_user(fleet, stream, folder, preset):
    now, mate = time.time(), slot_mate("the-account")
    users = ["the-account", "the-guest", mate]
    with fleet() as project:
        project.log.append([event(n, user, time=now) for n, user in enumerate(users)])
        stream()
        assert names_in(folder, users) == users
        project.log.append([Edit("user", user, {"mail": f"{user}@example.com"}, now) for user in users])
        if preset == "people":
            project.log.append([Edit("item", "the-account", {"title": "a secret"}, now)])
        project.log.append([event(n, user, time=now) for n, user in enumerate(users, 3)])
        merge_guest(project, "the-guest", "the-account", now)
        project.log.append([event("taken back", "bob", time=now)])
        project.log.append([Retraction("bob", "milk", [project.log.last_position()])])
        erase_user(project, "the-account", now)
        purge(project)
        stream()
    assert names_in(folder, [*users, "a secret", "taken back"]) == [mate]
    assert (ids(folder), len(stored(folder, "edits"))) == (["2", "5"], 1)


def test_what_the_topic_lost_is_copied_from_the_log(fleet, stream, folder, server_url, unique_name):
    from confluent_kafka import OFFSET_END, TopicPartition
    from confluent_kafka.admin import AdminClient

    admin = AdminClient({"bootstrap.servers": server_url("kafka").removeprefix("kafka://")})
    topic = f"{unique_name}.default"
    with fleet() as project:
        project.log.append([event("read")])
        stream()
        project.log.append([event("expired")])
        ends = [
            TopicPartition(topic, number, OFFSET_END) for number in admin.list_topics(topic).topics[topic].partitions
        ]
        for deleted in admin.delete_records(ends).values():
            deleted.result(60)
        project.log.append([event("kept")])
        stream()
    assert ids(folder) == ["expired", "kept", "read"]


def test_with_kafka_down_the_job_says_so_and_still_erases(project, spark, root, folder, connector):
    from nextpick.warehouse.spark.messages import Topic
    from nextpick.warehouse.spark.stream import round_from_topic

    project = configured(project, engine="spark")
    project.log.append([event(1, "gone"), event(2)])
    with (embedded := local_archive(project, folder)).locked():
        copy_log(project, embedded, THEN)
    erase_user(project, "gone", THEN)
    brief = {"kafka.default.api.timeout.ms": "500", "kafka.request.timeout.ms": "500", "fetchOffset.numRetries": "1"}
    with socket.socket() as deaf, open_archive(project, root) as archive:
        deaf.bind(("127.0.0.1", 0))
        topic = Topic("nextpick.default", {"kafka.bootstrap.servers": f"127.0.0.1:{deaf.getsockname()[1]}", **brief})
        with pytest.raises(Unavailable, match="brokers are up"):
            round_from_topic(project, archive, topic, root)
    assert ids(folder) == ["2"]
