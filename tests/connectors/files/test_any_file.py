"""Whatever a file holds, it is stored or refused with a message. FUZZ_EXAMPLES=2000 makes a long run."""

import gzip
import json
import os
import tempfile

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing.parametric import series

from nextpick.connectors.files.reading import scratch_folder
from nextpick.core.errors import InvalidInput
from tests.connectors.files.projects import small_project
from tests.connectors.files.test_formats import CLEAN, SAME_AS_CLEAN, parquet

fuzzing = settings(max_examples=int(os.environ.get("FUZZ_EXAMPLES", "15")))

KINDS = st.sampled_from(["event", "item", "user"])
SOUND = {"id": "1", "user": "a", "item": "b", "type": "view"}
NAMES = st.sampled_from([*SOUND, "time", "date", "price", "rating", "category", "published", "vector", "lat", "a", ""])
ODD = ["", "NaN", "1e999", "1,5", "9" * 30, "0000-00-00", "9999-12-31 23:59-23:59", "45365", "[1]", "[[", "{}", "'\""]
TEXTS = st.sampled_from(ODD) | st.text('019-+.,:/ eT|[]"\\\0٣', max_size=12)
VALUES = st.recursive(
    TEXTS | st.none() | st.booleans() | st.integers() | st.floats() | st.just(10**400),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["lat", "lon"]), inner),
    max_leaves=3,
)


def check(kind, content, **options):
    with small_project() as project:
        try:
            stored = project.load(kind, content, **options).stored
        except InvalidInput:
            assert project.log.last_position() == 0
        else:
            assert stored > 0


@fuzzing
@given(KINDS, st.lists(st.dictionaries(NAMES, VALUES, max_size=2), min_size=1, max_size=3), st.booleans())
def test_json_with_any_values(kind, rows, skips):
    check(kind, "\n".join(json.dumps(SOUND | row) for row in rows).encode(), skip_bad_rows=skips)


@fuzzing
@given(KINDS, NAMES, st.lists(TEXTS, min_size=1, max_size=3), st.sampled_from(["UTC", "Asia/Shanghai"]))
def test_csv_with_any_cells(kind, name, cells, zone):
    check(kind, pl.DataFrame([SOUND | {name: cell} for cell in cells]).write_csv().encode(), timezone=zone)


@fuzzing
@given(KINDS, NAMES, series(min_size=1, max_size=2, excluded_dtypes=[pl.Object]))
def test_parquet_with_a_column_of_any_type(kind, name, column):
    check(kind, parquet(pl.DataFrame([SOUND] * len(column)).with_columns(column.alias(name))))


@pytest.mark.parametrize("whole", [SAME_AS_CLEAN["parquet"], gzip.compress(CLEAN.encode(), mtime=0)], ids=len)
@fuzzing
@given(st.data())
def test_a_damaged_file(whole, data):
    content = bytearray(whole)
    for place in data.draw(st.lists(st.integers(0, len(content) - 1), min_size=1, max_size=3)):
        content[place] ^= data.draw(st.integers(1, 255))
    check("event", bytes(content))


def test_what_a_killed_import_left_is_removed_and_a_running_ones_rows_stay(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with scratch_folder() as running:
        (abandoned := tmp_path / "nextpick-import-killed").mkdir()
        (abandoned / "rows").touch()
        for folder in (running, abandoned):
            os.utime(folder, (0, 0))
        with scratch_folder():
            assert (running.exists(), abandoned.exists()) == (True, False)
