import random

import numpy as np
import pytest

from nextpick.core.errors import InvalidInput, NotFound
from nextpick.evaluation.history import read_history
from nextpick.evaluation.moments import choices, sample_moments
from nextpick.evaluation.replay import Moment, Replay
from nextpick.models.registry import About, ModelRegistry
from nextpick.training import event_weights, learning
from nextpick.training.fitting import fit_sources
from nextpick.training.schedule import is_due
from tests.world import DAY, NOW, World, cinema, fans, films


def spaced_repeats(world, users=150):
    """Users come back to what they saw three visits ago, which the blend cannot know."""
    chance, events = random.Random(0), []
    for user in range(users):
        cycle, start = chance.sample(range(60), 3), NOW - chance.uniform(1, 9) * DAY
        events += [
            {"user": f"u{user}", "type": "view", "item": cycle[n % 3], "time": start + 900 * n} for n in range(14)
        ]
    world.send(events)


def test_the_ranker_learns_what_the_blend_cannot_and_a_worse_model_is_held_back(tmp_path, monkeypatch):
    world = World(tmp_path)
    spaced_repeats(world)
    assert "ranker learned" in world.train().notes[-1]
    for step, item in enumerate(["1", "2", "3", "1", "2"]):
        world.do("ann", "view", item, time=NOW - 900 * (5 - step))
    first = world.ask("ann", explain=True).items[0]
    assert first.id == "3"
    assert first.explanation["ranker"][0]["feature"].startswith("history")

    monkeypatch.setattr(learning, "_ranker", lambda *_: (learning.Model(), "A blend."))
    outcome = world.train()
    assert not outcome.published
    assert [(model.name, model.live) for model in ModelRegistry(tmp_path).list()] == [("2", False), ("1", True)]
    assert not is_due(world.settings, world.log, tmp_path, NOW)


def test_a_replay_knows_nothing_of_the_future(tmp_path):
    world = World(tmp_path, "media")
    world.add("early", "late", {"id": "announced", "published": 50}, "never")
    world.do("ann", "view", "early", time=100)
    world.do("bob", "view", "late", time=200)
    replay = Replay(world.settings, history := read_history(world.settings, world.log))
    offered = replay.ask(Moment("cy", 200, np.zeros(0), np.zeros(0))).page.items
    assert {history.items.texts[item] for item in offered} == {"early", "announced"}


@pytest.mark.parametrize(
    ("events", "note"),
    [
        (fans(1, 1), "too little data"),
        (fans(1, 20), "too little data"),
        ([{**event, "time": None} for event in fans()], "same time"),
    ],
    ids=["one event", "one user", "untimed"],
)
def test_thin_data_trains_to_a_blend_and_says_so(tmp_path, events, note):
    world = World(tmp_path, "media")
    world.add(*films())
    world.send(events)
    assert note in world.train().notes[-1]
    assert world.ids("fan0")[0].startswith("horror")


def test_nothing_to_learn_from_is_explained(tmp_path):
    world = World(tmp_path)
    with pytest.raises(InvalidInput, match="no events"):
        world.train()
    world.do("ann", "impression", "a")
    with pytest.raises(InvalidInput, match="their types: impression"):
        world.train()
    assert ModelRegistry(tmp_path).list() == []


def test_models_are_pruned_and_rolled_back(tmp_path):
    world, registry = World(tmp_path, training={"keep_models": 2}), ModelRegistry(tmp_path)
    world.send(fans(4))
    for _ in range(3):
        world.train()
    assert registry.roll_back().name == "2"
    assert world.follower.status().model.name == "2"
    with pytest.raises(NotFound, match="3, 2"):
        registry.roll_back()


def test_retraining_waits_until_enough_is_new(tmp_path):
    world = cinema(tmp_path, users=20)
    created = ModelRegistry(tmp_path).list()[0].created
    world.do("ann", "view", "horror1")
    assert not is_due(world.settings, world.log, tmp_path, created)
    assert is_due(world.settings, world.log, tmp_path, created + DAY)
    world.send(fans(20, seed=1))
    assert is_due(world.settings, world.log, tmp_path, created)


