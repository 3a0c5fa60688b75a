import csv
import gzip
import io
import json
import sys
from datetime import UTC, datetime

import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from nextpick.connectors.files import table
from nextpick.connectors.files.formats import json_records, text
from nextpick.core.errors import InvalidInput, TooLarge
from tests.connectors.files.projects import small_project

CLEAN = "user,item,type,time,price\nann,007,purchase,2024-03-02 09:30:00,1234.5\n7,NA,view,2024-03-14 19:00:00,3\n"
ROWS = [
    {
        "user": "ann",
        "item": "007",
        "type": "purchase",
        "time": datetime(2024, 3, 2, 9, 30, tzinfo=UTC),
        "price": 1234.5,
    },
    {"user": 7, "item": "NA", "type": "view", "time": datetime(2024, 3, 14, 19, tzinfo=UTC), "price": 3},
]
JSON_ROWS = [row | {"time": row["time"].isoformat()} for row in ROWS]


def workbook(**sheets):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"remove_timezone": True, "default_date_format": "dd/mm/yy hh:mm"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 1, row)
    return content.getvalue()


def parquet(frame):
    content = io.BytesIO()
    frame.write_parquet(content)
    return content.getvalue()


SAME_AS_CLEAN = {
    "byte-order mark": "\ufeff" + CLEAN,
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "mac line ends": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "double colons": CLEAN.replace(",", "::"),
    "german": CLEAN.replace(",", ";").replace("1234.5", "1.234,50 €").replace("2024-03-14", "14.03.2024"),
    "thousands": CLEAN.replace("1234.5", '"$1,234.50"'),
    "spaces": CLEAN.replace(",", " , "),
    "title": "Sales, March\nUser,ann\n,,,,\n" + CLEAN,
    "excel's hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("\n", "\n\n  \n,,,,\n"),
    "blank column": CLEAN.replace("\n", ",\n"),
    "footers": CLEAN + "Total,,,,1237.5\n\nMade with a till\n",
    "repeated header": CLEAN.replace("\n7", "\nuser,item,type,time,price\n7"),
    "other names": CLEAN.replace("user,item,type,time,price", "Customer ID,StockCode,BEHAVIOR,InvoiceDate,UnitPrice"),
    "aliases": CLEAN.replace("purchase", "Buy").replace("view", "pv"),
    "synonyms": CLEAN.replace("purchase", "transaction").replace("view", "page_view"),
    "day and clock apart": CLEAN.replace("time", "date,time").replace(" ", ","),
    "gzip": gzip.compress(CLEAN.encode()),
    "json lines": "\n".join(map(json.dumps, JSON_ROWS)),
    "json": json.dumps(JSON_ROWS, indent=2),
    "wrapped json": json.dumps({"events": JSON_ROWS}),
    "parquet": parquet(pl.DataFrame([row | {"user": str(row["user"])} for row in ROWS])),
    "xlsx": workbook(Notes=[["Hello"]], Data=[["Sales"], [], list(ROWS[0]), *(list(row.values()) for row in ROWS)]),
}


@pytest.mark.parametrize("form", SAME_AS_CLEAN)
def test_a_file_as_people_save_it_holds_the_clean_files_events(project, form):
    project.load("event", CLEAN)
    imported = project.load("event", SAME_AS_CLEAN[form])
    assert (imported.stored, imported.unchanged) == (0, 2)


def test_ids_that_look_like_numbers_or_nulls_are_unchanged(project):
    ids = ["007", "NA", "1e5", "null", "9223372036854775809", "1.0", "'Til", "-5"]
    project.load("event", "user,item\n" + "".join(f"{id},{id}\n" for id in ids), type="view")
    assert [(event.user, event.item) for event in project.events()] == list(zip(ids, ids, strict=True))


