"""Why this, and why not that."""

from collections import Counter
from typing import Any

import msgspec
import numpy as np

from nextpick.core.requests import Verdict
from nextpick.core.times import format_time
from nextpick.expressions.language import FunctionScore
from nextpick.models import trees
from nextpick.ranking.features import FEATURES
from nextpick.ranking.pipeline import Ranking
from nextpick.ranking.plan import ONE_VARIANT
from nextpick.ranking.ranker import split_rows
from nextpick.ranking.rules.pin import Pin
from nextpick.ranking.rules.rule import Ranked, Rule
from nextpick.state.interest import RECEIVED

_MAIN_REASONS = 5
_EVENTS_PER_ITEM = 3


def explanation(ranking: Ranking, item: int) -> dict[str, Any]:
    """For an item that was a candidate."""
    judged = ranking.judged
    (column,) = np.flatnonzero(judged.candidates.items == item).tolist()
    sources, seeds = _sources(ranking, item, column)
    found: dict[str, Any] = {
        "sources": sources,
        "events": [event for seed in seeds for event in _events(ranking, seed)],
        "model": float(judged.scores[column]),
        "ranked_by": "ranker" if judged.by_trees else "blend",
        "ranker": _main_reasons(ranking, column),
        "rules": _effects(ranking, item),
    }
    if judged.aversion is not None:
        found["aversion"] = float(judged.aversion[column])
    if ranking.shaping.score:
        scope = ranking.context.scope(np.array([item], np.int32), judged.scores[column : column + 1])
        parts = ranking.shaping.score.parts(scope)
        found["score"] = [{"part": text, "value": _plain(values[0])} for text, values in parts]
    return found


def verdict(ranking: Ranking, item_id: str) -> Verdict:
    """The stage at which an item left the list, or its place on the page."""
    item = ranking.context.state.catalog.ids.codes.get(item_id)
    if item is None:
        return Verdict(item_id, "catalog", "No item has this id, and no event names it.")
    if objection := ranking.eligibility.objection(item):
        return Verdict(item_id, "eligibility", _narrowed(objection, ranking, item))
    if item not in ranking.judged.candidates.items:
        asked = ", ".join(ranking.panel.nominations) or "none had anything to go on"
        return Verdict(item_id, "sources", f"It is eligible, but is not among the best of any source ({asked}).")
    details, count = explanation(ranking, item), ranking.context.count
    place, scored = _place(ranking.ranked, item), _place(ranking.scored, item)
    if place and place <= count:
        return Verdict(item_id, "served", f"It is in the list, at position {place}.", place, details)
    if scored is None and (dropped := _dropped_by_score(ranking, item, details["model"])):
        return Verdict(item_id, "score", dropped, None, details)
    for effect in reversed(details["rules"]):
        if effect["to"] is None or (effect["from"] or count + 1) <= count < effect["to"]:
            return Verdict(item_id, "rules", _moved_by(effect), place, details)
    where = f"at position {place}" if place else f"below position {len(ranking.scored.items):,}"
    return Verdict(item_id, "ranking", f"It ranked {where}, and the list holds {count}.", place, details)


def _narrowed(objection: str, ranking: Ranking, item: int) -> str:
    """Of a filter with several conditions, names those that fail."""
    scope = ranking.context.scope(np.array([item], np.int32))
    for condition in ranking.shaping.filters:
        if objection.endswith(f": {condition.text}") and len(parts := condition.parts(scope)) > 1:
            failed = "; ".join(text for text, holds in parts if not holds[0])
            return f"It does not pass this part of the filter: {failed}"
    return objection


def _dropped_by_score(ranking: Ranking, item: int, model: float) -> str | None:
    scope, score = ranking.context.scope(np.array([item], np.int32), np.array([model])), ranking.shaping.score
    for condition in ranking.shaping.late_filters:
        if not condition.evaluate(scope)[0]:
            return f"With a model score of {model:.3g}, it does not pass the filter: {condition.text}"
    if isinstance(score, FunctionScore) and score.evaluate(scope).dropped[0]:
        return f"Its function_score is below the min_score of {score.document.min_score}."
    return None


def _moved_by(effect: dict[str, Any]) -> str:
    if effect["rule"] == "variants":
        return "A list shows one variant of a product, and another ranked higher."
    if effect["to"] is None:
        return f"The {effect['rule']} rule dropped it from position {effect['from']}."
    return f"The {effect['rule']} rule moved it from position {effect['from']} to {effect['to']}."


