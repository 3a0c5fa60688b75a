"""Posts and item details in HBase. Whatever happens to the copy, a source's listing stays that of the log."""

import asyncio
import random
import socket
from contextlib import closing
from dataclasses import replace

import pytest

from nextpick.cli.wiring import project_in
from nextpick.connectors.lookup import ItemLookup
from nextpick.control import source_posts
from nextpick.control.documents import delete_document, write_documents
from nextpick.control.post_copying import PostCopier
from nextpick.control.source_posts import posts_of
from nextpick.control.upkeep import Upkeep
from nextpick.core.errors import Unavailable
from nextpick.core.records import Event
from nextpick.storage.locks import holding
from tests.api.test_lookup import owner  # noqa: F401
from tests.backends.outages import eventually

SOURCES = ["a", "ab", "a\0", "a/b", "新闻", "long" * 10_000]


@pytest.fixture
def preset():
    return "news"


@pytest.fixture
def posts(project, server_url, unique_name):
    url = server_url("hbase")
    from nextpick.backends.hbase.posts import HBasePostStore

    with closing(HBasePostStore(url, unique_name)) as store:
        project.posts = store
        yield store


@pytest.fixture
def dead_url():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        yield f"hbase://127.0.0.1:{unheard.getsockname()[1]}"


def write(project, *items, partial=False):
    write_documents(project, "item", items, 1.0, partial=partial)


def level(project):
    copier = PostCopier(project, project.posts)
    eventually(lambda: copier.maintain() or project.posts.position() == project.log.last_position())


def listed(project, source, read_from, count=4):
    found, cursor = [], None
    while True:
        page = posts_of(project, source, count, cursor)
        assert page.read_from == read_from
        found += [(post.id, post.title) for post in page.items]
        if not (cursor := page.cursor):
            return found


def stored(posts, source):
    return [(post.place.id, post.fields["title"] or None) for post in posts.newest(source, 1000)]


def test_the_store_and_the_catalog_list_what_was_written(project, posts):
    chance, items = random.Random(1), {}

    def expected(source):
        held = [item for item in items.values() if item.get("source") == source and item.get("available") is not False]
        held.sort(key=lambda item: item["id"])
        held.sort(key=lambda item: item.get("published") or "", reverse=True)
        return [(item["id"], item.get("title")) for item in held]

    def change():
        id = chance.choice(["7", "007", "x_1", "é", "😀", *map(str, range(100, 140))])
        fields = {
            "source": chance.choice([*SOURCES, "a", "a", "a", None]),
            "published": chance.choice(["1969-07-20", "2026-01-01", "2026-01-02", "2026-02-01", None]),
            "title": chance.choice([f"Title {chance.random()}", None]),
            "available": chance.random() < 0.85,
        }
        if id in items and chance.random() < 0.2:
            delete_document(project, "item", items.pop(id)["id"], 1.0)
        elif id in items and chance.random() < 0.6:
            write(project, patch := dict([("id", id), chance.choice(list(fields.items()))]), partial=True)
            items[id] |= patch
        else:
            write(project, item := {"id": id, **fields})
            items[id] = item

    for round in range(4):
        for _ in range(40):
            change()
        for source in SOURCES:
            assert listed(replace_posts(project, None), source, "catalog") == expected(source)
            assert listed(project, source, "hbase" if round else "catalog") == expected(source)
        level(project)
        assert [stored(posts, source) for source in SOURCES] == [expected(source) for source in SOURCES]
    assert len(expected("a")) > 8


def replace_posts(project, posts):
    other = replace(project, posts=posts)
    other.follower = project.follower
    return other


def test_the_row_key_is_source_reversed_time_and_id(project, posts):
    write(project, {"id": "p", "source": "blog", "published": 1_767_225_600, "title": "Hello"})
    level(project)
    ((row, cells),) = posts._table.scan(b"a", b"c")
    assert (row, cells[b"title"]) == (b"blog\xff" + (2**63 - 1 - 1_767_225_600_000).to_bytes(8) + b"p", b"Hello")


def test_the_setting_alone_fills_the_store_and_deleting_the_project_empties_it(root, nextpick, server_url, unique_name):
    assert nextpick("projects", "create", unique_name).exit_code == 0
    with project_in(root, name=unique_name) as project:
        write(project, {"id": "p", "source": "blog"})
    (root / "nextpick.toml").write_text(f'[backends]\nposts = "{server_url("hbase")}"\n')
    with project_in(root, name=unique_name) as project:
        Upkeep(project).maintain()
        assert listed(project, "blog", "hbase") == [("p", None)]
    deleted = nextpick("projects", "delete", unique_name, "--yes")
    assert deleted.exit_code == 0, deleted.output
    with closing(type(project.posts)(server_url("hbase"), unique_name)) as posts:
        assert (posts.position(), stored(posts, "blog")) == (0, [])


