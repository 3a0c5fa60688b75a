"""One field of every item, held as arrays. Setting None makes a value missing."""

from typing import Any, ClassVar, TypeAlias

import numpy as np

from nextpick.core.fields import FieldType, as_list
from nextpick.core.times import parse_time
from nextpick.expressions.table import Lists, Texts, Vocabulary
from nextpick.state.arrays import ArrayState, Doubles, Ints, Mask, grown
from nextpick.state.ragged import Ragged
from nextpick.state.vector_column import VectorColumn
from nextpick.storage.array_folders import Arrays, pack, unpack


class NumberColumn(ArrayState):
    """Numbers, booleans and dates."""

    PER_ITEM: ClassVar = {"values": np.nan}

    def __init__(self) -> None:
        self.values: Doubles = np.zeros(0)

    def set(self, item: int, value: Any) -> None:
        self.values[item] = parse_time(value) if isinstance(value, str) else np.nan if value is None else value


class PointColumn(ArrayState):
    PER_ITEM: ClassVar = {"values": np.nan}

    def __init__(self) -> None:
        self.values: Doubles = np.zeros((0, 2))

    def set(self, item: int, value: Any) -> None:
        self.values[item] = np.nan if value is None else (value["lat"], value["lon"])


class _Coded(ArrayState):
    """Holds each distinct text once."""

    vocabulary: Vocabulary

    def codes_in_use(self) -> Ints:
        raise NotImplementedError

    def save(self) -> Arrays:
        """A text that no item has any more keeps only its place, since it may be an erased person's."""
        texts = self.vocabulary.texts.copy()
        unused = np.ones(len(texts), np.bool_)
        unused[self.codes_in_use()] = False
        for code in np.flatnonzero(unused).tolist():
            texts[code] = f"\0{code}"
        return super().save() | {"vocabulary": pack(texts)}

    def load(self, arrays: Arrays) -> None:
        super().load(arrays)
        self.vocabulary = Vocabulary.of(unpack(arrays["vocabulary"]))


class TextColumn(_Coded):
    PER_ITEM: ClassVar = {"codes": -1}

    def __init__(self) -> None:
        self.codes: Ints = np.zeros(0, np.int32)
        self.vocabulary = Vocabulary()

    def set(self, item: int, value: Any) -> None:
        self.codes[item] = -1 if value is None else self.vocabulary.add(value)

    def codes_in_use(self) -> Ints:
        return self.codes[self.codes >= 0]

    def text(self, item: int) -> str | None:
        code = self.codes[item]
        return None if code < 0 else self.vocabulary.texts[code]

    def take(self, items: Ints) -> Texts:
        return Texts(self.codes[items], self.vocabulary)


class Holders:
    """How many items have each value of a list field, and how many values some item has."""

    def __init__(self, codes: Ints, code_count: int) -> None:
        self.counts: Ints = np.bincount(codes, minlength=code_count).astype(np.int32)
        self.in_use = int(np.count_nonzero(self.counts))

    def change(self, codes: Ints, step: int) -> None:
        self.counts = grown(self.counts, int(codes.max(initial=-1)) + 1)
        before = self.counts[codes]
        self.counts[codes] = before + step
        self.in_use += int(np.count_nonzero(before + step) - np.count_nonzero(before))


class ListColumn(_Coded, Ragged):
    PER_ITEM: ClassVar = Ragged.PER_ITEM | {"present": False}

    def __init__(self) -> None:
        Ragged.__init__(self)
        self.present: Mask = np.zeros(0, np.bool_)
        self.vocabulary = Vocabulary()
        self._holders: Holders | None = None

    def set(self, item: int, value: Any, weights: Any = 1.0) -> None:
        self.present[item] = value is not None
        if self._holders:
            self._holders.change(self.row(item), -1)
        Ragged.set(self, item, [self.vocabulary.add(text) for text in dict.fromkeys(as_list(value))])
        if self._holders:
            self._holders.change(self.row(item), 1)

    def holders(self) -> Holders:
        """Counted when first asked for, which only a field near its limit is, and kept up from then on."""
        self._holders = self._holders or Holders(self.codes_in_use(), len(self.vocabulary.texts))
        return self._holders

    def codes_in_use(self) -> Ints:
        return self.targets[self.locate(slice(None))[1]]

    def texts(self, item: int) -> list[str]:
        return [self.vocabulary.texts[code] for code in self.row(item)]

    def take(self, items: Ints) -> Lists:
        offsets, places = self.locate(items)
        return Lists(offsets, self.targets[places], self.present[items], self.vocabulary)


Column: TypeAlias = NumberColumn | PointColumn | VectorColumn | TextColumn | ListColumn

COLUMN_OF: dict[FieldType, type[Column]] = {
    "number": NumberColumn,
    "boolean": NumberColumn,
    "date": NumberColumn,
    "point": PointColumn,
    "vector": VectorColumn,
    "text": TextColumn,
    "list": ListColumn,
}
