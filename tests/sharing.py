"""How the tests are shared out under `pytest -n`: a file stays on one worker, as do files that use one Java server."""

import pytest

# They start in this order, before the rest, so that no slow one is left to run alone at the end.
GROUPS = {
    "spark": ("tests/spark/",),
    "hbase": tuple(f"tests/backends/test_{name}" for name in ("state_contract", "hbase", "remote_lists")),
    "kafka": (
        "tests/backends/test_log_contract",
        "tests/backends/test_kafka_log",
        "tests/fleet/test_doctor",
        "tests/connectors/inputs/test_kafka",
        "tests/warehouse/test_spark",
    ),
    "opensearch": ("tests/search/",),
    "fleet": ("tests/fleet/test_end_to_end",),
}


def _group(item):
    return next((name for name, starts in GROUPS.items() if item.nodeid.startswith(starts)), None)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    if hasattr(config, "workerinput"):
        items.sort(key=lambda item: [*GROUPS, None].index(_group(item)))
        for item in items:
            item.add_marker(pytest.mark.xdist_group(_group(item) or item.nodeid.partition("::")[0]))
