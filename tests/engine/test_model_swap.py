import weakref

import msgspec
import pytest
import xxhash

from nextpick.models.model import numbering
from nextpick.state.catalog import Catalog
from tests.world import cinema


@pytest.mark.parametrize("items", [0, 15, 16, 2000, 2001, 2016, 65_535, 65_536, 80_000])
def test_the_numbering_is_the_one_that_stored_models_hold(items):
    catalog = Catalog({})
    catalog.ids.texts += map(str, range(70_000))
    assert numbering(catalog, items) == xxhash.xxh3_64_hexdigest(msgspec.msgpack.encode(catalog.ids.texts[:items]))


def test_a_model_is_let_go_as_soon_as_it_is_replaced(tmp_path):
    world = cinema(tmp_path)
    world.ask("fan0")
    with world.follower.reading() as engine:
        first = weakref.ref(engine.model)
    world.train()
    assert world.follower.model_name == "2"
    assert first() is None
