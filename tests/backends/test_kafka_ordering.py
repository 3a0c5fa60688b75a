import pytest
from hypothesis import given
from hypothesis import strategies as st

pytest.importorskip("psycopg")

from nextpick.backends.kafka.messages import Message
from nextpick.backends.kafka.ordering import ABANDONED_AFTER, Mark, advance

PARTITIONS = range(3)


@st.composite
def topics(draw):
    """Lists whose messages interleave. Some lack their last."""
    sizes = draw(st.lists(st.tuples(st.integers(1, 4), st.booleans()), min_size=1, max_size=6))
    parts = [(str(name), place, size + is_cut) for name, (size, is_cut) in enumerate(sizes) for place in range(size)]
    topic = {partition: [] for partition in PARTITIONS}
    for time, part in enumerate(draw(st.permutations(parts))):
        held = topic[partition := draw(st.sampled_from(PARTITIONS))]
        held.append(Message(partition, len(held), float(time), *part, b""))
    return topic, {str(name): size for name, (size, is_cut) in enumerate(sizes) if not is_cut}


@given(topics(), st.lists(st.tuples(*[st.integers(0, 12)] * len(PARTITIONS)), max_size=8))
def test_each_whole_list_is_stored_once_however_far_each_reader_has_fetched(made, fetches):
    (topic, whole), mark, stored = made, Mark(), []
    for ends in [*fetches, [None] * len(PARTITIONS)]:
        lists, mark = advance(mark, [topic[each][mark.floor(each) : ends[each]] for each in PARTITIONS])
        stored += lists
    assert sorted([(part.list, part.place) for part in parts] for parts in stored) == [
        [(name, place) for place in range(size)] for name, size in whole.items()
    ]
    assert not mark.unfinished.keys() & whole.keys()


def test_a_partition_keeps_its_order_whatever_the_clocks_say():
    messages = [Message(0, offset, time, str(offset), 0, 1, b"") for offset, time in enumerate([9.0, 1.0, 5.0])]
    assert advance(Mark(), [messages]).lists == [[message] for message in messages]


def test_a_list_that_is_never_finished_stops_holding_the_floor_and_its_writer_is_told():
    messages = [Message(0, 0, 0.0, "cut", 0, 2, b""), Message(0, 1, ABANDONED_AFTER, "later", 0, 1, b"")]
    mark = advance(Mark(), [messages[:1]]).mark
    assert (mark.floor(0), mark.settles("cut", {0: 0})) == (0, False)
    mark = advance(mark, [messages]).mark
    assert (mark.floor(0), mark.shortfalls["cut"].stored) == (2, None)
