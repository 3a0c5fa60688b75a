import csv
import json

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from nextpick.connectors.files.export import export_documents, export_events
from nextpick.core.errors import InvalidInput, Unavailable
from nextpick.core.fields import as_list
from nextpick.core.intake import edit_records
from nextpick.core.records import Declaration, Event, Merge
from tests.connectors.files.projects import NOW, small_project

TRICKY = ["007", "12", "1,234", "NA", "true", "=1+1", "'=1", "-2", "'", '\'"a"', " a ", "a|b", '["a"]', "a\r\nb"]
TRICKY += ["Total", "id", "e\u0301", "3/4/2024", "(no genres listed)", "a;=b", '{"lat":1,"lon":2}', "\u00a0", "a::b"]
IDS = st.sampled_from(TRICKY) | st.text(min_size=1, max_size=8)
TEXTS = IDS | st.just("")
NUMBERS = st.sampled_from([1.234, -5, 1e15]) | st.floats(-1e15, 1e15) | st.integers(-(10**15), 10**15)
DATES = st.dates().map(str) | st.integers(0, 4 * 10**9).map(
    lambda seconds: f"2024-03-04T05:06:07.{seconds % 10**6:06}Z"
)
FIELDS = {
    **dict.fromkeys(("title", "name", "Brand Name", "sku", "=x", "a:number", "*", "genres"), TEXTS),
    **dict.fromkeys(("price", "lat", "lon"), NUMBERS),
    "huge": st.floats(allow_nan=False, allow_infinity=False),
    "category": TEXTS | st.lists(TEXTS, max_size=3),
    "tags": st.lists(TEXTS, max_size=3),
    "vector": st.lists(NUMBERS, min_size=1, max_size=3),
    "organic": st.booleans(),
    "published": DATES,
    "picked": DATES,
    "shop": st.fixed_dictionaries({"lat": st.floats(-90, 90), "lon": st.floats(-180, 180)}),
}
DOCUMENTS = st.lists(
    st.fixed_dictionaries({"id": IDS}, optional=FIELDS), min_size=1, max_size=4, unique_by=lambda d: d["id"]
)
EVENTS = st.builds(
    Event,
    id=IDS,
    type=st.sampled_from(["purchase", "tag"]),
    user=IDS,
    item=IDS,
    time=st.integers(-(10**15), 4 * 10**15).map(lambda microseconds: microseconds / 1e6),
    received=st.just(NOW),
    **dict.fromkeys(("value", "price"), st.none() | NUMBERS.map(float)),
    **dict.fromkeys(("basket", "recommendation"), st.none() | IDS),
    text=st.none() | TEXTS,
)
every_format = pytest.mark.parametrize("name", ["out.csv", "out.jsonl", "out.parquet"])


@every_format
@settings(derandomize=True, deadline=None, max_examples=12)
@given(DOCUMENTS)
def test_importing_exported_items_restores_them_and_their_types(name, documents):
    with small_project() as source, small_project() as fresh:
        source.log.append(edit_records("item", documents, source.field_types("item"), NOW))
        path = source.folder / name
        assert export_documents("item", path, source) == len(documents)
        assert source.load("item", path).stored == 0
        fresh.load("item", path)
        expected = source.items()
        if name == "out.parquet":
            listed = {id: {"category": as_list(f["category"])} for id, f in expected.items() if "category" in f}
            expected = {id: fields | listed.get(id, {}) for id, fields in expected.items()}
        assert fresh.items() == expected
        assert fresh.field_types("item") == source.field_types("item")


@every_format
@settings(derandomize=True, deadline=None, max_examples=12)
@given(st.lists(EVENTS, min_size=1, max_size=5, unique_by=lambda event: event.id))
def test_importing_exported_events_restores_them(name, events):
    with small_project() as source, small_project() as fresh:
        source.log.append(events)
        export_events(source.folder / name, source.log)
        assert source.load("event", source.folder / name).stored == 0
        fresh.load("event", source.folder / name)
        assert fresh.events() == sorted(events, key=lambda event: event.time)