def test_typed_whole_numbers_become_their_digits(project):
    project.load("event", parquet(pl.DataFrame({"user": [7.0], "item": [2**62 + 1]})), type="view")
    project.load("event", '{"user": 8.0, "item": 19223372036854775809}', type="view")
    assert [(e.user, e.item) for e in project.events()] == [("7", str(2**62 + 1)), ("8", "19223372036854775809")]


def test_movielens_files_need_no_header(project):
    project.load("event", "1::10::5::978300760\n", "1::10::so, so::978300761\n")
    project.load("item", '10::"Heat", The (1995)::Action|Crime\n')
    assert [(e.type, e.value, e.text) for e in project.events()] == [("rate", 5, None), ("tag", None, "so, so")]
    assert project.items()["10"] == {"title": '"Heat", The (1995)', "category": ["Action", "Crime"]}


def test_stray_quotes_in_tab_separated_text_are_text(project):
    titles = ['"Heat" returns', '12" pizza', '"Unfinished', "Plain"]
    project.load("item", "id\ttitle\n" + "".join(f"{n}\t{title}\n" for n, title in enumerate(titles)))
    assert [fields["title"] for fields in project.items().values()] == titles


def test_a_file_with_no_header_needs_its_columns_named(project):
    rows = "1,2268318,2520377,pv,1511544070\n1,2333346,2520771,buy,1511561733\n"
    with pytest.raises(InvalidInput, match=r"(?s)1, 2268318, 2520377, pv, 1511544070.*--columns"):
        project.load("event", rows)
    project.load("event", rows, columns=("user", "item", "-", "type", "time"))
    assert [(e.item, e.type) for e in project.events()] == [("2268318", "view"), ("2333346", "purchase")]