def _sources(ranking: Ranking, item: int, column: int) -> tuple[list[dict[str, Any]], list[int]]:
    catalog, panel, support = ranking.context.state.catalog, ranking.panel, ranking.judged.support[:, column]
    sources, seeds = [], {}
    for row in np.argsort(-support, kind="stable")[: np.count_nonzero(support)]:
        seat, opinion = panel.members[row]
        nominees = panel.nominations.get(seat.source.name, ())
        sources.append(
            {
                "source": seat.source.name,
                "score": float(ranking.judged.features[seat.rows.start, column]),
                "signals": dict(
                    zip(seat.source.signals, ranking.judged.features[seat.rows, column].tolist(), strict=True)
                ),
                "share_of_blend": float(support[row] / support.sum()),
                "nominated": item in nominees or catalog.leaders[item] in nominees,
                "reason": opinion.reason(item),
            }
        )
        if (seed := opinion.seed_of(item)) is not None:
            seeds[seed] = True
    return sources, list(seeds)


def _events(ranking: Ranking, seed: int) -> list[dict[str, Any]]:
    state, events = ranking.context.state, ranking.context.profile.events
    if not ranking.context.personal:
        return []
    # The profile may be ahead of this worker's items and types.
    known = events[(events["item"] < len(state.catalog)) & (events["type"] < len(state.event_types.texts))]
    rows = known[(state.catalog.leaders[known["item"]] == seed) & (known["type"] < RECEIVED)]
    return [
        {
            "type": state.event_types.texts[kind],
            "item": state.catalog.ids.texts[item],
            "title": state.catalog.title(item),
            "time": format_time(time),
            "value": _plain(value),
        }
        for time, _, item, value, kind in rows[::-1][:_EVENTS_PER_ITEM].tolist()
    ]


def _main_reasons(ranking: Ranking, column: int) -> list[dict[str, Any]]:
    """The groups of features that moved the ranker's score most, in log odds."""
    model = ranking.context.model
    if not ranking.judged.by_trees or (rows := split_rows(model)) is None:
        return []
    values = ranking.judged.features[: len(FEATURES), column]
    effects = trees.contributions(model.parts["ranker"], rows, values)
    # Facts about the user are the same for every candidate, and so say nothing about why this one.
    about_item = Counter({row: abs(effect) for row, effect in enumerate(effects) if FEATURES[row][:5] != "user:"})
    return [
        {"feature": FEATURES[row], "value": float(values[row]), "effect": float(effects[row])}
        for row, size in about_item.most_common(_MAIN_REASONS)
        if size
    ]


def _effects(ranking: Ranking, item: int) -> list[dict[str, Any]]:
    """Each rule that changed the item's position or score."""
    context, scored = ranking.context, ranking.scored
    pins = [rule for rule, _ in ranking.steps if isinstance(rule, Pin)]
    own = [pin for pin in pins if pin.reason(context, item) is not None]
    pinned = context.state.catalog.find([str(pin.item) for pin in pins])
    aside = (np.flatnonzero(np.isin(scored.items, pinned)) + 1).tolist()
    effects, (was, before) = [], _standing(scored, item, [])
    for rule, ranked in [(own[0], ranking.ranked)] if own else ranking.steps:
        now, after = _standing(ranked, item, [] if isinstance(rule, Pin) else aside)
        if own or (was, before) != (now, after):
            effects.append(_rule(rule) | {"from": was, "to": now, "score_before": before, "score_after": after})
        was, before = now, after
    return effects


def _standing(ranked: Ranked, item: int, aside: list[int]) -> tuple[int | None, float | None]:
    """Its position and score. Pinned items that stand `aside` keep their places, so that no rule is blamed for them."""
    if (place := _place(ranked, item)) is None:
        return None, None
    score = float(ranked.scores[place - 1])
    for taken in aside:
        place += taken <= place
    return place, score


def _rule(rule: Rule) -> dict[str, Any]:
    """Without a promotion's list of items, which would be repeated for each item on the page."""
    if rule is ONE_VARIANT:
        return {"rule": "variants"}
    return {key: value for key, value in msgspec.to_builtins(rule).items() if key != "items"}


def _place(ranked: Ranked, item: int) -> int | None:
    places = np.flatnonzero(ranked.items == item)
    return int(places[0]) + 1 if len(places) else None


def _plain(value: float) -> float | None:
    return None if np.isnan(value) else float(value)
