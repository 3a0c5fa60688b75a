import json
import random
import time

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from nextpick.cli.init import create_project
from nextpick.cli.layout import settings_in
from nextpick.cli.serving.expiring import expiring
from nextpick.cli.wiring import project_in
from nextpick.control.erasure import erase_user, purge
from nextpick.control.lists import StoredList, StoredLists
from nextpick.control.retention import Expired, expire
from nextpick.control.retention_schedule import is_due
from nextpick.core.records import Deletion, Edit, Event, Merge, Retraction
from nextpick.core.requests import Request
from nextpick.core.times import DAY, format_time
from nextpick.engine.engine import Engine
from nextpick.ranking.scenario import Scenario
from nextpick.storage.log import scan
from nextpick.storage.memory import MemoryStateStore
from tests.cli.servers import eventually

NOW = 1_700_000_000.0
NAMES = ["a", "b", "c", "d"]


def configure(root, retention, preset="shop", database=None):
    root.mkdir(exist_ok=True)
    backends = f'[backends]\ndatabase = "{database}"\n' if database else ""
    (root / "nextpick.toml").write_text(f'preset = "{preset}"\n{backends}[events.share]\n[retention]\n{retention}\n')
    return root


@pytest.fixture(params=["sqlite", "postgres"])
def database(request):
    return request.getfixturevalue("postgres_url") if request.param == "postgres" else None


def event(type, user, item, days_ago, **details):
    moment = NOW - days_ago * DAY
    return Event(f"{type}-{user}-{item}-{days_ago}", type, user, item, moment, moment, **details)


def records(log):
    return [record for batch in scan(log) for record in batch.records]


def offered(project, user, scenario=None):
    request, scenario = Request(user=user, count=20), scenario or Scenario(sources=["popular"])
    return {item.id for item in project.answer(request, NOW, scenario).items}


def knowledge(state):
    profiles = {name: state.profiles.get(name) for name in NAMES}
    return {
        "numbers": (state.catalog.ids.texts, state.event_types.texts),
        "standing": [
            flags[: len(state.catalog)].tolist() for flags in (state.catalog.described, state.catalog.deleted)
        ],
        "items": {name: state.documents.get(name) for name in NAMES},
        "users": {name: (fields, sorted(map(repr, events.tolist()))) for name, (fields, events) in profiles.items()},
    }


def rebuilt(project):
    engine = Engine(project.settings, MemoryStateStore())
    for batch in scan(project.log):
        engine.apply(batch)
    return knowledge(engine.state)


names, ages = st.sampled_from(NAMES), st.sampled_from([0, 5, 40, 50])
subjects = st.sampled_from(["item", "user"])
fields = st.dictionaries(st.sampled_from(["title", "text", "source"]), st.sampled_from(["x", "y", None]), max_size=2)
events = st.tuples(st.just("event"), st.sampled_from(["view", "like", "block", "pass", "share"]), names, names, ages)
edits = st.tuples(st.just("edit"), subjects, st.sampled_from(NAMES[:2]), fields, st.booleans(), ages)
steps = st.one_of(
    events,
    edits,
    st.tuples(st.sampled_from(["merge", "retract", "delete", "erase", "expire"]), names, names),
)


def take(project, number, step):
    log = project.log
    match step:
        case "event", type, user, item, age:
            log.append([Event(str(number), type, user, item, NOW - age * DAY + number, NOW + DAY)])
        case "edit", subject, name, changed, partial, age:
            log.append([Edit(subject, name, changed, NOW - age * DAY, partial)])
        case "merge", guest, user if guest != user:
            log.merge(Merge(guest, user, NOW))
        case "retract", user, _:
            own = log.records_of(user)
            for position, record in zip(own.positions, own.records, strict=True):
                if is_own_event(record, user):
                    log.append([Retraction(user, record.item, [position])])
                    break
        case "delete", item, _ if project.settings.preset != "people":
            log.append([Deletion("item", item, NOW)])
        case "erase", user, _:
            erase_user(project, user, NOW)
            purge(project)
        case "expire", _, _:
            expire(project, NOW)


def is_own_event(record, user):
    return isinstance(record, Event) and record.user == user


