"""What `nextpick demo NAME` needs to know. `prepare(folder, data, terminal)` in the site's demo.py returns it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Literal, NamedTuple

from nextpick.client import Client
from nextpick.demos.kit.site import Blueprint, Site


class Terminal(NamedTuple):
    say: Callable[[str], None]
    table: Callable[[Sequence[str], Iterable[Sequence[object]]], None]


class Demo(NamedTuple):
    blueprint: Blueprint
    preset: Literal["shop", "media", "news", "people"]
    # Entered once nextpick answers and before the site does, with a client that has an admin key. Left at Ctrl-C.
    running: Callable[[Site, Client], AbstractContextManager[object]]
    # Arguments of `nextpick` commands to run before the server starts, such as ("import", "items", path).
    commands: Sequence[Sequence[str | Path]] = ()
    # The rest of nextpick.toml.
    settings: Mapping[str, Any] = {}
    # A user to name in the example commands.
    sample_user: str | None = None