def weights_after_training(folder, **settings):
    """Everyone views a lot. Only a few mark favourites."""
    world = World(folder, **settings)
    world.send(fans(20, type="view") + fans(2, type="favorite"))
    world.train()
    return ModelRegistry(folder).list()[0].event_weights


def test_event_weights_come_by_hand_or_by_entropy(tmp_path):
    assert weights_after_training(tmp_path / "a", events={"favorite": {"weight": 7}}) == {"view": 1, "favorite": 7}
    by_entropy = weights_after_training(tmp_path / "b", training={"event_weights": "entropy"})
    assert by_entropy["favorite"] > 2 * by_entropy["view"]


def test_validation_drops_a_misleading_weight(tmp_path):
    world, chance = World(tmp_path, "media"), random.Random(0)
    world.add(*films())
    views = fans(400, type="view")
    noise = [
        {**view, "type": "purchase", "item": chance.choice(films())["id"], "time": view["time"] - 30} for view in views
    ]
    world.send(views + chance.sample(noise, len(noise) // 2))
    history = read_history(world.settings, world.log)
    about = learning.choose_weights(world.settings, history, learning.choices(world.settings, history), 1)
    assert "by validation" in about.notes[0]
    assert about.event_weights["purchase"] < 3 * about.event_weights["view"]


def test_a_replay_lent_for_the_weights_stops_short_of_the_rankers_moments(tmp_path):
    world = World(tmp_path)
    world.send(fans(40, type="view") + fans(10, type="purchase", seed=1))
    replay = Replay(world.settings, history := read_history(world.settings, world.log))
    times = history.events["time"]
    event_weights.choose_weights(world.settings, history, choices(world.settings, history), 1, replay, times[540])
    assert 480 < replay.told < 540


def test_fewer_baskets_than_single_choices_are_sampled(tmp_path):
    def sampled(size):
        world = World(tmp_path / str(size))
        world.send(
            [{"user": n, "type": "purchase", "item": i, "time": NOW - n} for n in range(40) for i in range(size)]
        )
        history = read_history(world.settings, world.log)
        return len(sample_moments(history, choices(world.settings, history), 35, 5, 0, worth=30))

    assert [sampled(1), sampled(9)] == [30, 10]


def test_factors_that_follow_on_from_earlier_ones_rank_as_fresh_ones_do(tmp_path):
    world = World(tmp_path, "media")
    world.send(fans(200))
    replay = Replay(world.settings, history := read_history(world.settings, world.log))
    replay.advance(history.events["time"][-240])
    earlier = fit_sources(replay, About(), 1, ["als"]).parts
    replay.finish()
    fresh, followed = (fit_sources(replay, About(), 1, ["als"], earlier=each).parts["als"] for each in (None, earlier))
    assert not np.array_equal(fresh["factors"], followed["factors"])
    likenesses = [(part["factors"] @ part["factors"].T).ravel() for part in (fresh, followed)]
    assert np.corrcoef(likenesses)[0, 1] > 0.98


@pytest.mark.parametrize(("repeats", "rested"), [(True, True), (False, False)])
def test_costly_sources_rest_only_for_regulars_who_repeat_themselves(tmp_path, repeats, rested):
    world, chance, events = World(tmp_path, training={"moments": 1000}), random.Random(0), []
    for user in range(60):
        liked = chance.sample(range(user % 4 * 400, user % 4 * 400 + 400), 300)
        for day in range(20):
            basket = chance.sample(liked[:70], 15) if repeats else liked[15 * day : 15 * day + 15]
            time = NOW - (20 - day) * DAY + user
            events += [{"user": user, "type": "purchase", "item": item, "time": time} for item in basket]
    world.send(events)
    assert any("Regulars" in note for note in world.train().notes) == rested
    world.do("newcomer", "purchase", 1, 2, 3)

    def consulted(user):
        return {
            found["source"] for item in world.ask(user, explain=True).items for found in item.explanation["sources"]
        }

    assert ("neighbours" in consulted("0")) != rested
    assert "neighbours" in consulted("newcomer")
