"""Failures that users can act on. Each message names the cause and the cure."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class NextpickError(Exception):
    """Shown to the user as its message alone, with no traceback."""


class InvalidInput(NextpickError):
    """What the user sent cannot be accepted."""


class TooLarge(InvalidInput):
    """The input is past a stated limit."""


class NotFound(NextpickError):
    """The thing named does not exist."""


class Conflict(NextpickError):
    """The change clashes with what is stored."""


class Unavailable(NextpickError):
    """Storage cannot be used just now. The same call may work later."""


class NewerFormat(NextpickError):
    """The data was written by a later release, and is left untouched."""


@contextmanager
def refusals_about(subject: object) -> Iterator[None]:
    """Puts the subject, such as a file's path, before the message of any `InvalidInput`."""
    try:
        yield
    except InvalidInput as error:
        raise type(error)(f"{subject}: {error}") from None


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence to append to a message, or nothing if no known name is close."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    nearest = get_close_matches(name.casefold(), by_folded, n=1)
    return f' Did you mean "{by_folded[nearest[0]]}"?' if nearest else ""
