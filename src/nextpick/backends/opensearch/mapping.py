"""How an item is laid out in an index.

A user's field name never reaches the cluster, where a dot would nest it: a hash of it does. A field takes at most two
entries in the mapping, whatever its values, and the number of fields is limited.
"""

from collections.abc import Iterable
from functools import lru_cache
from hashlib import blake2b
from typing import Any, TypeAlias

from nextpick.core import limits
from nextpick.search.interface import Entry

Json: TypeAlias = dict[str, Any]

# A longer text is held as its hash, which can be compared but not matched against a pattern.
LONGEST_TEXT = 256
PLAIN, HASHED = "=", "#"
LONGEST_REGEXP = 10_000
HELD: Json = {"term": {"held": True}}


@lru_cache(4 * limits.FIELDS)
def _code(name: str) -> str:
    return blake2b(name.encode(), digest_size=10).hexdigest()


def number_field(name: str) -> str:
    """A number, a latitude, or the length of a text or a list. So it exists wherever the value is not missing."""
    return f"n_{_code(name)}"


def longitude_field(name: str) -> str:
    """A geo_point would round it to a centimetre or so, and change which items are within a distance."""
    return f"n_{_code(name)}_lon"


def text_field(name: str) -> str:
    return f"k_{_code(name)}"


def keyword(text: str) -> str:
    return PLAIN + text if len(text) <= LONGEST_TEXT else HASHED + blake2b(text.encode(), digest_size=16).hexdigest()


def plain_zero(number: float) -> float:
    """Lucene puts -0.0 below 0.0."""
    return number + 0.0


def index_definition(columns: Iterable[str]) -> Json:
    properties: Json = {
        "item": {"type": "integer"},
        "title_length": {"type": "integer", "index": False},
        "held": {"type": "boolean"},
        "marker": {"type": "object", "enabled": False},
        # The words come segmented and folded.
        **{column: {"type": "text", "analyzer": "whitespace"} for column in columns},
    }
    templates = [
        {"numbers": {"match": "n_*", "mapping": {"type": "double"}}},
        {"texts": {"match": "k_*", "mapping": {"type": "keyword"}}},
    ]
    return {
        "settings": {
            "auto_expand_replicas": "0-1",
            "mapping.total_fields.limit": 4 * limits.FIELDS,
            "max_regex_length": LONGEST_REGEXP,
        },
        # Fields are read from the state store, so no item's source is kept.
        "mappings": {"_source": {"includes": ["marker"]}, "dynamic_templates": templates, "properties": properties},
    }


def document(entry: Entry) -> Json:
    """A deleted item keeps an empty one. The cluster forgets a real deletion's version after a minute."""
    found: Json = {"item": entry.item, "title_length": entry.title_length, **entry.words}
    found["held"] = bool(entry.words or entry.values)
    for name, value in entry.values.items():
        match value:
            case float():
                found[number_field(name)] = plain_zero(value)
            case (float() as lat, float() as lon):
                found[number_field(name)], found[longitude_field(name)] = plain_zero(lat), lon
            case _:
                found[number_field(name)] = len(value)
                found[text_field(name)] = keyword(value) if isinstance(value, str) else list(map(keyword, value))
    return found