@every_format
def test_a_vector_comes_back_as_one_under_any_name(project, name):
    document = {"id": "a", "vector": [0.1, -2, 3e-9], "embedding": ["of", "words"], "picture": [1, 2]}
    project.log.append([Declaration("item", {"picture": "vector"})])
    project.log.append(edit_records("item", [document, {"id": "b"}], project.field_types("item"), NOW))
    export_documents("item", project.folder / name, project)
    with small_project() as fresh:
        fresh.load("item", project.folder / name)
        assert fresh.items() == {"a": {field: document[field] for field in document.keys() - {"id"}}, "b": {}}
        assert fresh.field_types("item")["picture"] == "vector"


@every_format
def test_what_a_guest_did_before_a_merge_is_exported_as_the_accounts(project, name):
    def view(id, user):
        return Event(id, "view", user, "apples", NOW, NOW)

    project.log.append([view("1", "guest"), view("2", "bob"), Merge("guest", "ann", NOW), view("3", "guest")])
    export_events(project.folder / name, project.log)
    assert project.load("event", project.folder / name).stored == 0
    with small_project() as fresh:
        fresh.load("event", project.folder / name)
        assert fresh.events() == [view("1", "ann"), view("2", "bob"), view("3", "guest")]


def test_json_lines_are_the_records_of_the_api(project):
    event = Event("e1", "purchase", "u", "007", 1769850000.0, NOW, value=2.0)
    project.log.append([event, replace(event, id="e2")])
    export_events(project.folder / "out.jsonl", project.log)
    first = json.loads((project.folder / "out.jsonl").read_text().splitlines()[0])
    assert first == {
        "id": "e1",
        "type": "purchase",
        "user": "u",
        "item": "007",
        "time": "2026-01-31T09:00:00Z",
        "value": 2,
    }


def test_no_exported_cell_is_a_formula(project):
    texts = ["=1+1", "+A1", "-A1", "@SUM(A1)", "\t=1", "\r=1", " =1"]
    project.log.append(edit_records("item", [{"id": text, "title": text, text: text} for text in texts], {}, NOW))
    export_documents("item", project.folder / "out.csv", project)
    with (project.folder / "out.csv").open(newline="") as stream:
        starts = {cell[0] for row in csv.reader(stream) for cell in row if cell}
    assert starts == {"'", "i", "t"}


@settings(max_examples=25)
@given(st.lists(st.text('=+-@＝;,\t\r\n" \\a', min_size=1, max_size=5), min_size=8, max_size=20))
@example(["a;=1+1;", 'a;"=1', "a\t=1", "a\n=1", "＝1", "a\\;@1"])
def test_nor_is_any_where_a_spreadsheet_splits_at_semicolons_or_tabs(texts):
    items = [{"id": f"i{n}", "title": text, "category": [text], "group": text} for n, text in enumerate(texts)]
    with small_project() as project, small_project() as other:
        project.log.append(edit_records("item", items, project.field_types("item"), NOW))
        export_documents("item", path := project.folder / "out.csv", project)
        for separator in ",;\t":
            with path.open(newline="", encoding="utf-8") as stream:
                cells = [cell for row in csv.reader(stream, delimiter=separator) for cell in row]
            assert not [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@＝"))]
        other.load("item", path)
        assert other.items() == project.items()


def test_a_failed_export_leaves_the_old_file(project, monkeypatch):
    def fail(after, limit):
        raise Unavailable("The log is gone.")

    path = project.file("old", "out.jsonl")
    before = set(project.folder.iterdir())
    monkeypatch.setattr(project.log, "read", fail)
    with pytest.raises(Unavailable):
        export_events(path, project.log)
    assert (path.read_text(), set(project.folder.iterdir())) == ("old", before)


@pytest.mark.parametrize(("name", "message"), [("out.txt", r"\.csv, \.jsonl"), ("no/out.csv", "cannot be written")])
def test_a_place_that_cannot_take_the_export_is_refused(project, name, message):
    with pytest.raises(InvalidInput, match=message):
        export_events(project.folder / name, project.log)
