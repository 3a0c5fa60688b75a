import logging
from types import SimpleNamespace

import pytest
from litestar.testing import TestClient
from prometheus_client.parser import text_string_to_metric_families

from nextpick.api.app import create_app
from nextpick.api.http.edge import PROBLEM_LINES_PER_SECOND
from nextpick.api.http.exchange import Exchange
from nextpick.cli.init import create_project
from nextpick.cli.wiring import project_in
from nextpick.core.access_settings import OperationsSettings
from nextpick.core.errors import Unavailable

VIEW = {"type": "view", "user": "ann", "item": "a", "id": "e-1"}


def samples(reply):
    return [sample for family in text_string_to_metric_families(reply.text) for sample in family.samples]


def total(reply, name, **labels):
    return sum(s.value for s in samples(reply) if s.name == f"nextpick_{name}" and labels.items() <= s.labels.items())


def test_metrics_count_requests_events_and_answers(api):
    api.post("/v1/recommend")
    api.post("/v1/events", json=[VIEW, VIEW])
    api.post("/v1/recommend", json={"count": 0})
    scrape = api.get("/metrics")
    assert scrape.headers["content-type"].startswith("text/plain; version=0.0.4")
    assert [total(scrape, "requests_total", route="/v1/recommend", status=code) for code in ("200", "422")] == [1, 1]
    assert total(scrape, "request_seconds_bucket", route="/v1/recommend", le="+Inf") == 2
    assert total(scrape, "request_seconds_sum", route="/v1/recommend") > 0
    assert [total(scrape, "events_total", outcome=outcome) for outcome in ("accepted", "duplicate")] == [1, 1]
    assert total(scrape, "answers_total", scenario="for-you", outcome="empty") == 1
    assert total(scrape, "untrained_records") == 1


def test_no_request_can_add_a_label_value(api):
    def series_after(word):
        api.get(f"/v1/users/{word}")
        api.get(f"/{word}")
        api.request(word.upper(), "/v1/events")
        api.post("/v1/recommend", json={"scenario": word})
        api.get("/metrics")
        return {(sample.name, *sample.labels.values()) for sample in samples(api.get("/metrics"))}

    assert series_after("first") == series_after("second")


def test_a_project_sees_only_its_own_figures(root, project, keys, bearer):
    create_project(root, "shop", "other")
    with project_in(root, name="other") as other:
        client = TestClient(create_app({"default": project, "other": other}, keys))
        client.post("/v1/events", json=VIEW, headers=bearer("server", "other"))
        client.get("/v1/keys", headers=bearer("server", "other"))
        for name, count in (("default", 0), ("other", 2)):
            scrape = client.get("/metrics", headers=bearer("admin", name))
            assert {sample.labels["project"] for sample in samples(scrape)} == {name}
            assert total(scrape, "requests_total") == count


def test_a_request_id_is_made_or_echoed(api):
    assert len({api.get("/health").headers["x-request-id"] for _ in range(3)}) == 3
    reply = api.get("/nowhere", headers={"X-Request-Id": "trace-17"})
    assert reply.headers["x-request-id"] == reply.json()["request_id"] == "trace-17"
    for unfit in ("a b", "a" * 129, api.headers["Authorization"].split()[1]):
        assert api.get("/health", headers={"X-Request-Id": unfit}).headers["x-request-id"] != unfit


def test_refusals_are_logged_by_template_and_cannot_flood_the_log(api, keys, caplog, monkeypatch):
    caplog.set_level(logging.INFO, "nextpick.requests")
    monkeypatch.setattr("nextpick.api.http.edge.time", SimpleNamespace(monotonic=lambda: 5.0, perf_counter=lambda: 0))
    api.get("/health")
    for _ in range(2 * PROBLEM_LINES_PER_SECOND):
        api.get("/v1/users/ann@example.com")
    lines = [record for record in caplog.records if record.name == "nextpick.requests"]
    assert len(lines) == PROBLEM_LINES_PER_SECOND + 1
    caller = keys.list("default")[0].id
    assert lines[0].fields.items() >= {"route": "/v1/users/{id}", "status": 404, "caller": caller}.items()


def test_the_server_is_not_ready_while_its_log_cannot_be_read(api, project, refusal, monkeypatch):
    def broken():
        raise Unavailable("log.db cannot be used.")

    assert api.head("/health").status_code == 200
    monkeypatch.setattr(project.log, "last_position", broken)
    refusal(api.get("/health"), 503)
    assert api.head("/health").status_code == 503


@pytest.mark.parametrize(
    ("peer", "forwarded", "address"),
    [
        ("192.0.2.1", "198.51.100.1", "192.0.2.1"),
        ("127.0.0.1", "", None),
        ("127.0.0.1", "198.51.100.1, 192.0.2.1:5000, 127.0.0.2", "192.0.2.1"),
        ("::ffff:127.0.0.1", "[2001:db8::17]:5000", "2001:db8::/64"),
        ("::1", "anything", "unknown"),
    ],
)
def test_an_address_is_taken_only_from_a_trusted_proxy(peer, forwarded, address):
    service = SimpleNamespace(operations=OperationsSettings())
    assert Exchange(service, "", peer, {b"x-forwarded-for": forwarded.encode()}).address() == address


def test_a_planned_stop_logs_no_error(project, keys, caplog):
    with TestClient(create_app({project.name: project}, keys, is_draining=lambda: True)) as client:
        assert client.get("/health").status_code == 503
    assert [record.message for record in caplog.records if record.levelname == "ERROR"] == []
