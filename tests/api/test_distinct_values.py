"""The limit on a list field's distinct values, lowered to four, on every way in."""

import polars as pl
import pytest

from nextpick.connectors.feeds.posts import Post
from nextpick.connectors.feeds.storing import take
from nextpick.connectors.inputs.conversion import Converter, Row
from nextpick.control.feeds import feeds_of
from nextpick.core import limits
from nextpick.core.errors import TooLarge
from nextpick.core.input_settings import Reading
from nextpick.state.columns import ListColumn
from nextpick.warehouse.write_back import write_back


@pytest.fixture(autouse=True)
def _low_limit(monkeypatch):
    monkeypatch.setattr(limits, "DISTINCT_LIST_VALUES", 4)


@pytest.fixture
def put(api):
    """Each letter is a value, as in `put(a="xy")`."""

    def post(field="category", url="/v1/items", **items):
        return api.post(url, json=[{"id": id, field: list(values)} for id, values in items.items()])

    return post


@pytest.mark.parametrize("field", ["category", "tags"])
def test_a_request_past_the_limit_stores_nothing(put, project, refusal, field):
    assert f'With "b", the field "{field}" would have over 4' in refusal(put(field, a="wxy", b="yzq"), 413)
    assert project.log.last_position() == 0
    assert put(field, a="wxy", b="yz").is_success


def test_values_that_no_item_has_do_not_count(put, api):
    for values in ("abcd", "efgh", "ijkl"):
        assert put(a=values).is_success
    assert put(b="m").status_code == 413
    assert put(a="ijk", b="m").is_success
    assert put(c="i", a="jkn").status_code == 413
    api.delete("/v1/items/a").raise_for_status()
    assert put(c="xyz").is_success


def test_a_field_that_is_already_past_the_limit_takes_edits_that_do_not_raise_it(put, monkeypatch):
    assert put(a="wxyz").is_success
    monkeypatch.setattr(limits, "DISTINCT_LIST_VALUES", 2)
    assert [put(b="wx").status_code, put(a="wxyq").status_code, put(b="v").status_code] == [200, 200, 413]


def test_far_below_the_limit_no_items_are_counted(put, monkeypatch):
    monkeypatch.delattr(ListColumn, "holders")
    assert put(a="wx", b="xy").is_success


@pytest.mark.parametrize(("preset", "status"), [("shop", 200), ("people", 413)])
def test_users_count_only_where_they_are_items(put, status):
    assert put("hobbies", "/v1/users", ann="vwxyz").status_code == status


def test_gorse_is_refused(api, project):
    key = {"X-API-Key": api.headers["Authorization"].removeprefix("Bearer ")}
    reply = api.post("/api/item", json={"ItemId": "a", "Labels": list("vwxyz")}, headers=key)
    assert (reply.status_code, project.log.last_position()) == (413, 0)


def test_an_import_is_refused_whole(nextpick, project, tmp_path):
    (path := tmp_path / "items.csv").write_text("id,category\na,v|w|x\nb,y|z\n")
    result = nextpick("import", "items", path)
    assert (result.exit_code != 0, "distinct" in result.output, project.log.last_position()) == (True, True, 0)


def test_an_input_rejects_only_the_rows_that_pass_it(project):
    converter = Converter(project, Reading(holds="items"))
    rows = {number: Row({"id": values, "tags": list(values)}) for number, values in enumerate(["vwx", "yz", "xy"], 1)}
    converted = converter.convert(rows, 1.0)
    assert (converter.store(converted), list(converted.causes)) == (2, [2])
    assert "distinct" in converted.causes[2]


@pytest.mark.parametrize("preset", ["news"])
def test_a_feed_drops_only_the_posts_that_pass_it(project):
    posts = [Post(key=values, title=values, category=tuple(values)) for values in ("vwx", "yz", "xy")]
    tally = take(project, feeds := feeds_of(project), "paper", posts, 1.0)
    assert (tally.added, tally.dropped) == (2, {"too_many_values": 1})
    assert feeds.counts()["paper"]["too_many_values"] == 1


def test_a_feature_is_refused_whole(put, project):
    put(a="", b="")
    position, result = project.log.last_position(), pl.DataFrame({"item_id": ["a", "b"], "tags": [[*"vwx"], [*"yz"]]})
    with pytest.raises(TooLarge, match='"tags"'):
        write_back(project, "tags", result, 1.0)
    assert project.log.last_position() == position
