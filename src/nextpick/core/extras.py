"""Names the extra to install, where an optional library is missing."""

from collections.abc import Iterator
from contextlib import contextmanager

from nextpick.core.errors import InvalidInput


@contextmanager
def needing_extra(extra: str, purpose: str) -> Iterator[None]:
    """Put it around the import."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise InvalidInput(
            f'{purpose} needs the extra "{extra}", since {error.name} is not installed. '
            f'In a clone of nextpick, run `pip install ".[{extra}]"`.'
        ) from None
