"""What every EventLog does."""

from concurrent.futures import ThreadPoolExecutor
from itertools import count

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from nextpick.core.records import Batch, Declaration, Deletion, Edit, Event, Mention, Merge, Purged, Retraction, Unmerge
from nextpick.storage.log import Census, scan

texts = st.text(min_size=1) | st.sampled_from(["007", "1e5", "a\0b", "1234567890123456789"])
numbers = st.floats(allow_nan=False, allow_infinity=False)
subjects = st.sampled_from(["item", "user"])
amounts, labels = st.none() | numbers, st.none() | texts
fields = st.dictionaries(texts, st.none() | texts | numbers | st.booleans() | st.lists(texts), max_size=3)
records = st.one_of(
    st.builds(Event, texts, texts, texts, texts, numbers, numbers, amounts, amounts, labels, labels, labels),
    st.builds(Edit, subjects, texts, fields, numbers, st.booleans()),
    st.builds(Deletion, subjects, texts, numbers),
    st.builds(Declaration, subjects, st.dictionaries(texts, st.sampled_from(["text", "point"]), max_size=3)),
    st.builds(Mention, texts, labels),
)
serial = count()


def view(id, user="ann", item="apple"):
    return Event(str(id), "view", user, item, 1.0, 2.0)


def test_an_empty_log_holds_nothing(log):
    assert log.append([]) == 0
    assert (log.read(0, 10), log.last_position(), log.census()) == (Batch([], []), 0, Census(0, 0))


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow], max_examples=50)
@given(st.lists(records, max_size=6))
def test_records_come_back_unchanged_and_in_order(log, sent):
    sent = [replace(each, id=f"{each.id}-{next(serial)}") if isinstance(each, Event) else each for each in sent]
    before = log.last_position()
    assert log.append(sent) == len(sent)
    assert log.read(before, 100).records == sent


def test_an_event_id_is_stored_once_and_the_first_holds(log):
    assert log.append([view(1), view(2), view(1, item="pear")]) == 2
    assert log.append([view(2, user="bob"), view("02")]) == 1
    assert log.read(0, 10).records == [view(1), view(2), view("02")]


def test_reading_in_pages_misses_and_repeats_nothing(log):
    log.append([view(number % 23) for number in range(30)] + [view(23)])
    batches = list(scan(log, batch_size=5))
    positions = [position for batch in batches for position in batch.positions]
    assert [record for batch in batches for record in batch.records] == [view(number) for number in range(24)]
    assert positions == sorted(set(positions))
    assert positions[-1] == log.last_position()


def test_a_users_records_are_their_events_and_edits(log):
    theirs = [view(1), Edit("user", "ann", {"age": 30}, 3.0)]
    log.append([*theirs, view(2, user="bob", item="ann"), Edit("item", "ann", {}, 3.0)])
    assert log.records_of("ann").records == theirs
    assert log.census() == Census(events=2, users=2)


def test_an_items_events_come_in_order_with_their_retractions_and_without_erased_users(log):
    log.append([view(1, item="007"), view(2, item="7"), view(3, "bob", "007"), Edit("item", "007", {}, 3.0)])
    first, _, erased, _ = log.read(0, 10).positions
    log.append([Retraction("ann", "007", [first]), view(4, user="007"), view(5, item="007")])
    assert log.events_with("007").positions[:2] == [first, erased]
    log.erase("bob", 9.0, also_item=False)
    assert log.events_with("007").records == [
        view(1, item="007"),
        Retraction("ann", "007", [first]),
        view(5, item="007"),
    ]
    assert not [record for record in log.events_with("unknown").records if not isinstance(record, Retraction)]


