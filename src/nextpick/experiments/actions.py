"""Reads what events mean for a list: a click, a like, a sale or a refund."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from nextpick.core.records import Event
from nextpick.engine.engine import Engine
from nextpick.experiments.ledger import BOUGHT, CLICKED, LIKED, hashed
from nextpick.state.columns import NumberColumn
from nextpick.state.state import State
from nextpick.storage.log import EventLog

# As a share of the top rating: 4 of 5 stars is a like, and 3.5 is not.
LIKED_RATING = 0.75
# A larger sale is a mistake, and would swamp or overflow every sum that it is in.
LARGEST_SALE = 1e15


class Action(NamedTuple):
    """`items` holds the item and its variants, since a list shows one size and the shopper buys another.

    `units` is below zero for a refund, and `price` is None where neither the event nor the item has one.
    `sold` is the time of the purchase that a refund undoes, if that was looked up and found.
    """

    user: int
    items: frozenset[int]
    time: float
    recommendation: str | None
    marks: int
    units: float
    price: float | None
    stated_price: bool
    sold: float | None


def time_of(event: Event) -> float:
    """The latest that it can have happened. A time in whole seconds may have been rounded down."""
    return min(event.received, event.time if event.time % 1 else event.time + 0.999)


def refunded_sales(events: Sequence[Event], log: EventLog) -> dict[str, Event]:
    """By each refund's id, the user's last purchase of that item before it."""
    refunds: dict[str, list[Event]] = defaultdict(list)
    for event in events:
        if _units(event) < 0:
            refunds[event.user].append(event)
    found = {}
    for user, own in refunds.items():
        sales: dict[str, list[Event]] = defaultdict(list)
        bought = (each for each in log.records_of(user).records if type(each) is Event and _units(each) > 0)
        for sale in sorted(bought, key=time_of):
            sales[sale.item].append(sale)
        for refund in own:
            if before := bisect_right(sales[refund.item], time_of(refund), key=time_of):
                found[refund.id] = sales[refund.item][before - 1]
    return found


def actions_of(events: Sequence[Event], engine: Engine, sales: Mapping[str, Event]) -> list[Action]:
    """`sales` is from `refunded_sales`."""
    state, types = engine.state, engine.settings.event_types()
    catalog, top_rating = state.catalog, state.top_rating
    listed = _prices(state, list({event.item for event in events if _units(event) and event.price is None}))

    def action(event: Event) -> Action:
        units, price, ids = _units(event), event.price, [event.item]
        if (sale := sales.get(event.id)) and price is None:
            price = sale.price
        if units and price is None:
            price = listed.get(event.item)
        if price and abs(price * units) > LARGEST_SALE:
            price = None
        if catalog.variants:
            ids += [catalog.ids.texts[item] for item in catalog.variants.around(catalog.find(ids)).tolist()]
        marks = 0
        if units >= 0 and event.type in types and types[event.type].weight > 0:
            rated_well = event.type == "rate" and (event.value or 0) >= LIKED_RATING * top_rating
            marks = CLICKED | LIKED * (rated_well or event.type in ("like", "favorite")) | BOUGHT * (units > 0)
        elif units > 0:
            marks = CLICKED | BOUGHT
        units = min(max(units, -LARGEST_SALE), LARGEST_SALE)
        items = frozenset(map(hashed, ids))
        # Some shops write a refund's price with a minus sign.
        price = abs(price) if price and units < 0 else price
        user, stated, sold = hashed(event.user), event.price is not None, time_of(sale) if sale else None
        return Action(user, items, time_of(event), event.recommendation, marks, units, price, stated, sold)

    return list(map(action, events))


def _prices(state: State, ids: list[str]) -> dict[str, float]:
    """Of those items that have one."""
    catalog = state.catalog
    if catalog.types.get("price") == "number" and catalog.holds("price"):
        values, codes = catalog.column("price", NumberColumn).values, catalog.ids.codes
        return {id: price for id in ids if id in codes and not math.isnan(price := values.item(codes[id]))}
    if "price" not in catalog.types:
        return {}
    documents = zip(ids, state.documents.get_many(ids), strict=True)
    return {id: fields["price"] for id, fields in documents if fields and type(fields.get("price")) in (int, float)}


def _units(event: Event) -> float:
    """Many clients send 0 for a quantity that they do not know."""
    if event.type == "refund":
        return -abs(event.value or 1)
    return (event.value or 1) if event.type == "purchase" else 0
