"""Runs every kernel of the request path once, so that no user's request waits for one to compile or load."""

from functools import cache

import numpy as np

from nextpick.core.records import Batch, Declaration, Edit, Event, Record
from nextpick.core.requests import Request
from nextpick.core.settings import Settings
from nextpick.engine.engine import Engine
from nextpick.models import trees, vector_index, word2vec
from nextpick.models.graphs import best_rows, spread
from nextpick.models.least_squares import products, solve
from nextpick.models.model import Model
from nextpick.models.registry import About
from nextpick.ranking.answer import answer
from nextpick.ranking.features import FEATURES
from nextpick.ranking.public import PublicRequest
from nextpick.ranking.ranker import split_rows
from nextpick.ranking.scenario import Scenario, in_given_order
from nextpick.state.arrays import Graph
from nextpick.state.terms import TERMS, ItemTerms
from nextpick.storage.array_folders import Arrays
from nextpick.storage.memory import MemoryStateStore


@cache
def warm_up() -> None:
    engine = Engine(Settings(), MemoryStateStore())
    records: list[Record] = [Declaration("item", {"price": "number"})]
    records += [Edit("item", item, {"title": "apples", "category": "fruit", "price": 1}, 0.0) for item in "abc"]
    records += [Edit("item", item, {"group": "pears"}, 0.0) for item in "de"]
    records += [Event("1", "purchase", "u", "a", 1.0, 1.0), Event("2", "rate", "u", "b", 2.0, 2.0, 1.0)]
    records += [Event("3", "purchase", "w", "a", 2.0, 2.0)]
    engine.apply(Batch(list(range(1, len(records) + 1)), records))
    rates = np.ones((TERMS + 1, 2), np.float32)
    parts = {"ranker": trees.flatten([], FEATURES), "repurchase": {"items": rates, "categories": rates}}
    engine.model = Model("", About(number_fields=["price"]), parts)
    request = Request(user="u", filter="count('view', '5m') >= 0")
    answer(engine.recommend(request, 3.0), request, "")
    engine.recommend(Request(exclude=("a",)), 3.0).eligibility.release()
    engine.apply(Batch([len(records) + 1], [Edit("item", "e", {"group": "plums"}, 0.0)]))
    for name in engine.built_in:
        request = Request(user="v", scenario=name, items=("a",))
        answer(engine.recommend(request, 3.0), request, "")
    engine.settled(Request(user="w"), 3.0, in_given_order(Scenario()), ["c"], "")
    request = Request(user="u", scenario="custom")
    answer(engine.recommend(request, 3.0, Scenario(sources=("history", "content"), repeats="allow")), request, "")

    factors, rows, ones = np.ones((1, 1), np.float32), np.zeros(1, np.int32), np.ones(1, np.float32)
    products(factors, rows, solve(factors, rows, ones, ones, factors)[None])
    links, slots = np.arange(2), np.full(1, -1, np.int32)
    evidence = spread(Graph(links[:1], links[1:], rows, ones), rows, factors, slots)
    best_rows(evidence.items, evidence.scores, np.ones(1, np.bool_), 1)


def warm_up_model(model: Model) -> None:
    """Called before the model answers, and with no lock held."""
    split_rows(model)
    if model.parts.keys() & {"vectors", "word2vec"}:
        warm_up_vectors()


@cache
def warm_up_people() -> None:
    engine = Engine(Settings(preset="people"), MemoryStateStore())
    fields = {"birthday": "1990-01-01", "location": {"lat": 0.0, "lon": 0.0}}
    records: list[Record] = [Edit("user", person, fields, 0.0) for person in "abc"]
    engine.apply(Batch([1, 2, 3, 4], [*records, Event("1", "like", "b", "a", 1.0, 1.0)]))
    request = PublicRequest(user="a", scenario="match")
    answer(engine.recommend(request, 3.0), request, "")


@cache
def warm_up_news() -> None:
    engine = Engine(Settings(preset="news"), MemoryStateStore())
    post = {"title": "今天的新闻", "text": "A story that is long enough to be folded", "source": "paper"}
    records: list[Record] = [Edit("item", item, post, 0.0) for item in "ab"]
    engine.apply(Batch([1, 2, 3], [*records, Edit("user", "u", {"subscriptions": ["paper"]}, 0.0)]))
    request = Request(user="u", scenario="feed")
    answer(engine.recommend(request, 3.0), request, "")


@cache
def warm_up_vectors() -> None:
    items, gate, terms = np.zeros(1, np.int32), np.ones(1, np.bool_), ItemTerms()
    terms.reserve(1)
    words: Arrays = {"rows": np.zeros(TERMS + 1, np.int32), "words": np.ones((1, 1), np.float32)}
    vectors = word2vec.item_vectors(words, terms, items)
    vector_index.near(vector_index.cells(items, vectors, 0), vectors, gate, 1)