@pytest.mark.parametrize("preset", ["shop", "people"])
@settings(max_examples=10, suppress_health_check=list(HealthCheck))
@given(st.lists(steps, min_size=12, max_size=40))
@example(
    history=[
        ("edit", "item", "a", {"title": "x"}, False, 50),
        ("edit", "item", "a", {"title": "y", "text": "x"}, True, 50),
        ("edit", "item", "a", {"title": "x"}, True, 50),
        ("edit", "item", "a", {"title": None}, True, 40),
        ("edit", "user", "b", {"title": "x"}, False, 50),
        ("event", "view", "c", "a", 50),
        ("event", "block", "c", "b", 50),
        ("event", "pass", "b", "a", 40),
        ("event", "share", "d", "d", 40),
        ("merge", "c", "b"),
        ("retract", "b", "b"),
        ("delete", "a", "a"),
        ("edit", "item", "a", {"text": "y"}, True, 40),
        ("edit", "item", "a", {"source": "x"}, False, 40),
        ("edit", "item", "a", {"text": "x"}, True, 5),
        ("event", "view", "b", "a", 0),
    ]
)
def test_after_expiry_profiles_and_fields_equal_a_rebuild_from_the_log(tmp_path_factory, preset, history):
    root = configure(tmp_path_factory.mktemp("data"), 'events = "30d"\nkeep = ["like"]', preset)
    with project_in(root) as project:
        for number, step in enumerate(history):
            take(project, number, step)
        last, before = project.log.last_position(), rebuilt(project)
        expire(project, NOW)
        after = rebuilt(project)
        with project.follower.reading() as engine:
            assert knowledge(engine.state) == after
        assert project.log.last_position() == last
        for part in ("numbers", "standing", "items"):
            assert after[part] == before[part]
        assert [fields for fields, _ in after["users"].values()] == [fields for fields, _ in before["users"].values()]


def test_old_views_go_while_blocks_verdicts_and_what_was_served_stay(tmp_path, database):
    with project_in(configure(tmp_path, 'events = "30d"', "media", database)) as project:
        items = ["seen", "blocked", "bought", "disliked", "served", "recent"]
        old = [
            event(type, "ann", item, 60)
            for type, item in zip(["view", "block", "purchase", "dislike"], items, strict=False)
        ]
        project.log.append([*old, event("view", "guest", "seen", 70), event("view", "bob", "served", 1)])
        once = Scenario(sources=["popular"], serve_once=True)
        assert offered(project, "ann", once) == {"served"}
        project.log.append([event("view", "bob", item, 0) for item in items] + [event("view", "ann", "recent", 2)])

        assert expire(project, NOW, dry_run=True) == Expired(events=2)
        assert offered(project, "ann") == {"served"}
        assert expire(project, NOW) == Expired(events=2)

        assert project.log.records_of("ann").records == [*old[1:], event("view", "ann", "recent", 2)]
        assert (project.log.records_of("guest").records, project.store.get(["profile/guest"])) == ([], [None])
        assert offered(project, "ann") == {"seen", "served"}
        assert offered(project, "ann", once) == {"seen"}
        assert expire(project, NOW) == Expired()


def test_positions_go_on_when_the_last_record_expires(tmp_path, database):
    with project_in(configure(tmp_path, 'events = "30d"', database=database)) as project:
        project.log.append([event("view", "ann", "a", days) for days in (0, 50, 60)])
        assert expire(project, NOW).events == 2
        project.log.append([event("view", "ann", "a", 1)])
        assert project.log.records_of("ann").positions == [1, 4]


def test_a_project_that_has_gone_quiet_is_not_emptied(tmp_path):
    with project_in(configure(tmp_path, 'events = "30d"')) as project:
        project.log.append([event("view", "ann", "a", days) for days in (900, 500, 490)])
        assert expire(project, NOW).events == 1


def test_only_idle_memories_and_old_computed_lists_go(tmp_path, database):
    with project_in(configure(tmp_path, 'served = "30d"\nlists = "1w"', database=database)) as project:
        project.log.append([event("view", "bob", item, 90) for item in "abc"])
        for user, days_ago in [("idle", 40), ("active", 40), ("active", 2)]:
            once = Scenario(sources=["popular"], serve_once=True)
            project.answer(Request(user=user, count=1), NOW - days_ago * DAY, once)
        lists = StoredLists(project.store)
        made = [("old", "batch", 9), ("new", "batch", 1), ("own", "upload", 9)]
        lists.put(StoredList(user, "s", ["a"], origin, format_time(NOW - age * DAY)) for user, origin, age in made)

        assert expire(project, NOW) == Expired(served=1, lists=1)
        assert {each.user for each in lists.all()} == {"new", "own"}
        assert [len(offered(project, user, once)) for user in ("idle", "active")] == [3, 1]


