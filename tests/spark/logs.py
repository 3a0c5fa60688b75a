"""Generated projects with something in them for every algorithm, and a comparison of their models."""

import random

import numpy as np

from nextpick.core.records import Merge, Retraction
from nextpick.storage.array_folders import unpack
from tests.world import DAY, HOUR, NOW, fans, films


def fill_shop(world):
    chance = random.Random(0)
    world.add(*(film | {"group": "saga"} if film["id"] in ("horror3", "horror4") else film for film in films(30)))
    world.describe(
        "user", [{"id": f"fan{n}", "age": chance.randrange(18, 70), "town": "abc"[n % 3]} for n in range(100)]
    )
    events = [event | {"value": chance.choice([1, 3, 4, 5, 5])} for event in fans(120, 8, 30)]
    events += fans(120, 10, 30, "view", seed=1)
    for event in fans(120, 5, 30, "purchase", seed=2):
        events.append(event | {"basket": f"order of {event['user']}"} if len(event["user"]) % 2 else event)
        if chance.random() < 0.3:
            events.append(event | {"time": event["time"] + chance.uniform(2, 20) * HOUR})
    events += [event | {"text": chance.choice(["gory", "slow burn"])} for event in fans(20, 2, 30, "tag", seed=3)]
    world.send(sorted(events, key=lambda event: event["time"]))

    world.do("guest", "view", "comedy1", "comedy2", "western7", time=NOW - 2 * DAY)
    world.log.merge(Merge("guest", "fan1", NOW))
    world.do("guest", "view", "musical1", "musical2", time=NOW - DAY)
    world.do("fan2", "purchase", "horror29", time=NOW - 3 * DAY)
    world.log.append([Retraction("fan2", "horror29", [world.log.last_position()])])
    world.erase("fan3")
    world.change("comedy0", available=False)
    world.delete("western0")
    return world


def fill_people(world):
    chance = random.Random(0)
    world.describe("user", [{"id": f"p{n}", "gender": "fm"[n % 2], "age": 20 + n % 17} for n in range(40)])
    pairs = [chance.sample(range(40), 2) for _ in range(500)]
    world.send(
        [
            {
                "user": f"p{one}",
                "item": f"p{other}",
                "type": chance.choice(["like", "pass"]),
                "time": NOW - DAY + 90 * n,
            }
            for n, (one, other) in enumerate(pairs)
        ]
    )
    return world


def assert_same_parts(found, expected):
    """But for ALS, where MLlib starts from other random numbers, and weighs its penalty in another way."""
    assert found.keys() == expected.keys()
    for name, part in expected.items():
        assert {key: (array.dtype, array.shape) for key, array in found[name].items()} == {
            key: (array.dtype, array.shape) for key, array in part.items()
        }, name
        for key, array in part.items():
            if key == "plain":
                assert unpack(found[name][key]) == unpack(array), name
            elif (name, key) not in (("als", "factors"), ("als", "gram")):
                np.testing.assert_allclose(found[name][key], array, rtol=1e-3, atol=1e-4, err_msg=f"{name}.{key}")
