"""The contract of a text index, which every one is held to."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from nextpick.api.http.public import public_request
from nextpick.cli.wiring import project_in
from nextpick.control.documents import delete_document, write_documents
from nextpick.control.erasure import erase_user, purge_everything
from nextpick.control.scenario_documents import read_scenario
from nextpick.core.errors import InvalidInput
from nextpick.core.records import Event
from nextpick.search.request import Search
from nextpick.search.tokens import query_words, tokens
from tests.search.asking import add, ids, search, use_opensearch

TITLES = {
    "gala": "Gala apples",
    "juice": "Apple juice, freshly pressed",
    "cart": "Garden cart",
    "card": "Birthday card",
    "up": "Up",
    "spider": "Spider-Man",
    "who": "The Who: live",
    "amelie": "Amélie",
    "list": "Schindler's List",
    "fuji": "烟台红富士苹果",
    "phone": "苹果iPhone15手机壳",
    "china": "中华人民共和国",
    "abroad": "海外华人社区",
    "two": "Toy Story 2",
    "three": "Toy Story 3",
}


@pytest.fixture(params=["embedded", "opensearch"])
def root(request, root):
    if request.param == "opensearch":
        use_opensearch(root, request.getfixturevalue("search_url"))
    return root


@pytest.fixture
def shop(project):
    add(project, *({"id": f"#{id}", "title": title} for id, title in TITLES.items()))
    return project


def test_words_are_found_as_people_type_them(shop):
    expected = {
        "apples": ["gala", "juice"],
        "APPLE  JUI": ["juice"],
        "aples gala": ["gala"],
        "birthdya": ["card"],
        "cart": ["cart"],
        "up": ["up"],
        "spiderman": ["spider"],
        "spider man": ["spider"],
        "the who": ["who"],
        "the garden cart": ["cart"],
        "amelie": ["amelie"],
        "schindlers": ["list"],
        "toy story 3": ["three"],
        "ｉｐｈｏｎｅ": ["phone"],
        "富士": ["fuji"],
        "苹果手机": ["phone"],
        "壳": ["phone"],
        "华人": ["abroad", "china"],
        "红富土苹果": ["fuji"],
        "organic gala apples": ["gala"],
        "zebra": [],
        "": [],
        'title:* AND ("': [],
    }
    assert {q: [id[1:] for id in ids(shop, q)] for q in expected} == expected
    assert search(shop, "apples").note is None
    assert "near spellings" in search(shop, "aples").note


def test_a_title_counts_for_more_than_a_label_or_a_text_and_an_id_is_found(project):
    add(project, {"id": "a", "text": "pear"}, {"id": "b", "brand": "Pear"}, {"id": "SKU-7", "title": "A pear"})
    assert ids(project, "pear") == ["SKU-7", "b", "a"]
    assert ids(project, "SKU-7") == ["SKU-7"]


def test_every_worker_finds_a_change_at_once(shop, root):
    with project_in(root) as other:
        assert ids(shop, "quince") == ids(other, "quince") == []
        add(shop, {"id": "q", "title": "Quince"})
        assert ids(other, "quince") == ids(shop, "quince") == ["q"]
        add(other, {"id": "q", "title": "Medlar"}, partial=True)
        assert (ids(shop, "quince"), ids(shop, "medlar"), ids(other, "medlar")) == ([], ["q"], ["q"])
        add(shop, {"id": "q", "available": False}, partial=True)
        delete_document(shop, "item", "#cart", time.time())
        assert ids(other, "medlar") == ids(other, "garden") == []


def test_workers_that_write_and_rebuild_together_lose_nothing(shop, root):
    with ExitStack() as stack:
        workers = [stack.enter_context(project_in(root)) for _ in range(3)]

        def publish(number):
            add(workers[number % 3], {"id": f"n{number}", "title": f"novel {number}x"})
            if number % 7 == 3:
                workers[number % 3].search_index.rebuild()
            return ids(workers[(number + 1) % 3], f"novel {number}x")

        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(publish, range(20))) == [[f"n{number}"] for number in range(20)]
    assert len(ids(shop, "novel", count=100)) == 20


def test_a_narrow_filter_fills_the_list_and_pages_neither_repeat_nor_skip(project):
    add(
        project,
        *({"id": f"i{n}", "title": "tea" if n < 1180 else "tea in a long tin", "price": n} for n in range(1200)),
    )
    seen, cursor = [], None
    for page in range(3):
        found = search(project, "tea", filter="price >= 1180", count=7, cursor=cursor)
        seen, cursor = seen + [hit.id for hit in found.items], found.cursor
        project.log.append([Event(f"e{page}", "purchase", "ann", f"i{1199 - page}", 1.0, 1.0)])
    assert (sorted(seen), cursor) == ([f"i{n}" for n in range(1180, 1200)], None)
    with pytest.raises(InvalidInput, match="not from a search for these words"):
        search(project, "tin", cursor=search(project, "tea").cursor)


def test_matches_are_reordered_for_the_user_and_none_is_lost(project):
    kinds = {"a": "green", "b": "black", "c": "black", "d": "white"}
    add(project, *({"id": id, "title": "tea", "category": kind} for id, kind in kinds.items()))
    add(project, {"id": "e", "title": "coffee", "category": "black"})
    now = time.time()
    project.log.append([Event("1", "purchase", "ann", "e", now, now), Event("2", "dislike", "ann", "d", now, now)])
    assert ids(project, "tea", user="ann", personalize=False) == ["a", "b", "c", "d"]
    assert ids(project, "tea", user="ann") == ["b", "c", "a", "d"]
    assert ids(project, "tea", params={"category": "green"}) == ["a"]


def test_a_scenario_named_search_shapes_only_what_matches(shop):
    rules = [{"rule": "exclude", "items": ["#two"]}, {"rule": "pin", "item": "#juice"}]
    shop.scenarios.save("search", read_scenario({"rules": rules}), 0)
    assert (ids(shop, "apples"), ids(shop, "toy")) == (["#juice", "#gala"], ["#three"])


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text(max_size=30) | st.text("苹果的手机和aé1 '-ア", max_size=12))
def test_any_title_is_found_by_itself(project, title):
    add(project, {"id": "x", "title": title})
    assert "".join(query_words(title)) == "".join(tokens(title))
    assert ids(project, title) == (["x"] if tokens(title) else [])


def test_a_name_and_its_number_are_found_apart_or_together(shop):
    add(shop, {"id": "#pro", "title": "iPhone 15 Pro"})
    for q in ("iphone15", "iphone 15"):
        assert sorted(ids(shop, q)) == ["#phone", "#pro"]


def test_a_pin_that_does_not_match_hides_nothing(project):
    add(project, {"id": "a", "title": "Pears", "brand": "x"}, {"id": "b", "title": "Plums", "brand": "x"})
    rules = [{"rule": "cap", "field": "brand", "limit": 1}, {"rule": "pin", "item": "a"}]
    project.scenarios.save("search", read_scenario({"rules": rules}), 1.0)
    assert ids(project, "plums") == ["b"]


def test_a_slip_in_an_unfinished_word_is_forgiven(shop):
    for q in ("birthdya card", "card brith", "card birtd", "card bixrthd", "card xirthd"):
        assert ids(shop, q) == ["#card"], q
    assert ids(shop, "bxrxhd") == []


def test_the_longest_queries_and_the_oddest_fields_are_only_text(project):
    words = [f"{a}{b}ndlessly" for a in "bcdf" for b in "aeiouyrl"]
    add(project, {"id": "long", "title": " ".join(words)}, {"id": "han", "title": "中华人民共和国" * 20})
    add(project, {"id": "odd", "a.b": "quince", "a": "x" * 50_000, "_id": "medlar", "*": ["sloe", '"}\n{']})
    assert ids(project, " ".join(f"{word[:-2]}yl" for word in words)) == ["long"]
    assert ids(project, "共和国中华人民" * 100) == ["han"]
    assert ids(project, "quince medlar sloe") == ["odd"]


def test_a_public_key_cannot_test_for_a_word_in_a_private_field(project):
    add(project, {"id": "a", "title": "Pears", "supplier": "Orchard"})
    for q, expected in {"pears": ["a"], "orchard": []}.items():
        asked = Search(q=q)
        found = project.search(asked, public_request(asked.request(), project.settings), time.time())
        assert ([hit.id for hit in found.items], ids(project, q)) == (expected, ["a"])


@pytest.mark.parametrize("preset", ["people"])
def test_an_erased_person_is_not_found_and_others_still_are(project):
    write_documents(project, "user", [{"id": id, "title": f"{id} sailor"} for id in ("ann", "bo")], 1.0, partial=False)
    assert sorted(ids(project, "sailor")) == ["ann", "bo"]
    erase_user(project, "ann", time.time())
    assert ids(project, "sailor") == ["bo"]
    purge_everything(project, time.time())
    assert ids(project, "sailor") == ["bo"]
