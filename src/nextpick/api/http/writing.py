"""Keeps writes, which wait for the disk, off the event loop."""

from collections.abc import Callable
from typing import TypeVar

from nextpick.api.http.overload import Threads

Result = TypeVar("Result")

# These threads mostly wait, and as many writes as there are threads can share one commit.
_writers = Threads("write", 64)


async def in_writer_thread(write: Callable[[], Result]) -> Result:
    return await _writers.run(write)
