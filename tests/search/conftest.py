import os

import pytest

from tests.search.asking import cluster


@pytest.fixture(scope="session")
def new_search_url(server_url):
    """Gives a prefix of its own on the shared cluster, which may be slow to answer on a busy machine."""
    return lambda: f"{server_url('opensearch')}/t{os.urandom(6).hex()}?timeout=60"


@pytest.fixture
def search_url(new_search_url):
    yield (url := new_search_url())
    cluster(url, "DELETE", "/{}.*")