def test_a_crash_between_any_two_writes_is_made_good(project, posts, monkeypatch):
    write(project, {"id": "p", "source": "first"})
    level(project)
    change = posts._table.change
    for calls in range(4):
        left = iter(range(calls))

        def failing(changes, left=left):
            if next(left, None) is None:
                raise Unavailable("Down.")
            return change(changes)

        write(project, {"id": "p", "source": "passing"})
        with monkeypatch.context() as patch:
            patch.setattr(posts._table, "change", failing)
            PostCopier(project, posts).maintain()
        assert posts.position() < project.log.last_position()
        assert listed(project, "passing", "hbase") == [("p", None)]
        write(project, {"id": "p", "source": "first"})
        level(project)
        assert (stored(posts, "first"), stored(posts, "passing")) == ([("p", None)], [])


def test_one_process_copies_and_one_that_lost_its_lock_does_no_lasting_harm(project, posts, monkeypatch):
    write(project, {"id": "p", "source": "blog", "title": "Old"})
    with holding(project.control.lock("posts-default")):
        PostCopier(project, posts).maintain()
    assert posts.position() == 0

    def overtaken(late):
        monkeypatch.undo()
        write(project, {"id": "p", "source": "blog", "title": "New"})
        PostCopier(project, posts)._step()
        posts.write(late)

    monkeypatch.setattr(posts, "write", overtaken)
    PostCopier(project, posts).maintain()
    assert stored(posts, "blog") == [("p", "Old")]
    level(project)
    assert stored(posts, "blog") == [("p", "New")]


def test_a_store_far_behind_or_ahead_of_the_log_is_passed_over_until_level(project, posts, monkeypatch):
    write(project, {"id": "gone", "source": "blog"})
    level(project)
    write(project, *({"id": f"{number:03}", "source": "blog"} for number in range(250)))
    assert len(listed(project, "blog", "catalog", 100)) == 251
    level(project)
    monkeypatch.setattr(source_posts, "BEHIND_RECORDS", 3)
    project.log.append([Event(str(number), "view", "ann", "001", 1.0, 1.0) for number in range(3)])
    delete_document(project, "item", "gone", 1.0)
    assert len(listed(project, "blog", "catalog", 100)) == 250
    posts.move(posts.position(), 10**6)
    assert len(listed(project, "blog", "catalog", 100)) == 250
    level(project)
    assert len(listed(project, "blog", "hbase", 100)) == 250


def test_an_outage_stops_no_listing_and_is_logged_once(project, posts, dead_url, caplog):
    write(project, {"id": "p", "source": "blog"})
    with closing(type(posts)(dead_url, "default")) as dead:
        copier = PostCopier(cut_off := replace_posts(project, dead), dead)
        copier.maintain()
        copier.maintain()
        assert listed(cut_off, "blog", "catalog") == [("p", None)]
    assert caplog.text.count("Posts are not being copied") == 1


def test_a_fleet_fetches_an_item_once_for_each_ttl(server_url, unique_name, dead_url, owner):  # noqa: F811
    url, now = server_url("hbase"), 1000.0
    from nextpick.backends.hbase.details import HBaseDetailCache

    def worker(shared, **changes):
        lookup = ItemLookup(owner.settings(**changes), "shop", lambda: now, shared, lambda: now)
        return lambda: asyncio.run(lookup.details(["a/b"])), lookup._key("a/b")

    def price(ask):
        return ask().found["a/b"]["price"]

    with closing(HBaseDetailCache(url, unique_name)) as shared, closing(HBaseDetailCache(dead_url, "x")) as dead:
        (first, key), (second, _) = worker(shared), worker(shared)
        assert price(first) == 1
        eventually(lambda: shared.get(key))
        owner.price, now = 2, 1299.0
        assert (price(second), len(owner.asked)) == (1, 1)
        now = 1300.0
        assert (price(second), len(owner.asked)) == (2, 2)
        eventually(lambda: shared.get(key).time == now)
        assert (price(first), len(owner.asked)) == (2, 2)

        owner.price = 3
        assert price(worker(dead)[0]) == price(worker(shared, fields=("price",))[0]) == 3
        owner.status, now = 500, 9000.0
        assert worker(shared)[0]() == ({"a/b": {"name": "a/b", "price": 2}}, 1, 0)
