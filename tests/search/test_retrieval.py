"""A project with its fields in OpenSearch, beside the same project with them in memory."""

import random
from contextlib import ExitStack, contextmanager

import numpy as np
import pytest

from nextpick.backends.opensearch.conditions import UNDECIDED, bounds
from nextpick.cli.init import create_project
from nextpick.cli.wiring import project_in
from nextpick.control.documents import delete_document, write_documents
from nextpick.control.scenario_documents import read_scenario
from nextpick.core.errors import InvalidInput, TooLarge, Unavailable
from nextpick.core.records import Event
from nextpick.core.requests import Request
from nextpick.expressions.binding import bound
from nextpick.expressions.language import compile_filter, compile_score
from nextpick.search.interface import Untranslatable
from nextpick.search.shared.layout import layout_of
from tests.search.asking import cluster, use_opensearch
from tests.search.random_catalog import NOW, USERS, generated_items, random_expression

ITEMS = 600
PEOPLE = (
    "exp_decay(birthday, user.birthday, '1y', '2y', 0.3) * gauss_decay(location, user.location, '10km', '30km', 0.7)"
)
DECAYS = [
    {"exp": {"birthday": {"origin": "1990-01-01", "scale": "1y", "offset": "2y", "decay": 0.3}}},
    {"gauss": {"location": {"origin": "31.2,121.5", "scale": "10km", "offset": "30km", "decay": 0.7}}},
]


@contextmanager
def twins_in(folder, url, retrieval):
    chance = random.Random(1)
    events = [
        Event(f"e{n}", chance.choice(["view", "view", "purchase"]), user, item, NOW - 1000 + n, NOW)
        for n in range(500)
        for user, item in [(chance.choice(["full", *"abcdefgh"]), f"i{chance.randrange(ITEMS + 5)}")]
    ]
    with ExitStack() as stack:
        stack.callback(cluster, url, "DELETE", "/{}.*")
        for name in ("memory", "index"):
            create_project(folder / name, "shop")
        use_opensearch(folder / "index", url, f'fields = "index"\n{retrieval}')
        both = [stack.enter_context(project_in(folder / name)) for name in ("memory", "index")]
        for project in both:
            write_documents(project, "item", generated_items(ITEMS), NOW - 2000, partial=False)
            write_documents(project, "user", USERS, NOW - 2000, partial=False)
            project.log.append(events)
        both[1].search_index.catch_up()
        yield both


@pytest.fixture(scope="module")
def twins(tmp_path_factory, new_search_url):
    url = new_search_url()
    # Each random expression is a new script.
    rates = {f"script.context.{name}.max_compilations_rate": "10000/1m" for name in ("filter", "number_sort")}
    cluster(url, "PUT", "/_cluster/settings", json={"persistent": rates})
    with twins_in(tmp_path_factory.mktemp("twins"), url, "reads = 20\nkeep_words = true") as both:
        yield both


@pytest.fixture
def strict_twins(tmp_path, new_search_url):
    """Reading the whole catalog is out of the question here, so a right answer is the index's work."""
    with twins_in(tmp_path, new_search_url(), "reads = 20\nmost_reads = 300") as both:
        yield both


def same(twins, **options):
    expected, found = (project.recommend(Request(**options), NOW) for project in twins)
    assert [(item.id, item.score) for item in found.items] == [(item.id, item.score) for item in expected.items], (
        options
    )
    assert (found.fallback, found.note, found.cursor) == (expected.fallback, expected.note, expected.cursor), options
    return found


def whole_scope(project, user):
    """The described items."""
    with project.follower.reading() as engine:
        context = engine.recommend(Request(user=user), NOW).context
    return context.scope(np.arange(ITEMS, dtype=np.int32)), context.schema


def live_copy(project):
    return project.index_server.copies(layout_of(project.settings))[0]


