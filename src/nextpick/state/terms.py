"""What each item is about, as weighted terms.

Terms are hashed, so a new item needs no vocabulary and no training, and nothing goes stale when a model changes.
"""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import TypeAlias
from zlib import crc32

import numpy as np

from nextpick.core.fields import FieldType, as_list
from nextpick.core.records import Fields
from nextpick.state.arrays import Floats, Ints, Longs, kernel
from nextpick.state.ragged import Ragged
from nextpick.storage.array_folders import Arrays, pack, unpack
from nextpick.text.words import words

TERMS = 1 << 18
TERMS_PER_ITEM = 64
# The opening of a long text says what it is about, and bounds the cost of reading it.
OPENING = 4000
# A longer text is prose, and counts by its words. A shorter one is a label such as a brand, and counts whole.
LABEL_LENGTH = 40
_NOT_CONTENT = frozenset({"group", "html", "url", "link", "image", "vector_of", "verbatim"})

# `ItemTerms` as kernels take it: starts, ends, codes, weights, `log_holders` and `log_documents`.
TermTable: TypeAlias = tuple[Longs, Longs, Ints, Floats, Floats, float]


def term(text: str) -> int:
    return crc32(text.encode()) % TERMS


def category_terms(fields: Fields) -> dict[int, float]:
    return {term(name.casefold()): 1.0 for name in as_list(fields.get("category"))}


def content_terms(fields: Fields, types: Mapping[str, FieldType]) -> dict[int, float]:
    found: list[str] = []
    for name, value in fields.items():
        if not is_content(name, types):
            continue
        for text in map(str, value) if isinstance(value, list) else (str(value),):
            if name in ("title", "text") or len(text) > LABEL_LENGTH:
                found += words(text[:OPENING]) * (2 if name == "title" else 1)
            else:
                found += [f"{name}={text.casefold()}"] * 2
    return {term(word): 1.0 if count == 1 else 1 + math.log(count) for word, count in Counter(found).items()}


def is_content(field: str, types: Mapping[str, FieldType]) -> bool:
    return types.get(field) in ("text", "list") and field not in _NOT_CONTENT


class ItemTerms(Ragged):
    """Each item's terms with their frequency weights, and how rare each term is now."""

    def __init__(self) -> None:
        super().__init__()
        self.holders: Ints = np.zeros(TERMS, np.int32)
        self.log_holders: Floats = np.zeros(TERMS, np.float32)
        self.documents: Longs = np.zeros(1, np.int64)
        self.tags: dict[int, dict[int, float]] = {}

    @property
    def log_documents(self) -> float:
        """A term's inverse document frequency is this less its `log_holders`."""
        return math.log(self.documents.item() + 2)

    @property
    def table(self) -> TermTable:
        return self.starts, self.ends, self.targets, self.weights, self.log_holders, self.log_documents

    def describe(self, item: int, weights: Mapping[int, float]) -> None:
        self._replace(item, {**weights, **self.tags.get(item, {})})

    def tag(self, item: int, tag_words: Iterable[str]) -> None:
        tags = self.tags.setdefault(item, {})
        for code in map(term, tag_words):
            if code in tags or len(tags) < TERMS_PER_ITEM // 2:
                tags[code] = math.log(math.exp(tags.get(code, 0.0)) + 1)
        self.describe(item, dict(zip(self.row(item).tolist(), self.row_weights(item).tolist(), strict=True)))

    def forget(self, item: int) -> None:
        self.tags.pop(item, None)
        self._replace(item, {})

    def save(self) -> Arrays:
        return super().save() | {"tags": pack(self.tags)}

    def load(self, arrays: Arrays) -> None:
        super().load(arrays)
        self.tags = unpack(arrays["tags"])

    def _replace(self, item: int, weighted: Mapping[int, float]) -> None:
        self._count(self.row(item), -1)
        codes = np.fromiter(weighted, np.int32, len(weighted))
        weights = np.fromiter(weighted.values(), np.float32, len(weighted))
        if len(codes) > TERMS_PER_ITEM:
            telling = np.argsort(weights * (self.log_holders[codes] - self.log_documents), kind="stable")
            codes, weights = codes[telling[:TERMS_PER_ITEM]], weights[telling[:TERMS_PER_ITEM]]
        self.set(item, codes, weights)
        self._count(codes, 1)

    def _count(self, codes: Ints, change: int) -> None:
        if len(codes):
            _count_holders(codes, change, self.documents, self.holders, self.log_holders)


@kernel
def _count_holders(codes: Ints, change: int, documents: Longs, holders: Ints, log_holders: Floats) -> None:
    documents[0] += change
    for code in codes:
        holders[code] += change
        log_holders[code] = math.log1p(float(holders[code]))