def test_erasure_leaves_mentions_in_place_and_a_deletion_at_a_new_position(log):
    namesake = Edit("item", "ann", {"title": "A film"}, 3.0)
    log.append([view(1), view(2, user="bob"), namesake, Edit("user", "ann", {"age": 30}, 3.0)])
    before = log.read(0, 10)
    log.erase("ann", 9.0, also_item=False)
    after = log.read(0, 10)
    assert after.records == [Mention("apple", "view"), view(2, user="bob"), namesake, Deletion("user", "ann", 9.0)]
    assert after.positions[:3] == before.positions[:3]
    assert after.positions[3] > before.positions[3]
    assert (log.records_of("ann").records, log.census()) == ([], Census(events=1, users=1))


def test_erasing_a_person_who_is_also_an_item_keeps_their_place_in_the_order(log):
    log.append([Edit("user", "ann", {"age": 30}, 3.0), Edit("item", "ann", {"age": 31}, 4.0)])
    log.erase("ann", 9.0, also_item=True)
    assert log.read(0, 10).records == [Mention("ann"), Mention("ann"), Deletion("user", "ann", 9.0)]


def test_an_account_has_its_guests_records_and_they_are_erased_with_it(log):
    log.append([view(1, user="guest"), view(2), view(3, user="bob")])
    assert log.merge(Merge("guest", "ann", 3.0)) is None
    assert log.merge(Merge("guest", "bob", 4.0)) == Merge("guest", "ann", 3.0)
    assert log.records_of("ann").records == [view(1, user="guest"), view(2), Merge("guest", "ann", 3.0)]
    log.erase("ann", 9.0, also_item=False)
    assert log.read(2, 10).records == [view(3, user="bob"), *(Deletion("user", id, 9.0) for id in ("ann", "guest"))]


def test_erasing_a_guest_undoes_their_merge(log):
    log.merge(Merge("guest", "ann", 3.0))
    position = log.last_position()
    log.erase("guest", 9.0, also_item=False)
    assert log.read(0, 10).records == [Unmerge("ann", position), Deletion("user", "guest", 9.0)]


def test_an_erasure_is_listed_until_it_is_finished(log):
    log.append([Deletion("item", "apple", 8.0)])
    log.erase("ann", 9.0, also_item=False)
    (position,) = log.erasures().positions
    log.finish_erasures({position: Purged(9.0, 7)})
    assert (log.erasures().records, log.read(position - 1, 10).records) == ([], [Purged(9.0, 7)])
    assert (log.last_erasure(before=8.5), log.last_erasure(before=9.0)) == (0, position)


def test_expiry_leaves_gaps_that_readers_pass_and_writers_never_fill(log):
    log.append([view(number) for number in range(9)])
    positions = log.read(0, 10).positions
    log.expire(positions[1:7], positions[:1])
    assert log.append([view(3)]) == 1
    batches = list(scan(log, batch_size=2))
    assert [batch.records for batch in batches] == [[Mention("apple", "view"), view(7)], [view(8), view(3)]]
    assert batches[1].positions[0] == positions[8] < batches[1].positions[1]
    assert (log.records_of("ann").records, log.census()) == ([view(7), view(8), view(3)], Census(events=3, users=1))


def test_the_records_concerning_users_and_subjects_are_found_past_a_position(log):
    log.append([view(1), Edit("item", "pear", {}, 3.0)])
    after, wanted = log.last_position(), [view(2), Edit("item", "pear", {}, 4.0), Deletion("item", "fig", 4.0)]
    log.append([*wanted, view(3, user="bob", item="pear"), Edit("item", "plum", {}, 4.0)])
    assert log.concerning(after, ["ann"], ["pear", "fig"]).records == wanted


def test_concurrent_appends_each_get_their_own_count(log):
    def append(writer):
        return log.append([view(f"{writer}-{number}") for number in range(writer)] + [view("shared")])

    with ThreadPoolExecutor(16) as pool:
        extra = [accepted - writer for writer, accepted in enumerate(pool.map(append, range(40)))]
    assert sorted(extra) == [0] * 39 + [1]
    assert log.census().events == sum(range(40)) + 1