@pytest.mark.parametrize("encoding", ["gb18030", "utf-16", "utf-16-le"])
def test_another_encoding_is_refused_until_it_is_named(project, encoding):
    content = "id,title\n1,苹果\n".encode(encoding)
    with pytest.raises(InvalidInput, match="--encoding"):
        project.load("item", content)
    project.load("item", content, encoding=encoding)
    assert project.items() == {"1": {"title": "苹果"}}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("user,item,type\n", "is empty"),
        ("[]", "is empty|no column"),
        (gzip.compress(CLEAN.encode())[:-9], "damaged gzip"),
        (b"PAR1 and no more", "cannot be read as Parquet"),
        (b"PK\x03\x04 and no more", "cannot be read as a workbook"),
        ('user,item,type\na,b,view\n"c,d,view\ne,f,view\n', "line 3: a quote is opened"),
        ("user,item,type\na,b,view\na,b,c,view\n", "line 3: it has 4 cells"),
        ('user,item,type\n"a\nb",c,view\n\nd,,view\n', 'line 5: "item" is empty'),
        ('{"user": "a", "item": "b", "type": "view"}\n\n{"user"\n', "line 3"),
        ('{"user": "a", "item": ["b"], "type": "view"}', "must hold text"),
        ('[{"user": "a"},\n{"user": }]', "line 2"),
        ('{"user": ' + "[" * 100_000, "not JSON"),
        ("user,item,type\na,b,view\n" + "," * 20_000, "line 3 has over 20,000 cells"),
        ('user,item,type\n"a",b,view\n' + "," * 20_000, "line 3 has over 20,000 cells"),
        ("user,item,item\na,b,c\n", '2 columns named "item"'),
        (workbook(A=[["user", "item"], [1, 2]], B=[["user", "item"], [1, 2]]), "--sheet"),
        (workbook(A=[[], ["user", "item", "type"], [1, 2, "view"], [1, 2, "stare"]]), "row 4"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_broken_file_is_refused_with_its_place(project, content, message):
    with pytest.raises(InvalidInput, match=message):
        project.load("event", content)
    assert project.log.last_position() == 0


def test_a_gzip_file_may_not_unpack_without_bound(project, monkeypatch):
    monkeypatch.setattr(table, "UNPACKED_BYTES", 1000)
    with pytest.raises(TooLarge, match="unpacks to over"):
        project.load("event", gzip.compress(b"\n" * 10**7))


@pytest.mark.parametrize(("kind", "beyond"), [(pl.Date, 2**31 - 1), (pl.Datetime("us", "Asia/Tokyo"), 2**63 - 1)])
def test_a_date_beyond_the_calendar_is_a_bad_row(project, kind, beyond):
    rows = pl.DataFrame({"user": "a", "item": "b", "time": pl.Series([0, beyond]).cast(kind)})
    imported = project.load("event", parquet(rows), type="view", skip_bad_rows=True)
    assert [event.time for event in project.events()] == [0]
    assert f'row 2: "{beyond} (out of range)"' in imported.files[0].describe_bad_rows()
    with pytest.raises(InvalidInput, match="outside the years"):
        project.load("item", parquet(rows.select(id="item", days=pl.concat_list("time"))))


LONG = pl.lit("a" * 100_000)


@pytest.mark.parametrize(
    ("rows", "cell"),
    [(10**7, pl.lit(True)), (100, LONG), (100, pl.struct(a=pl.concat_list(LONG))), (100, LONG.cast(pl.Categorical))],
    ids=["many rows", "text", "nested", "categorical"],
)
def test_nor_may_a_parquet_file(project, monkeypatch, rows, cell):
    monkeypatch.setattr(table, "UNPACKED_BYTES", 1000)
    monkeypatch.setattr("nextpick.connectors.files.formats.parquet.UNPACKED_RATIO", 50)
    content = parquet(pl.select(id=pl.repeat(True, rows)).with_columns(cell=cell))
    with pytest.raises(TooLarge, match="unpacks to over"):
        project.load("item", content)


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces the limit on memory")
def test_a_stray_cell_far_from_the_table_is_named_and_ends_no_process(project):
    with xlsxwriter.Workbook(path := project.folder / "items.xlsx") as book:
        book.add_worksheet().write_column("A1", ["id", "a"])
        book.worksheets()[0].write("XFD1048576", "x")
    with pytest.raises(TooLarge, match="stray cells"):
        project.load("item", path)


@pytest.mark.parametrize(
    "content", ['[{"id": 1, "a": [MANY]}]', '{"id": 1, "a": [MANY]}', '[{"id": 1}' + ",0" * 99 + "]"]
)
def test_json_may_not_build_without_bound(project, monkeypatch, content):
    monkeypatch.setattr(json_records, "DOCUMENT_CONTAINERS", 50)
    with pytest.raises(TooLarge, match="over 50 "):
        project.load("item", content.replace("MANY", ",".join(["[]"] * 60)))


IDS = st.text('ab,;|\t"\n\r é', max_size=6).map(lambda middle: f"x{middle}y")


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.tuples(IDS, IDS), min_size=1, max_size=30), st.sampled_from(",;\t|"), st.integers(20, 200))
def test_whatever_a_csv_writer_wrote_is_read_back_wherever_blocks_end(rows, separator, block):
    content = io.StringIO()
    csv.writer(content, delimiter=separator).writerows([("user", "item"), *rows])
    with small_project() as project, pytest.MonkeyPatch.context() as patch:
        patch.setattr(text, "BLOCK_CHARACTERS", block)
        project.load("event", content.getvalue(), type="view")
        assert [(event.user, event.item) for event in project.events()] == rows


PIECES = st.sampled_from([*"\n\r,;\"'{}[]:|\0 -", "::", "id", "user", "item", "time", "1", "1.234", "3/4/24", "view"])


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.sampled_from(["", "id,user,item,time,price\n1,a,"]), st.lists(PIECES), st.sampled_from(["event", "item"]))
def test_any_text_is_either_stored_or_refused_with_a_message(start, pieces, kind):
    with small_project() as project:
        try:
            stored = project.load(kind, start + "".join(pieces), type="view" if kind == "event" else None).stored
        except InvalidInput:
            assert project.log.last_position() == 0
        else:
            assert stored > 0