def day_of_traffic(day, visitors=60):
    """Visitors who never come back, and a new price for every item."""
    chance, moment = random.Random(day), NOW + day * DAY
    prices = [Edit("item", f"item-{n}", {"price": chance.random()}, moment, partial=True) for n in range(40)]
    return prices + [
        Event(f"{day}-{n}", "view", f"guest-{day}-{n % visitors}", f"item-{chance.randrange(40)}", moment, moment)
        for n in range(visitors * 10)
    ]


def test_the_folder_levels_off(tmp_path):
    def growth(root):
        sizes = []
        for days in (range(7), range(7, 14)):
            with project_in(root) as project:
                for day in days:
                    project.log.append(day_of_traffic(day))
                    expire(project, NOW + day * DAY)
                project.follower.checkpoint()
            # The ring behind time windows has a bound of its own, which takes two million events to reach.
            files = [path for path in root.rglob("*") if path.is_file() and not path.name.startswith("windows.")]
            sizes.append(sum(path.stat().st_size for path in files))
        return sizes[1] - sizes[0]

    assert growth(configure(tmp_path / "bounded", 'events = "3d"')) < 0.03 * growth(configure(tmp_path / "not", ""))


def test_rows_in_postgres_level_off(tmp_path, postgres_url):
    counts = []
    with project_in(configure(tmp_path, 'events = "3d"', database=postgres_url)) as project:
        for day in range(8):
            project.log.append(day_of_traffic(day))
            expire(project, NOW + day * DAY)
            counts.append((len(records(project.log)), len(list(project.store.scan("")))))
    assert counts[0] < counts[5] == counts[7]


def test_expiry_leaves_no_copy_that_a_later_erasure_would_miss(tmp_path):
    chance, users = random.Random(0), [f"private-{n}" for n in range(20)]
    with project_in(configure(tmp_path, 'events = "30d"')) as project:
        project.log.append(
            [
                Event(str(n), type, chance.choice(users), "a", moment, moment, text="private" * chance.randrange(20))
                for n in range(12_000)
                for type, moment in [(chance.choice(["view", "view", "purchase"]), NOW - chance.randrange(90) * DAY)]
            ]
        )
        kept = [each for each in records(project.log) if each.type == "purchase" or each.time >= NOW - 30 * DAY]
        expire(project, NOW)
        assert [each for each in records(project.log) if isinstance(each, Event)] == kept
        for user in users:
            erase_user(project, user, NOW)
        purge(project)
    assert [path.name for path in tmp_path.rglob("*") if path.is_file() and b"private" in path.read_bytes()] == []


def test_nothing_expires_by_default(nextpick, project):
    project.log.append(old := [event("view", "ann", "a", days) for days in (5000, 4000, 0)])
    assert expire(project, NOW) == Expired()
    assert "Under [retention]" in nextpick("expire").stderr
    assert records(project.log) == old


@pytest.mark.parametrize(
    ("retention", "complaint"),
    [
        ('events = "6m"', 'line 4, "retention.events": a period is in days'),
        ('served = "2h"', "at least"),
        ('keep = ["buy"]', 'Did you mean "purchase"?'),
        ('events = "1y"\n[warehouse]\npath = "w"', "cannot expire in a project with a [warehouse]"),
    ],
)
def test_a_setting_that_would_lose_data_by_mistake_is_refused(nextpick, root, retention, complaint):
    configure(root, retention)
    assert complaint in nextpick("expire").stderr


def test_the_command_counts_before_it_removes(nextpick, root):
    with project_in(configure(root, 'events = "30d"')) as project:
        project.log.append([event("view", "ann", "a", days) for days in (50, 40, 0)])
    counts = [json.loads(nextpick("expire", "--json", *options).stdout) for options in (["--dry-run"], [], [])]
    assert [each["events"] for each in counts] == [2, 2, 0]


def test_a_server_expires_each_project_once_a_day(root):
    create_project(root, "shop", "second")
    configure(root / "projects" / "second", 'events = "30d"')
    with project_in(root, name="second") as project:
        project.log.append([event("view", "ann", "a", days) for days in (50, 40, 0)])
        with expiring(root, settings_in(root)):
            eventually(lambda: not is_due(project, time.time()))
        assert project.log.census().events == 1
        assert is_due(project, time.time() + 1.1 * DAY)
