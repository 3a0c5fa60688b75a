from itertools import count

import pytest
from litestar.testing import TestClient

from nextpick.api.app import create_app
from nextpick.control.documents import merge_guest
from nextpick.core.intake import edit_records
from nextpick.core.records import Event
from nextpick.core.times import DAY
from nextpick.engine.follower import answer_id
from nextpick.experiments.definition import read_definition
from nextpick.experiments.ledger import Series
from nextpick.experiments.performance import ReportQuery
from nextpick.experiments.served_lists import ServedList

START = 1_700_006_400.0


class Shop:
    """A project with its own clock, which moves on a minute with each step."""

    def __init__(self, project):
        self.project, self.now, self._ids = project, START, count()

    def stock(self, *items):
        self.project.log.append(edit_records("item", items, self.project.follower.field_types("item"), self.now))

    def show(self, user, *items, scenario="for-you"):
        self.now += 60
        serving = self.project.experiments.scenario_for(scenario, user)
        series, id = Series(scenario, serving.version, "", "http", *serving[3:]), answer_id(self.now)
        self.project.attribution.recorder.add(ServedList(id, user, list(items), False, series, self.now, self.now))
        return id

    def do(self, user, type, item, time=None, **details):
        self.now += 60
        self.project.log.append([Event(f"e{next(self._ids)}", type, user, item, time or self.now, self.now, **details)])

    def log_in(self, guest, user):
        merge_guest(self.project, guest, user, self.now)

    def wait(self, days):
        self.now += days * DAY

    def report(self, **query):
        self.now += 60
        return self.project.attribution.report(ReportQuery(**{"since": "100d"} | query), self.now)

    def figures(self):
        return {row.scenario: row.figures for row in self.report().rows}

    def start(self, name="test", **definition):
        variants = [{"name": "control"}, {"name": "b", "changes": {"sources": ["new"]}}]
        definition = read_definition({"name": name, "variants": variants} | definition)
        return self.project.experiments.start(definition, self.now, salt=name)

    def users_in(self, variant, how_many, prefix="user"):
        users = (f"{prefix}{number}" for number in count())
        chosen = (user for user in users if self.project.experiments.scenario_for(None, user).variant == variant)
        return [next(chosen) for _ in range(how_many)]

    def findings(self, name="test"):
        self.now += 60
        self.project.attribution.catch_up(self.now)
        return self.project.experiments.report(name, self.now)


@pytest.fixture
def shop(project):
    return Shop(project)


@pytest.fixture
def api(project, keys):
    """With an admin key, and twenty items."""
    with TestClient(create_app({project.name: project}, keys)) as client:
        client.headers["Authorization"] = f"Bearer {keys.create(project.name, 'admin', '', 1.0)}"
        client.post("/v1/items", json=[{"id": f"i{n}", "price": n, "category": "c"} for n in range(20)])
        yield client


@pytest.fixture
def no_settling(monkeypatch):
    monkeypatch.setattr("nextpick.experiments.joining.SETTLE_SECONDS", 0)
