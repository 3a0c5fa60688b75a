"""The [backends] table of nextpick.toml."""

import os
import re
from urllib.parse import urlsplit

from nextpick.core.errors import InvalidInput
from nextpick.core.section import Section

_SCHEMES = {
    "database": ("postgresql", "postgres"),
    "log": ("kafka",),
    "state": ("redis", "rediss", "hbase"),
    "search": ("http", "https"),
    "posts": ("hbase",),
}
_VARIABLE = re.compile(r"\$\{(\w+)\}")


class BackendSettings(Section, frozen=True):
    """Where a data folder's projects are kept. What is unset is in the `database`, or else in the folder."""

    database: str | None = None
    log: str | None = None
    state: str | None = None
    search: str | None = None
    posts: str | None = None

    def __post_init__(self) -> None:
        for role, schemes in _SCHEMES.items():
            url = getattr(self, role)
            if url is not None and not _VARIABLE.match(url) and url.partition("://")[0] not in schemes:
                raise ValueError(f'"{role}" must start with {" or ".join(f"{scheme}://" for scheme in schemes)}')
        if self.log and not self.database:
            raise ValueError('"log" needs "database", where the topic\'s records are put in order and kept')

    def resolved(self) -> "BackendSettings":
        try:
            return BackendSettings(**{role: expanded(url) for role in _SCHEMES if (url := getattr(self, role))})
        except ValueError as error:
            raise InvalidInput(f"In [backends], {error}. Check the environment variable that it names.") from None


def expanded(url: str) -> str:
    """`${NAME}` stands for an environment variable, which keeps a password out of the settings file."""
    try:
        return _VARIABLE.sub(lambda found: os.environ[found[1]], url)
    except KeyError as error:
        raise InvalidInput(f"The settings name the environment variable {error.args[0]}, which is not set.") from None


def shown(url: str) -> str:
    """The URL for a message: without its user, password and options."""
    scheme, _, rest = url.partition("://")
    login, _, place = rest.rpartition("@")
    if "?" in login:
        # The @ may be in an option, such as a user's name, and what follows it may then be a password.
        return f"{scheme}://..."
    parts = urlsplit(f"//{place}")
    return f"{scheme}://{parts.netloc}{parts.path}"
