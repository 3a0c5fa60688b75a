"""Whatever a project is sent, and however its workers lag, save and restart, each agrees with a rebuild."""

import shutil
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from nextpick.cli.init import create_project
from nextpick.cli.wiring import project_in
from nextpick.control.erasure import erase_user, purge
from nextpick.core.records import Declaration, Deletion, Edit, Event, Merge, Retraction
from nextpick.engine.follower import Follower
from nextpick.storage.memory import MemoryStateStore

NAMES, NOW = list("abc"), 8000.0
# More words than an item keeps, so that the choice among them depends on what other items held at the time.
LONG, OTHER = (" ".join(f"word{number}" for number in range(start, start + 80)) for start in (0, 40))

names, workers = st.sampled_from(NAMES), st.integers(0, 1)
# Late, on time, a little ahead, and far ahead.
times = st.sampled_from([0.0, 3000.0, 7000.0, 7500.0, NOW, 9000.0, 4e9])
types = st.sampled_from(["view", "purchase", "rate", "rate", "like", "block", "impression", "tag"])
# Few ids, so that some come twice.
events = st.builds(
    Event, st.integers(0, 25).map(str), types, names, names, times, st.just(NOW), st.integers(1, 5), text=names
)
titles = st.sampled_from([None, "red apple", LONG, OTHER])
fields = st.fixed_dictionaries(
    {}, optional={"title": titles, "group": st.sampled_from([None, "g"]), "available": st.booleans()}
)
edits = st.builds(Edit, st.sampled_from(["item", "item", "user"]), names, fields, st.just(NOW), st.booleans())
sending = st.tuples(st.just("send"), st.lists(events | edits, min_size=1, max_size=5))
steps = st.one_of(
    sending,
    sending,
    sending,
    st.tuples(st.sampled_from(["delete", "erase", "retract"]), names),
    st.tuples(st.just("merge"), st.permutations(NAMES)),
    st.tuples(st.sampled_from(["catch_up", "checkpoint", "purge", "restart", "lose_checkpoint"]), workers),
)


class Site:
    def __init__(self, root, preset, stack):
        create_project(root, preset)
        self.root, self.stack, self.has_lost_events = root, stack, False
        self.workers = [stack.enter_context(project_in(root)) for _ in range(2)]
        self.log = self.workers[0].log
        self.send([Declaration("item", {"title": "text", "group": "text", "available": "boolean"})])

    def send(self, records):
        self.log.append(records)

    def delete(self, item):
        self.send([Deletion("item", item, NOW)])

    def erase(self, user):
        erase_user(self.workers[0], user, NOW)
        self.has_lost_events = True

    def retract(self, user):
        batch = self.log.records_of(user)
        own = [(at, each) for at, each in zip(batch.positions, batch.records, strict=True) if type(each) is Event]
        for position, event in own[:1]:
            self.send([Retraction(event.user, event.item, [position])])
            # What a rating replaces is read from the stored profile, which may have lost it already.
            self.has_lost_events |= event.type == "rate"

    def merge(self, order):
        if self.workers[0].settings.preset != "people":
            self.log.merge(Merge(order[0], order[1], NOW))

    def catch_up(self, worker):
        self.workers[worker].follower.maintain()

    def checkpoint(self, worker):
        self.workers[worker].follower.checkpoint()

    def purge(self, worker):
        purge(self.workers[worker])

    def restart(self, worker):
        self.workers[worker] = self.stack.enter_context(project_in(self.root))

    def lose_checkpoint(self, worker):
        for folder in self.workers[0].folder.glob("checkpoints/*/"):
            shutil.rmtree(folder)
        self.restart(worker)


def named(follower):
    """All that is known of anyone or anything by name."""
    with follower.reading() as engine:
        state, catalog = engine.state, engine.state.catalog
        return {
            "ids": catalog.ids.texts,
            "catalog": [column[: len(catalog)].tolist() for column in (catalog.described, catalog.deleted)],
            "documents": state.documents.get_many(NAMES),
            "profiles": [
                (fields, sorted(rows[["position", "item", "type"]].tolist()))
                for fields, rows in state.profiles.get_many(NAMES)
            ],
        }


def anonymous(follower):
    """An erased user's events stay in these until a rebuild, which no longer finds them in the log."""
    with follower.reading() as engine:
        state, count = engine.state, len(engine.state.catalog)
        counters, catalog = state.counters, state.catalog
        return {
            "times": [rows["time"].tolist() for _, rows in state.profiles.get_many(NAMES)],
            "catalog": [column[:count].tolist() for column in (catalog.offered, catalog.leaders, catalog.arrived)],
            "types": state.event_counts.tolist(),
            "counts": [array[:count].round(6).tolist() for array in (counters.log_counts, counters.tallies)],
            "followers": state.sessions.followers[:count].tolist(),
            "terms": [sorted(state.content.row(item).tolist()) for item in range(count)],
        }


def retitled(item, title, partial=True):
    return Edit("item", item, {"title": title}, NOW, partial)


@pytest.mark.parametrize("preset", ["shop", "people"])
@settings(max_examples=25)
@given(st.lists(steps, min_size=6, max_size=16))
@example(
    [
        ("send", [retitled("a", LONG), retitled("b", LONG), retitled("a", "red apple")]),
        ("checkpoint", 0),
        ("lose_checkpoint", 1),
    ]
)
def test_every_worker_agrees_with_a_rebuild(preset, story):
    with TemporaryDirectory() as folder, ExitStack() as stack:
        site = Site(Path(folder) / "data", preset, stack)
        for step, argument in story:
            getattr(site, step)(argument)
        rebuilt = Follower(site.workers[0].settings, site.log, MemoryStateStore(), Path(folder) / "rebuilt")
        for worker in site.workers:
            assert named(worker.follower) == named(rebuilt)
            assert site.has_lost_events or anonymous(worker.follower) == anonymous(rebuilt)
