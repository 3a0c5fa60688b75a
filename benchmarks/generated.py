"""Generates larger sets from a real one, keeping its baskets, repeats, seasons and long tail.

A set is a folder with events.parquet (user, item, type, time, and perhaps basket), items.parquet and set.json.

Usage: python -m benchmarks.generated REAL_SET NEW_SET (--times N | --items N)
"""

import argparse
import shutil
from pathlib import Path

import numpy as np
import polars as pl

# The share of a real user's items that a generated one replaces with others of the same category.
SWAPPED = 0.3
LONGEST_SHIFT_SECONDS = 3 * 86_400


def multiplied(source: Path, target: Path, times: int = 10, seed: int = 0) -> Path:
    """The same catalog, with `times` the events and users. The real users stay as they are.

    Each generated user follows a real one, up to three days earlier. They always make the same replacement for an
    item, so what is bought again still is.
    """
    events, items = _read(source)
    random = np.random.default_rng(seed)
    users, pairs = _numbered(events, "user"), _numbered(events, "user", "item")
    categories = items.select(item="id", category=_main_category(items))
    kinds = _numbered(events.join(categories, on="item", how="left", maintain_order="left"), "category")
    # Drawing an event of the category draws its items by their popularity.
    by_kind, sizes = np.argsort(kinds, kind="stable"), np.bincount(kinds)
    starts = np.cumsum(sizes) - sizes

    def copy(number: int) -> pl.DataFrame:
        swapped, place = random.random((2, pairs.max() + 1))[:, pairs]
        drawn = by_kind[starts[kinds] + (place * sizes[kinds]).astype(np.int64)]
        shift = random.integers(LONGEST_SHIFT_SECONDS, size=users.max() + 1)[users]
        return _as_other_users(events, number).with_columns(
            item=events["item"].gather(np.where(swapped < SWAPPED, drawn, np.arange(events.height))),
            time=pl.col("time") - pl.Series(shift),
        )

    return _write(source, target, pl.concat([events, *map(copy, range(1, times))]), items)


def widened(source: Path, target: Path, count: int = 1_000_000, seed: int = 0) -> Path:
    """A catalog in which `count` items have events. The real users keep their number of events.

    Each real item comes in several editions with its fields, and a user keeps to one, the earlier ones more often. An
    edition that nobody chose gets one event, copied from the real item's to a generated user.
    """
    events, items = _read(source)
    random = np.random.default_rng(seed)
    originals, pairs = _numbered(events, "item"), _numbered(events, "user", "item")
    sizes = np.bincount(originals)
    known = len(sizes)
    if count < known:
        raise ValueError(f"The set already has {known:,} items with events. Ask for more than that.")
    editions = np.bincount(np.arange(count) % known)
    # Log-uniform, which gives the nth edition about an nth of the first one's events.
    chosen = ((editions[originals] + 1) ** random.random(pairs.max() + 1)[pairs]).astype(np.int64) - 1
    left = np.setdiff1d(np.arange(count), chosen * known + originals)
    by_item, starts = np.argsort(originals, kind="stable"), np.cumsum(sizes) - sizes
    copied = by_item[starts[left % known] + random.integers(sizes[left % known])]
    tail = _as_other_users(events[copied], 1).with_columns(_edition("item", left // known))

    later = np.arange(known, count)
    described = events.select(id="item")[by_item[starts[later % known]]]
    described = described.join(items, on="id", how="left", maintain_order="left")
    return _write(
        source,
        target,
        pl.concat([events.with_columns(_edition("item", chosen)), tail]),
        pl.concat([items, described.with_columns(_edition("id", later // known)).select(items.columns)]),
    )


def _read(folder: Path) -> tuple[pl.DataFrame, pl.DataFrame]:
    return pl.read_parquet(folder / "events.parquet"), pl.read_parquet(folder / "items.parquet")


def _write(source: Path, target: Path, events: pl.DataFrame, items: pl.DataFrame) -> Path:
    target.mkdir(parents=True, exist_ok=True)
    events.sort("time", maintain_order=True).write_parquet(target / "events.parquet", compression="lz4")
    items.write_parquet(target / "items.parquet", compression="lz4")
    shutil.copyfile(source / "set.json", target / "set.json")
    return target


def _numbered(table: pl.DataFrame, *columns: str) -> np.ndarray:
    """For each row, the number of its values among the distinct ones."""
    key = np.zeros(table.height, np.int64)
    for column in columns:
        key = key * (table.height + 1) + table[column].rank("dense").fill_null(0).to_numpy()
    return np.unique(key, return_inverse=True)[1]


def _main_category(items: pl.DataFrame) -> pl.Expr:
    if "category" not in items.columns:
        return pl.lit("")
    return pl.col("category").list.first() if items.schema["category"] == pl.List else pl.col("category")


def _as_other_users(events: pl.DataFrame, number: int) -> pl.DataFrame:
    return events.with_columns(pl.col(name) + f"~{number}" for name in ("user", "basket") if name in events.columns)


def _edition(column: str, numbers: np.ndarray) -> pl.Expr:
    """The first edition keeps the real id."""
    edition = pl.lit(pl.Series(numbers))
    return pl.when(edition == 0).then(pl.col(column)).otherwise(pl.format("{}~{}", column, edition)).alias(column)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("source", type=Path)
    parser.add_argument("target", type=Path)
    size = parser.add_mutually_exclusive_group(required=True)
    size.add_argument("--times", type=int, help="the events and users")
    size.add_argument("--items", type=int, help="with events")
    options = parser.parse_args()
    if options.times:
        multiplied(options.source, options.target, options.times)
    else:
        widened(options.source, options.target, options.items)
