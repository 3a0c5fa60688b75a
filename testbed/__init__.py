"""Installs real servers, and runs them on loopback for the tests and benchmarks. See `python -m testbed --help`."""

from importlib import import_module

from testbed.server import Server

NAMES = ("postgres", "redis", "mariadb", "nginx", "kafka", "hbase", "opensearch", "hdfs", "spark", "sparkkafka")


def kind_of(name: str) -> type[Server]:
    return import_module(f"testbed.{name}").SERVER
