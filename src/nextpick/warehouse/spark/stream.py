"""Archives the topic with Structured Streaming.

The query has no state, and its checkpoint holds only offsets. Spark may give a micro-batch twice, so each one adds only
the keys that the files lack.
"""

import logging
import re
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from pyspark.errors import StreamingQueryException
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as sql

from nextpick.control.project import Project
from nextpick.core.errors import InvalidInput, NextpickError, Unavailable
from nextpick.training.spark.failures import explained, explanation
from nextpick.warehouse.archive import CHECKPOINT, STREAM, Archive
from nextpick.warehouse.following import copy_log, follow_log
from nextpick.warehouse.forgetting import restore
from nextpick.warehouse.rounds import finish_round
from nextpick.warehouse.spark.engine import SparkEngine, fetched
from nextpick.warehouse.spark.messages import (
    STREAMED,
    Topic,
    decoded,
    earlier_parts,
    earliest_time,
    labelled,
    whole_lists,
)

BATCH_MESSAGES = 500_000

logger = logging.getLogger(__name__)


class _Gap(Unavailable):
    """The topic no longer holds messages that the stream had yet to read."""


def round_from_topic(project: Project, archive: Archive, topic: Topic, root: Path) -> list[str]:
    """Reads to where the topic ends now, and returns the failures of features."""
    with explained(None), archive.locked():
        try:
            _catch_up(project, archive, topic)
        except _Gap:
            logger.warning("The topic has lost messages that were not archived. They are copied from the log.")
            archive.note(done={work: at for work, at in archive.state.done.items() if work != STREAM})
            _catch_up(project, archive, topic)
        return finish_round(project, archive, root, time.time())


def _catch_up(project: Project, archive: Archive, topic: Topic) -> None:
    # The log comes first, so that erasures are carried out even while Kafka is down.
    if STREAM in archive.state.done:
        follow_log(project, archive, time.time())
    else:
        archive.files.delete(CHECKPOINT)
        copy_log(project, archive, time.time())
        archive.note(mixed=True, unfinished={})
    _drain(project, archive, topic)
    archive.note_done(STREAM, time.time())


def _drain(project: Project, archive: Archive, topic: Topic) -> None:
    engine = archive.engine
    assert isinstance(engine, SparkEngine)
    failures: list[Exception] = []

    def store(batch: DataFrame, _: int) -> None:
        try:
            _store(project, archive, engine, topic, batch)
        except (NextpickError, OSError) as error:
            failures.append(error)
            raise

    options = {"startingOffsets": "earliest", "maxOffsetsPerTrigger": str(BATCH_MESSAGES)} | topic.options
    source = engine.spark.readStream.format("kafka").options(**options, includeHeaders=True, failOnDataLoss=True)
    with _connector_explained():
        # By a pattern, since the topic is made only with the project's first record.
        messages = source.option("subscribePattern", re.escape(topic.name)).load()
    writer = messages.writeStream.foreachBatch(store).option("checkpointLocation", f"{engine.files.url}/{CHECKPOINT}")
    query = writer.trigger(availableNow=True).start()
    try:
        # A wait with no end would not hear a signal.
        while not query.awaitTermination(1):
            pass
    except StreamingQueryException as error:
        raise failures[0] if failures else _failure(str(error), topic) from None
    finally:
        query.stop()
        engine.spark.streams.resetTerminated()


def _store(project: Project, archive: Archive, engine: SparkEngine, topic: Topic, batch: DataFrame) -> None:
    now, people = time.time(), project.settings.preset == "people"
    # A long backlog must not hold erasures up.
    follow_log(project, archive, now)
    with ExitStack() as held:

        def kept(rows: DataFrame) -> DataFrame:
            held.callback(rows.unpersist, blocking=True)
            return rows.persist()

        messages = kept(labelled(batch))
        if (earliest := earliest_time(messages)) is None:
            return
        if archive.state.unfinished:
            messages = kept(messages.unionByName(earlier_parts(engine.spark, topic, archive.state.unfinished)))
        messages, unfinished = whole_lists(messages, earliest)
        rows = kept(decoded(messages, archive.state.doubts, people=people))
        found = rows.groupBy("target", sql.col("date").cast("string").alias("day"), "doubted").count().collect()

        new, doubted = {}, {}
        for table in STREAMED:
            if groups := [group for group in found if group.target == table.name]:
                stored = archive.may_hold(table, {group.day for group in groups}, now)
                new[table] = engine.unseen(table, rows.where(sql.col("target") == table.name), stored)
                if any(group.doubted for group in groups):
                    new[table] = kept(new[table])
                    names = sql.col(table.key).alias("key"), sql.col(table.owner).alias("owner")
                    doubted[table] = fetched(new[table].where("doubted").select(*names))

        # The topic keeps an erased user's messages until they expire. For anyone who may be one, the log decides.
        before = {table: set(archive.parts(table)) for table in doubted}
        restore(archive, project.log, doubted, now, people=people)
        with archive.changing(unfinished=unfinished) as change:
            for table, fresh in new.items():
                turn = sql.row_number().over(Window.partitionBy(table.key).orderBy("sent", "offset"))
                believed = fresh.where("NOT doubted")
                if table in doubted:
                    # The log may just have given the row of a key that the batch also holds in a believed message.
                    believed = engine.unseen(table, believed, sorted({*archive.parts(table)} - before[table]))
                first = believed.withColumn("turn", turn).where("turn = 1")
                engine.write(first.select(*table.schema, "date"), change.draft(table))


def _failure(trace: str, topic: Topic) -> Unavailable:
    if "failOnDataLoss" in trace:
        return _Gap(f"The topic {topic.name} lost messages while they were being read. Run this again.")
    if re.search(
        r"kafka\.common\.errors\.\w*(Timeout|Authentication|Authorization)|Failed to create new KafkaAdmin", trace
    ):
        return Unavailable(
            f"Spark cannot read {topic.name} from Kafka at {topic.options['kafka.bootstrap.servers']}. Check that the "
            "brokers are up, that every worker reaches them, and the login in `log` under [backends]."
        )
    return Unavailable(explanation(trace))


@contextmanager
def _connector_explained() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if not re.search("Failed to find (the )?data source", str(error)):
            raise
        raise InvalidInput(
            "Spark lacks its Kafka connector. Add org.apache.spark:spark-sql-kafka-0-10_2.13, at Spark's own version, "
            "to spark-submit's --packages, or to spark.jars.packages under [spark.conf]."
        ) from None
