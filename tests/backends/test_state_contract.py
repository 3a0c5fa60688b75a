"""What every StateStore does."""

import random
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

from nextpick.storage.state import Stored, Write


def test_values_come_back_in_the_order_asked(store):
    assert store.put([Write("007", 0, 5, b"\0\xff"), Write("7", 0, 1, b"")]) == [True, True]
    assert store.get(["7", "none", "007", "7"]) == [Stored(1, b""), None, Stored(5, b"\0\xff"), Stored(1, b"")]
    assert store.get([]) == store.put([]) == []


def test_only_writes_whose_version_matches_are_made(store):
    store.put([Write("a", 0, 3, b"first")])
    writes = [Write("a", 0, 9, b"x"), Write("absent", 2, 3, b"x"), Write("a", 3, 4, b"second"), Write("a", 3, 5, b"x")]
    assert store.put(writes) == [False, False, True, False]
    assert store.get(["a", "absent"]) == [Stored(4, b"second"), None]


def test_a_deleted_key_starts_again_from_version_zero(store):
    store.put([Write("a", 0, 3, b"x"), Write("b", 0, 1, b"y")])
    store.delete(["a", "never stored"])
    assert store.get(["a", "b"]) == [None, Stored(1, b"y")]
    assert store.put([Write("a", 3, 4, b"z"), Write("a", 0, 1, b"z")]) == [False, True]


def test_a_scan_takes_its_prefix_literally_and_goes_in_key_order(store):
    inside = [f"p%/{tail}" for tail in ("", "\0", "Z", "é", "\uffff", "😀", "\U0010ffff", *range(1200))]
    store.put([Write(key, 0, 1, key.encode()) for key in [*inside, "p%", "p%0", "px/1", "P%/1"]])
    assert list(store.scan("p%/")) == [(key, Stored(1, key.encode())) for key in sorted(inside)]
    assert [stored.value.decode() for stored in store.get(inside)] == inside


def test_a_scan_begins_at_its_start_and_keeps_to_its_prefix(store):
    inside = sorted(f"p/{tail}" for tail in ("", "é", *range(1200)))
    store.put([Write(key, 0, 1, b"") for key in ["o/1", *inside, "q/1"]])
    for start in ("", "a", "p/", "p/1", "p/10x", "p/é", "p/😀", "q/"):
        assert [key for key, _ in store.scan("p/", start)] == [key for key in inside if key >= start]


def test_racing_writers_lose_no_update(store):
    def increment(_):
        while True:
            version = (store.get(["n"])[0] or Stored(0, b"")).version
            if store.put([Write("n", version, version + 1, b"")]) == [True]:
                return

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(increment, range(30)))
    assert store.get(["n"])[0].version == 30


def test_scrubbing_keeps_every_value_and_version(store):
    store.put([Write("a", 0, 3, b"one"), Write("b", 0, 1, b"two")])
    store.delete(["b"])
    store.scrub()
    assert store.put([Write("c", 0, 1, b"")]) == [True]
    assert list(store.scan("")) == [("a", (3, b"one")), ("c", (1, b""))]


def test_one_of_many_who_claim_the_same_keys_gets_each(store):
    keys, together = [f"k{number}" for number in range(20)], Barrier(6)

    def claim(writer):
        together.wait()
        # Equal writes, so that a store cannot tell the winner by the value that it finds.
        return store.put([Write(key, 0, 1, b"same") for key in keys])

    with ThreadPoolExecutor(6) as pool:
        assert [sum(won) for won in zip(*pool.map(claim, range(6)), strict=True)] == [1] * len(keys)


def test_versions_are_exact_beyond_the_reach_of_a_float(store):
    store.put([Write("a", 0, 2**62 + 1, b"")])
    assert store.put([Write("a", 2**62, 1, b""), Write("a", 2**62 + 1, 2**62 + 2, b"")]) == [False, True]
    assert store.get(["a"]) == [Stored(2**62 + 2, b"")]


def test_large_values_come_back_whole_and_can_shrink(store):
    values = {f"big/{number}": random.Random(number).randbytes(3_000_000) for number in range(3)}
    assert store.put([Write(key, 0, 1, value) for key, value in values.items()]) == [True] * 3
    assert [stored.value for stored in store.get(list(values))] == list(values.values())
    assert {key: stored.value for key, stored in store.scan("big/")} == values
    store.put([Write("big/1", 1, 2, b"x")])
    assert store.get(["big/1"]) == [Stored(2, b"x")]


def test_any_text_is_a_key(store):
    keys = ["", " ", "\0", "a\0", "a", "A", "a ", "*", "?", "[a]", "(a", "-", "+", "{a}", "a,b", "\\", "\r\n", "'"]
    keys += ["é", "e\u0301", "ÿ", "😀" * 1100]
    assert all(store.put([Write(key, 0, 1, key.encode()) for key in keys]))
    assert [stored.value.decode() for stored in store.get(keys)] == keys
    for prefix in keys:
        assert [key for key, _ in store.scan(prefix)] == sorted(key for key in keys if key.startswith(prefix))
    store.delete(["*", "a"])
    assert {key for key, _ in store.scan("")} == set(keys) - {"*", "a"}


def test_a_write_straight_after_a_deletion_stands(store):
    for round in range(60):
        store.delete(["a"])
        assert store.put([Write("a", 0, 1, b"%d" % round)]) == [True]
        assert store.get(["a"]) == [Stored(1, b"%d" % round)]


def test_a_scan_among_writes_gives_each_lasting_key_once_and_in_order(store):
    keys = [f"p/{number:04}" for number in range(1100)]
    store.put([Write(key, 0, 1, b"") for key in keys])
    seen, doomed = [], set(keys[300:600])
    for key, _ in store.scan("p/"):
        seen.append(key)
        if key == keys[10]:
            store.delete([*keys[:10], *doomed])
            store.put([Write("p/", 0, 1, b""), Write(keys[700] + "x", 0, 1, b""), Write(keys[800], 1, 2, b"")])
    assert seen == sorted(set(seen))
    assert set(seen) >= set(keys) - doomed