def test_the_cluster_decides_random_filters_as_we_do_for_every_item(twins, caplog):
    chance, copy, decided, telling = random.Random(2), live_copy(twins[1]), 0, 0
    for _ in range(250):
        text = random_expression(chance, "condition", chance.choice([1, 1, 2, 3]))
        scope, schema = whole_scope(twins[0], chance.choice(["full", "full", "bare", None]))
        condition = compile_filter(text, schema)
        expected = set(np.flatnonzero(condition.evaluate(scope)).tolist())
        passing, undecided = (
            set(np.flatnonzero(np.unpackbits(np.frombuffer(bits, np.uint8), bitorder="little")).tolist())
            for bits in copy.sifted(bound(condition.tree, scope))
        )
        assert passing <= expected <= passing | undecided, text
        decided += not undecided
        telling += not undecided and 0 < len(expected) < ITEMS
    assert not caplog.records
    assert decided > 180
    assert telling > 120


def test_the_cluster_gives_random_scores_as_we_do_for_every_item(twins, caplog):
    chance, copy, translated = random.Random(3), live_copy(twins[1]), 0
    for _ in range(150):
        text = random_expression(chance, chance.choice(["number"] * 5 + ["date"]), chance.choice([1, 2, 3]))
        scope, schema = whole_scope(twins[0], chance.choice(["full", "full", "bare"]))
        score = compile_score(text, schema)
        try:
            found = dict(copy.best(compile_filter("TRUE", schema).tree, bound(score.tree, scope), ITEMS))
        except Untranslatable:
            continue
        values = np.array([found[item] for item in range(ITEMS)], float)
        np.testing.assert_allclose(values, score.evaluate(scope), rtol=1e-9, atol=1e-9, err_msg=text)
        translated += 1
    assert not caplog.records
    assert translated > 130


def test_random_requests_get_the_same_top_ten(twins):
    chance, full = random.Random(4), 0
    for _ in range(60):
        options = {"user": chance.choice(["full", "bare"]), "filter": random_expression(chance, "condition", 2)}
        full += len(same(twins, scenario="browse", score=random_expression(chance, "number", 2), **options).items) == 10
        same(twins, scenario=chance.choice(["for-you", "popular", "new"]), **options)
    assert full > 25


def test_decays_give_the_same_top_ten_without_reading_the_catalog(strict_twins):
    for user in ("full", "bare"):
        same(strict_twins, scenario="browse", user=user, score=PEOPLE)
    # In single precision, all of these would tie at 0.
    far = same(
        strict_twins,
        scenario="browse",
        filter="location IS NOT NULL",
        score="gauss_decay(location, point(36, 121), '20km')",
    )
    assert 0 < far.items[0].score < 1e-46
    many = [{"filter": {"range": {"price": {"gt": n / 3}}}, "weight": 1 + n / 500} for n in range(120)]
    valued = {
        "filter": {"term": {"tags": "red"}},
        "field_value_factor": {"field": "a.b", "modifier": "square", "missing": 1},
    }
    for document in [
        {"functions": DECAYS},
        {"functions": [*DECAYS, *many], "query": {"term": {"organic": True}}},
        {"functions": [*DECAYS, valued], "min_score": 6},
        *({"functions": [valued, *DECAYS], "score_mode": mode} for mode in ("sum", "avg", "first", "max", "min")),
    ]:
        assert same(strict_twins, scenario="browse", function_score=document).items
    for project in strict_twins:
        with pytest.raises(InvalidInput, match="For the item"):
            project.recommend(Request(scenario="browse", function_score={"field_value_factor": {"field": "a.b"}}), NOW)


def test_pages_bars_and_caps_reach_further_down_the_index(twins):
    cursor, seen = None, []
    for _ in range(4):
        page = same(twins, scenario="browse", score='"a.b"', count=70, cursor=cursor, exclude=tuple(seen[:5]))
        cursor, seen = page.cursor, seen + [item.id for item in page.items]
    same(twins, scenario="browse", score='"a.b"', exclude=tuple(seen))
    for project in twins:
        rules = [{"rule": "cap", "field": "brand", "limit": 1}, {"rule": "cap", "field": "tags", "limit": 3}]
        project.scenarios.save("varied", read_scenario({"scan": True, "score": '"a.b"', "rules": rules}), NOW)
    assert len(same(twins, scenario="varied", user="full", count=20, fields=("brand",), explain=True).items) == 20


