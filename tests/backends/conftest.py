"""To put a back end through a contract suite, add it to a fixture here."""

from contextlib import closing

import pytest

from nextpick.backends.opening import open_log, open_store
from nextpick.core.backend_settings import BackendSettings
from nextpick.storage.memory import MemoryStateStore


@pytest.fixture(params=["sqlite", "postgres", "kafka"])
def log(request, tmp_path, server_url, unique_name):
    urls = BackendSettings(
        database=None if request.param == "sqlite" else server_url("postgres"),
        log=server_url("kafka") if request.param == "kafka" else None,
    )
    with closing(open_log(urls, unique_name, tmp_path)) as opened:
        yield opened


@pytest.fixture(params=["sqlite", "memory", "postgres", "redis", "hbase"])
def store(request, tmp_path, server_url, unique_name):
    if request.param == "memory":
        yield MemoryStateStore()
        return
    url = None if request.param == "sqlite" else server_url(request.param)
    with closing(open_store(url, unique_name, tmp_path)) as opened:
        yield opened
