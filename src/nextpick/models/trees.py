"""The ranker: LightGBM lambdarank trees, stored as arrays and scored for all candidates at once.

Scoring follows QuickScorer (Lucchese et al., 2015). Each split that a candidate fails rules out the leaves to its
left, and the lowest leaf left is the candidate's. That has no branches, so it runs on vectors of candidates.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from nextpick.state.arrays import Floats, Ints, Longs, kernel
from nextpick.storage.array_folders import Arrays, pack

LEAVES = 32
MOST_TREES = 120
PATIENCE = 25
_TREES_PER_CHECK = 5
# Candidates scored at a time: whole vectors of them, whose features stay in the processor's nearest cache.
_BLOCK = 64
_NONE = np.uint32(0)
_Masks = np.typing.NDArray[np.uint32]


class Examples(NamedTuple):
    """Candidates as rows, in groups of `sizes`. A label is 0 for an item that was not chosen."""

    features: Floats
    labels: Ints
    sizes: Longs


def fit(
    training: Examples, held_out: Examples, names: Sequence[str], directions: Sequence[int], threads: int, seed: int
) -> Arrays:
    """`directions` is -1 for a feature that may only lower the score, 1 for one that may only raise it, else 0."""
    import lightgbm

    options = {
        "objective": "lambdarank",
        "metric": "ndcg",
        "eval_at": [20],
        "label_gain": [0, 1, 2],
        "learning_rate": 0.12,
        "num_leaves": 17,
        "min_data_in_leaf": 50,
        "min_sum_hessian_in_leaf": 2.0,
        "lambda_l2": 20.0,
        "feature_fraction": 0.4,
        "max_bin": 63,
        "bin_construct_sample_cnt": 50_000,
        "monotone_constraints": list(directions),
        "use_missing": False,
        "num_threads": threads,
        "seed": seed,
        "deterministic": True,
        "force_col_wise": True,
        "verbosity": -1,
    }
    learned = lightgbm.Dataset(training.features, training.labels, group=training.sizes, params=options)
    checked = learned.create_valid(held_out.features, held_out.labels, group=held_out.sizes, params=options)
    booster = lightgbm.Booster(options, learned)
    booster.add_valid(checked, "held out")
    best, kept = -1.0, 0
    for count in range(_TREES_PER_CHECK, MOST_TREES + 1, _TREES_PER_CHECK):
        for _ in range(_TREES_PER_CHECK):
            booster.update()
        if (found := booster.eval_valid()[0][2]) > best:
            best, kept = found, count
        elif count >= kept + PATIENCE:
            break
    return flatten(booster.dump_model(kept)["tree_info"], names)


def flatten(trees: list[dict[str, Any]], names: Sequence[str]) -> Arrays:
    splits: list[tuple[float, ...]] = []
    offsets, leaves = [0], np.zeros((len(trees), LEAVES), np.float32)

    def walk(node: dict[str, Any], tree: int, first_leaf: int) -> int:
        if "leaf_value" in node:
            leaves[tree, first_leaf] = node["leaf_value"]
            return first_leaf + 1
        left, right = node["left_child"], node["right_child"]
        middle = walk(left, tree, first_leaf)
        ruled_out = (1 << middle) - (1 << first_leaf)
        means = [_mean(side) - _mean(node) for side in (left, right)]
        end = walk(right, tree, middle)
        splits.append((node["split_feature"], node["threshold"], ruled_out, (1 << end) - (1 << middle), *means))
        return end

    for index, tree in enumerate(trees):
        walk(tree["tree_structure"], index, 0)
        offsets.append(len(splits))
    table = np.array(splits, np.float64).reshape(-1, 6)
    thresholds = table[:, 1].astype(np.float32)
    return {
        "names": pack(list(names)),
        "offsets": np.array(offsets, np.int64),
        "features": table[:, 0].astype(np.int32),
        # Rounding a threshold up would send a feature that equals the rounded value the wrong way.
        "thresholds": np.where(thresholds > table[:, 1], np.nextafter(thresholds, np.float32(-np.inf)), thresholds),
        "left_leaves": table[:, 2].astype(np.uint32),
        "right_leaves": table[:, 3].astype(np.uint32),
        "shifts": table[:, 4:].astype(np.float32),
        "leaves": leaves,
    }


def score(model: Arrays, rows: Ints, features: Floats) -> Floats:
    """`features` has a row for each feature and a column for each candidate. `rows` is each split's row in it."""
    return _score(model["offsets"], rows, model["thresholds"], model["left_leaves"], model["leaves"], features)


def contributions(model: Arrays, rows: Ints, candidate: Floats) -> Floats:
    """How far each feature moved one candidate's score along its paths (Saabas's method)."""
    failed = candidate[rows] > model["thresholds"]
    trees = np.repeat(np.arange(len(model["leaves"])), np.diff(model["offsets"]))
    ruled_out = np.zeros(len(model["leaves"]), np.uint32)
    np.bitwise_or.at(ruled_out, trees[failed], model["left_leaves"][failed])
    leaf = (~ruled_out & (ruled_out + np.uint32(1)))[trees]
    went = np.stack((model["left_leaves"] & leaf, model["right_leaves"] & leaf), axis=1) > 0
    return np.bincount(rows, (model["shifts"] * went).sum(axis=1), len(candidate)).astype(np.float32)


def _mean(node: dict[str, Any]) -> float:
    return float(node["leaf_value"] if "leaf_value" in node else node["internal_value"])


@kernel
def _score(
    offsets: Longs, rows: Ints, thresholds: Floats, left_leaves: _Masks, leaves: Floats, features: Floats
) -> Floats:
    scores, ruled_out = np.zeros(features.shape[1], np.float32), np.zeros(_BLOCK, np.uint32)
    block = np.zeros((len(features), _BLOCK), np.float32)
    for start in range(0, len(scores), _BLOCK):
        count = min(_BLOCK, len(scores) - start)
        for row in range(len(features)):
            for place in range(count):
                block[row, place] = features[row, np.uint64(start + place)]
        for tree in range(len(leaves)):
            last = offsets[tree + 1] - 1
            # Four splits to a pass. Taking the last one again changes nothing.
            for a in range(offsets[tree], last + 1, 4):
                b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
                read = np.uint32(rows[a]), np.uint32(rows[b]), np.uint32(rows[c]), np.uint32(rows[d])
                limit = thresholds[a], thresholds[b], thresholds[c], thresholds[d]
                left = left_leaves[a], left_leaves[b], left_leaves[c], left_leaves[d]
                for place in range(_BLOCK):
                    ruled_out[place] |= (
                        (left[0] if block[read[0], place] > limit[0] else _NONE)
                        | (left[1] if block[read[1], place] > limit[1] else _NONE)
                        | (left[2] if block[read[2], place] > limit[2] else _NONE)
                        | (left[3] if block[read[3], place] > limit[3] else _NONE)
                    )
            for place in range(_BLOCK):
                # The lowest clear bit is a power of two, whose float exponent is the leaf's number.
                lowest = np.float32(np.int32(~ruled_out[place] & (ruled_out[place] + np.uint32(1))))
                ruled_out[place] = ((np.float32(lowest).view(np.uint32) >> 23) + 1) & 31
            for place in range(count):
                scores[np.uint64(start + place)] += leaves[tree, ruled_out[place]]
            for place in range(_BLOCK):
                ruled_out[place] = 0
    return scores
