"""Which items are bought again, and after how long. An item with few buyers takes after its category."""

from typing import TypeAlias

import numpy as np

from nextpick.core.times import DAY
from nextpick.models.dataset import Dataset
from nextpick.state.arrays import Doubles, Floats, Ints, Longs, kernel
from nextpick.state.interest import PURCHASE, SAME_ORDER
from nextpick.state.prefetch import prefetch
from nextpick.state.terms import TERMS, ItemTerms
from nextpick.storage.array_folders import Arrays

RATE, LOG_GAP = range(2)
# An item is bought again if at least this share of its buyers come back for it.
BOUGHT_AGAIN = 0.04
# How many buyers' worth of say the category has over an item, and the shop over a category.
SAY_OF_CATEGORY, SAY_OF_SHOP = 1.0, 0.5
USUAL_GAP = 30 * DAY
# The model's rows by item and by category, then the starts, ends and codes of the items' categories.
Outlooks: TypeAlias = tuple[Floats, Floats, Longs, Longs, Ints]
_UNKNOWN = np.zeros((0, 2), np.float32), np.array([[0, np.log(USUAL_GAP)]], np.float32)


def fit(data: Dataset) -> Arrays | None:
    return from_tallies(tallies_of(data), data.state.categories)


def tallies_of(data: Dataset) -> Doubles:
    """Three sums for each item: its buyers, those who came back, and their mean log gaps."""
    bought = np.flatnonzero((data.events["type"] == PURCHASE) & (data.shown > 0))
    bought = bought[np.argsort(data.events["item"][bought], kind="stable")]
    users, items, times = data.users[bought], data.events["item"][bought], data.events["time"][bought]
    first = (np.diff(users, prepend=-1) != 0) | (np.diff(items, prepend=-1) != 0)
    gaps = np.diff(times, prepend=0)
    again = ~first & (gaps > SAME_ORDER)
    pairs = np.cumsum(first) - 1
    repeats = np.bincount(pairs, again)
    log_gaps = np.bincount(pairs[again], np.log(gaps[again]), len(repeats)) / np.maximum(repeats, 1)
    return np.array([np.bincount(items[first], each, data.item_count) for each in (None, repeats > 0, log_gaps)], float)


def from_tallies(tallies: Doubles, terms: ItemTerms) -> Arrays | None:
    buyers, returned, log_gaps = tallies
    if not buyers.any():
        return None
    categories = _first_categories(terms, len(buyers))
    by_item, by_category = np.empty((len(buyers), 2), np.float32), np.empty((TERMS + 1, 2), np.float32)
    for column, sums, counts in ((RATE, returned, buyers), (LOG_GAP, log_gaps, returned)):
        overall = sums.sum() / counts.sum() if counts.any() else np.log(USUAL_GAP)
        filed_sums, filed_counts = (np.bincount(categories, each, TERMS + 1) for each in (sums, counts))
        by_category[:, column] = (filed_sums + SAY_OF_SHOP * overall) / (filed_counts + SAY_OF_SHOP)
        by_item[:, column] = (sums + SAY_OF_CATEGORY * by_category[categories, column]) / (counts + SAY_OF_CATEGORY)
    by_item[buyers == 0] = np.nan
    return {"items": by_item, "categories": by_category}


def outlooks(model: Arrays | None, categories: ItemTerms) -> Outlooks:
    """With no model, nothing is known to be bought again."""
    by_item, by_category = (model["items"], model["categories"]) if model else _UNKNOWN
    return by_item, by_category, categories.starts, categories.ends, categories.targets


def _first_categories(categories: ItemTerms, item_count: int) -> Longs:
    first = np.full(item_count, TERMS)
    filed = np.flatnonzero(categories.ends[:item_count] > categories.starts[:item_count])
    first[filed] = categories.targets[categories.starts[filed]]
    return first


@kernel
def outlook(known: Outlooks, items: Ints) -> Floats:
    """A row for each item: the share of its buyers who buy again, and the log of the usual seconds between."""
    by_item, by_category, starts, ends, codes = known
    found = np.empty((len(items), 2), np.float32)
    for item in items:
        prefetch(by_item, item)
    for row, item in enumerate(items):
        if item < len(by_item) and not np.isnan(by_item[item, RATE]):
            found[row, RATE], found[row, LOG_GAP] = by_item[item, RATE], by_item[item, LOG_GAP]
        else:
            category = min(codes[starts[item]] if ends[item] > starts[item] else TERMS, len(by_category) - 1)
            found[row, RATE], found[row, LOG_GAP] = by_category[category, RATE], by_category[category, LOG_GAP]
    return found
