"""What is checked, and what can go wrong, with no cluster."""

import sys
import tomllib

import msgspec
import pytest

from nextpick.core.settings import Settings
from nextpick.training.spark.cluster import for_executors
from nextpick.training.spark.failures import explanation
from testbed.server import free_port


def settings_from(text):
    return msgspec.convert(tomllib.loads(text), Settings)


def test_properties_may_be_written_in_any_way_that_toml_allows(monkeypatch):
    monkeypatch.setenv("SECRET", "hush")
    settings = settings_from(
        """
        [spark.conf]
        spark.executor.memory = "4g"
        spark.cores.max = 8
        "spark.ui.enabled" = true
        spark.jars = ["a.jar", "b.jar"]
        spark.authenticate.secret = "${SECRET}"
        """
    )
    assert settings.spark.properties() == {
        "spark.executor.memory": "4g",
        "spark.cores.max": "8",
        "spark.ui.enabled": "true",
        "spark.jars": "a.jar,b.jar",
        "spark.authenticate.secret": "hush",
    }
    with pytest.raises(msgspec.ValidationError, match='starts with "spark'):
        settings_from('[spark.conf]\nexecutor.memory = "4g"')


def test_no_password_is_sent_to_executors():
    settings = settings_from('preset = "news"\n[backends]\ndatabase = "postgresql://me:hush@db/next"')
    sent = for_executors(settings)
    assert (sent.preset, b"hush" in msgspec.json.encode(sent)) == ("news", False)


def test_a_master_is_refused_for_local_training(nextpick):
    assert "--master is for Spark" in nextpick("train", "--engine", "local", "--master", "local[2]").stderr


def test_a_missing_extra_is_named(nextpick, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    assert 'pip install ".[spark]"' in nextpick("train", "--engine", "spark").stderr


def test_a_missing_java_is_named(nextpick, monkeypatch, tmp_path):
    pytest.importorskip("pyspark")
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    result = nextpick("train", "--engine", "spark")
    assert (result.exit_code, "Install Java" in result.stderr) == (1, True)


def test_an_unreachable_master_is_named(nextpick):
    pytest.importorskip("pyspark")
    master = f"spark://127.0.0.1:{free_port()}"
    result = nextpick("train", "--master", master)
    assert (result.exit_code, f"No Spark master answers at {master}" in result.stderr) == (1, True)


def test_a_trace_is_cut_to_its_first_cause_with_no_password():
    trace = """org.apache.spark.SparkException: Job aborted due to stage failure: Task 0 failed 4 times
        at org.apache.spark.scheduler.DAGScheduler.abortStage(DAGScheduler.scala:1)
    Caused by: java.net.UnknownHostException: s3a://key:hush@store/models
        at java.base/java.net.InetAddress.getByName(InetAddress.java:1)"""
    assert explanation(trace) == (
        "Spark failed: java.net.UnknownHostException: s3a://store/models. "
        "Check the address, and that the server there is up."
    )
