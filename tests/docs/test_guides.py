"""Each guide is followed from top to bottom, on the rows that it shows and some generated ones."""

import json
import re
from contextlib import closing
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import pytest

from tests.docs.generated import write_files
from tests.docs.pages import PAGES
from tests.docs.terminal import Terminal


def is_a_step(block):
    """What starts with `uv` installs or tests nextpick itself, which tests/install covers."""
    if block.language == "toml":
        return bool(block.file)
    return block.language in ("sh", "python") and not block.text.startswith("uv ")


def replies_in(printed):
    return [json.loads(line) for line in printed.splitlines() if line.startswith('{"')]


def lists_in(printed):
    return [reply["items"] for reply in replies_in(printed) if "fallback" in reply]


@pytest.fixture
def follow(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "200")
    write_files(tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as publisher:
        Thread(target=publisher.serve_forever, args=(0.05,)).start()
        try:
            with closing(Terminal({"https://example.com": f"http://127.0.0.1:{publisher.server_port}"})) as terminal:
                yield lambda *names: terminal.follow([b for name in names for b in PAGES[name].blocks if is_a_step(b)])
        finally:
            publisher.shutdown()


def test_the_readme_ends_with_a_list(follow):
    (items,) = lists_in(follow("README.md"))
    assert len(items) == 5
    assert all(item["fields"]["title"] and item["reason"] for item in items)


def test_a_shop_goes_to_production(follow):
    printed = follow("docs/guides/shop.md", "docs/guides/production.md")
    similar, home = lists_in(printed)
    assert len(similar) == 4
    assert len(home) == 10
    assert "008" not in {item["id"] for item in (*similar, *home)}
    assert "Whole milk" in printed
    assert "It is not available." in printed
    assert Path("rehearsal/nextpick.toml").read_text().count("server_events") == 1


def test_the_film_site_starts_a_new_member_from_her_interests(follow):
    printed = follow("docs/guides/media.md")
    assert re.search(r"^(Film \d+|Second Helpings) .*Comedy", printed, re.MULTILINE)
    assert "varied" in printed


def test_the_news_app_serves_polled_and_own_stories(follow):
    printed = follow("docs/guides/news.md")
    feed, front_page = lists_in(printed)
    assert "nextpick feeds add FEED_URL" in printed
    assert "A generated post" in printed
    assert len(feed) == 3
    assert len(front_page) == 10
    assert "a2" not in {item["id"] for item in front_page}


def test_two_people_match_and_one_leaves(follow):
    printed = follow("docs/guides/people.md")
    assert re.search(r"^\W*1\W+bob", printed, re.MULTILINE)
    matches = next(reply for reply in replies_in(printed) if "items" in reply)
    assert [person["id"] for person in matches["items"]] == ["bob"]
    (cards,) = lists_in(printed)
    assert [card["score"] for card in cards[:2]] == [1, 0.5]
    assert json.loads(Path("bob.json").read_text())["fields"]["title"] == "Bob"


def test_gorses_own_client_works_after_the_move(follow):
    printed = follow("docs/gorse.md")
    assert "star" in printed
    assert len(re.findall(r"'\d+'", printed.splitlines()[-1])) == 10
