"""What the log has gained that matters to an index. Events do not, nor do changes of price or stock to one of words."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from nextpick.core.fields import FieldType
from nextpick.core.records import Batch, Deletion, Edit, Purged
from nextpick.state.terms import is_content


class Changes(NamedTuple):
    """Up to `position`: each item that may have changed and where, and where a person was last erased."""

    position: int
    items: dict[str, int]
    erased_at: int


def changes_in(
    batches: Iterable[Batch], start: int, people: bool, field_types: Callable[[], Mapping[str, FieldType]] | None
) -> Changes:
    """The batches follow `start`. With `field_types`, only changes of text count."""
    end, items, erased_at = start, {}, 0
    for batch in batches:
        types = field_types() if field_types and batch.positions else None
        for end, record in zip(batch.positions, batch.records, strict=True):
            if type(record) is Edit and (people or record.subject == "item"):
                if types is None or not record.partial or any(is_content(name, types) for name in record.fields):
                    items[record.id] = end
            elif type(record) is Deletion and (people or record.subject == "item"):
                items[record.id] = end
            if people and type(record) in (Deletion, Purged):
                erased_at = end
    return Changes(end, items, erased_at)
