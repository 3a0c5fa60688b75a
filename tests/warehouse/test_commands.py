import json
from unittest.mock import MagicMock, Mock

import pytest

from nextpick.cli.wiring import project_in
from nextpick.control.erasure import erase_user
from nextpick.core.errors import Unavailable
from tests.cli.servers import eventually, serving
from tests.warehouse.archives import THEN, event, ids, names_in, stored


@pytest.fixture
def configure(root):
    return lambda lines: (root / "nextpick.toml").write_text(f'[warehouse]\npath = "warehouse"\n{lines}')


@pytest.fixture
def folder(root):
    return root / "warehouse" / "default"


def test_a_file_of_sql_is_tried_and_then_written_back(project, nextpick, configure, root):
    configure('features = ["spend.sql"]')
    sql = "-- 花费\r\nselect user_id, sum(price) as spend\r\nfrom user_events group by user_id;\r\n\r\n"
    (root / "spend.sql").write_bytes(sql.encode("utf-8-sig"))
    assert json.loads(nextpick("warehouse", "sql", root / "spend.sql", "--json").stdout) == []
    project.log.append([event(1, "007", price=2.5)])
    assert "Users changed: 1." in nextpick("warehouse", "features").stdout
    assert project.follower.document("user", "007") == {"spend": 2.5}
    assert "2023-11-14" in nextpick("warehouse", "sql", "SELECT date FROM events").stdout


def test_status_counts_an_erasure_until_it_reaches_the_archive(project, nextpick, configure):
    def waiting():
        return json.loads(nextpick("warehouse", "status", "--json").stdout)["removals_waiting"]

    configure("")
    project.log.append([event(1)])
    nextpick("warehouse", "sync")
    erase_user(project, "ann", THEN)
    assert waiting() == 1
    assert "Rows removed: 1." in nextpick("warehouse", "sync").stdout
    assert waiting() == 0


def test_users_erase_ends_with_the_archive_clean(project, nextpick, configure, folder):
    configure("")
    project.log.append([event(1, "person-to-erase"), event(2, "bystander")])
    nextpick("warehouse", "sync")
    nextpick("users", "erase", "person-to-erase")
    assert names_in(folder, ["person-to-erase", "bystander"]) == ["bystander"]


def test_a_deleted_project_takes_its_archive(nextpick, root):
    nextpick("projects", "create", "other")
    (root / "projects" / "other" / "nextpick.toml").write_text('[warehouse]\npath = "warehouse"')
    with project_in(root, name="other") as project:
        project.log.append([event(1)])
    nextpick("--project", "other", "warehouse", "sync")
    assert ids(root / "warehouse" / "other") == ["1"]
    assert nextpick("projects", "delete", "other", "--yes").exit_code == 0
    assert list((root / "warehouse" / "other").glob("*")) == []


@pytest.mark.parametrize(
    ("settings", "command", "cure"),
    [
        ("", "sync", 'set path = "warehouse"'),
        ('path = "s3://bucket"', "sync", "a folder, or start with hdfs://"),
        ('path = "hdfs:///x"\nengine = "local"', "sync", "only Spark"),
        ('features = ["active_hour"]', "sync", 'Did you mean "active_hours"?'),
        ('path = "w"\ncounts = { n = { type = "veiw", window = "1h" } }', "sync", 'Did you mean "view"?'),
        ('path = "w"', "stream", 'set engine = "spark"'),
        ('path = "w"\nengine = "spark"', "stream", "warehouse sync"),
        ('path = "w"', "features", "There are no features"),
    ],
)
def test_a_mistake_in_the_settings_comes_with_its_cure(nextpick, root, settings, command, cure):
    (root / "nextpick.toml").write_text(f"[warehouse]\n{settings}")
    result = nextpick("warehouse", command)
    assert result.exit_code == 1
    assert cure in result.stderr


@pytest.mark.parametrize(
    ("outcomes", "starts", "code"), [([Unavailable("down")], 1, 1), ([[], Unavailable("down"), []], 2, 0)]
)
def test_the_streaming_job_starts_spark_again_unless_its_first_round_failed(
    project, nextpick, configure, monkeypatch, outcomes, starts, code
):
    pytest.importorskip("pyspark")
    configure('engine = "spark"\ninterval = "1s"')
    opened, rounds = MagicMock(), Mock(side_effect=[*outcomes, KeyboardInterrupt()])
    monkeypatch.setattr("nextpick.cli.warehouse_streaming.open_archive", opened)
    monkeypatch.setattr("nextpick.warehouse.spark.stream.round_from_topic", rounds)
    for name in ("topic_of", "log_to_standard_error", "signal"):
        monkeypatch.setattr(f"nextpick.cli.warehouse_streaming.{name}", Mock())
    assert (nextpick("warehouse", "stream").exit_code, opened.call_count) == (code, starts)


def test_a_server_archives_counts_and_erases_in_the_background(nextpick, root, configure, folder):
    configure('interval = "1s"\ncounts = { views_1h = { type = "view", window = "1h" } }')
    key = nextpick("keys", "create", "--role", "server").stdout.strip()
    with serving(root, "--no-train", "--workers", "1") as server, server.client(key) as client:
        client.post("/v1/events", json=[{"type": "view", "user": user, "item": "milk"} for user in ("ann", "bob")])
        eventually(lambda: client.get("/v1/items/milk").json().get("views_1h") == 2)
        for least, expected in ((2, ["milk"]), (3, [])):
            answer = client.post("/v1/recommend", json={"filter": f"views_1h >= {least}"}).json()
            assert [item["id"] for item in answer["items"]] == expected
        client.delete("/v1/users/ann")
        eventually(lambda: client.get("/v1/items/milk").json().get("views_1h") == 1)
    assert [row["user_id"] for row in stored(folder)] == ["bob"]