def test_edits_count_before_the_index_has_them_and_after(strict_twins):
    for project in strict_twins:
        write_documents(project, "item", [{"id": "i1", "price": 77, "available": True}], NOW, partial=True)
        write_documents(project, "item", [{"id": "new", "price": 78}], NOW, partial=False)
    for step in range(3):
        for scenario, score in (("browse", "price"), ("popular", None)):
            found = same(strict_twins, scenario=scenario, score=score, filter="price BETWEEN 60 AND 80")
            assert sorted(item.id for item in found.items) == (["i1", "new"] if step < 2 else [])
        strict_twins[1].search_index.catch_up()
        for project in strict_twins * (step == 1):
            write_documents(project, "item", [{"id": "i1", "price": None}], NOW, partial=True)
            delete_document(project, "item", "new", NOW)
    # Those that only events name have no fields, and are in no index.
    unnamed = same(strict_twins, scenario="browse", filter=f"id > 'i{ITEMS - 1}' AND length(id) = 4 AND price IS NULL")
    assert unnamed.items


def test_what_the_index_cannot_do_is_said_or_refused(strict_twins):
    lean, condition = strict_twins[1], "upper(brand) = 'ÉA'"
    assert bounds(compile_filter(condition, whole_scope(lean, None)[1]).tree) == UNDECIDED
    assert same(strict_twins, scenario="popular", filter=f"{condition} AND price = 2").items
    reply = lean.recommend(Request(scenario="popular", filter=condition, fields=("brand",)), NOW)
    assert reply.fallback
    assert "cannot decide this filter" in reply.note
    assert {item.fields["brand"].upper() for item in reply.items} == {"ÉA"}
    with pytest.raises(TooLarge, match="cannot decide this filter"):
        lean.why(Request(scenario="popular", filter=condition), "i1", NOW)
    for score in ("price * model", "price * count('view', '1d')"):
        assert same(strict_twins, scenario="browse", score=score, filter="price = 2").items
        with pytest.raises(TooLarge, match=r'"price" of .* add the field to "keep"'):
            lean.recommend(Request(scenario="browse", score=score), NOW)


def test_a_lost_index_gives_no_wrong_list_and_comes_back(strict_twins):
    lean, options = strict_twins[1], {"scenario": "browse", "score": PEOPLE, "user": "full"}
    same(strict_twins, **options)
    live_copy(lean).delete()
    assert "search index" in lean.recommend(Request(**options), NOW).note
    with pytest.raises(Unavailable, match="not built"):
        lean.why(Request(scenario="browse", filter="price = 2"), "i1", NOW)
    lean.search_index.maintain(patient=False)
    same(strict_twins, **options)


def test_a_worker_holds_no_columns_and_no_words_but_reasons_have_titles(root):
    # Nothing here needs the index, so its server need not exist.
    use_opensearch(root, "http://127.0.0.1:9200", 'fields = "index"\nkeep = ["price"]')
    items = [{"id": id, "title": f"Pears {id}", "brand": id, "price": 1, "category": "fruit"} for id in "ab"]
    with project_in(root) as project:
        write_documents(project, "item", items, NOW, partial=False)
        project.follower.checkpoint()
    with project_in(root) as project, project.follower.reading() as engine:
        catalog = engine.state.catalog
        assert set(catalog.columns) == {"price", "category", "available", "published", "source", "group", "vector"}
        assert engine.state.content.documents[0] == 0
        assert catalog.title(1) == "Pears b"
        assert [item.id for item in project.recommend(Request(filter="brand = 'b'"), NOW).items] == ["b"]
        assert not any("title" in problem.problem for problem in project.follower.status().problems)
