"""What the index holds of an item."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from nextpick.core.fields import FieldType, as_list
from nextpick.core.records import Fields
from nextpick.core.settings import Settings
from nextpick.ranking.public import public_fields
from nextpick.search.tokens import has_unspaced, indexed_terms
from nextpick.state.terms import is_content

# How much a match counts in each column. "labels" is every other text field, such as a category or a brand.
_WEIGHTS = {"title": 3.0, "labels": 1.5, "text": 1.0}
# Each has a twin for the fields that a public key may not read, and so must not be able to test for a word.
PUBLIC_COLUMNS = _WEIGHTS
ALL_COLUMNS = _WEIGHTS | {f"private_{column}": weight for column, weight in _WEIGHTS.items()}
INDEXED_LENGTH = 20_000


class Words(NamedTuple):
    """Each column's terms, with spaces between them."""

    columns: dict[str, str]
    title_length: int
    has_unspaced: bool


def openly_searched(settings: Settings) -> tuple[str, ...]:
    """An item's `text` is its description. A person's is theirs, unless the settings make it public."""
    return (*public_fields(settings), *(() if settings.preset == "people" else ("text",)))


def words_of(fields: Fields, types: Mapping[str, FieldType], public: tuple[str, ...]) -> Words:
    columns: dict[str, list[str]] = defaultdict(list)
    for name, value in fields.items():
        # A value is no text if the settings declared its field as text after it was stored.
        if is_content(name, types) and isinstance(value, str | list):
            column = name if name in _WEIGHTS else "labels"
            texts = (text for text in as_list(value) if not text.startswith(("http://", "https://")))
            columns[column if name in public else f"private_{column}"].append(" ".join(texts)[:INDEXED_LENGTH])
    return Words(
        {column: " ".join(indexed_terms(" ".join(values))) for column, values in columns.items()},
        sum(map(len, columns.get("title", ()))),
        any(has_unspaced(text) for values in columns.values() for text in values),
    )
