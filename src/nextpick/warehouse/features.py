"""The queries whose results become fields: shipped ones, users' own, and the one that counts items' events."""

import re
from datetime import date, timedelta
from pathlib import Path

import polars as pl

from nextpick.core.errors import InvalidInput
from nextpick.core.intake import event_type, type_names
from nextpick.core.settings import Settings
from nextpick.core.times import DAY, parse_duration
from nextpick.core.warehouse_settings import SHIPPED_FEATURES
from nextpick.warehouse.archive import Archive
from nextpick.warehouse.tables import TABLES

COUNTS = "counts"

_VARIABLE = re.compile(r"\$\{(?:(now)|today(?: *- *([0-9]{1,5}))?)\}")


def feature_names(settings: Settings) -> list[str]:
    return [COUNTS] * bool(settings.warehouse.counts) + list(dict.fromkeys(settings.warehouse.features))


def sql_of(name: str, settings: Settings, root: Path, now: float) -> str:
    """A file is named from the data folder, `root`."""
    if name == COUNTS:
        return _counting(settings, now)
    shipped = Path(__file__).with_name("shipped") / f"{name}.sql"
    return read_sql(shipped if name in SHIPPED_FEATURES else root / Path(name).expanduser())


def read_sql(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InvalidInput(f"{path} cannot be read: {error.strerror}. Check its name.") from None
    except UnicodeDecodeError:
        raise InvalidInput(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def run_query(archive: Archive, sql: str, now: float) -> pl.DataFrame:
    """`${now}` stands for the time in Unix seconds, `${today}` for the date, and `${today-30}` for an earlier one."""
    filled = _VARIABLE.sub(lambda found: _number(now) if found[1] else _day(now - int(found[2] or 0) * DAY), sql)
    return archive.engine.query(filled, {table: archive.parts(table) for table in TABLES})


def _counting(settings: Settings, now: float) -> str:
    """From the archive, where each event is once and no erased one is, so the stream needs no state of its own."""
    counts, names = settings.warehouse.counts, type_names(settings)
    starts = {name: now - parse_duration(count.window) for name, count in counts.items()}
    columns = (
        f"NULLIF(SUM(CASE WHEN type = '{event_type(count.type, names)}' AND happened > {_number(starts[name])} "
        f"THEN 1 ELSE 0 END), 0) AS `{name}`"
        for name, count in counts.items()
    )
    return (
        "WITH recent AS (SELECT item_id, type, LEAST(unix_time, received) AS happened FROM events "
        f"WHERE `date` >= {_day(min(starts.values()))}) "
        f"SELECT item_id, {', '.join(columns)} FROM recent GROUP BY item_id"
    )


def _number(time: float) -> str:
    return f"CAST({time:.6f} AS DOUBLE)"


def _day(time: float) -> str:
    return f"DATE '{date(1970, 1, 1) + timedelta(days=time // DAY)}'"
