"""Keeps reads that may wait, for the log, the search index or the network, off the event loop."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar, TypeVarTuple

from nextpick.api.http.overload import Threads
from nextpick.control.database import ControlDatabase
from nextpick.control.project import Project

Result = TypeVar("Result")
Given = TypeVarTuple("Given")

# Each has threads of its own. A queue behind a catch-up must not hold up writes, nor one behind a new index all reads.
_readers = Threads("read", 4)
_searchers = Threads("search", 4)
_controllers = Threads("control", 4)


async def in_reader_thread(read: Callable[[], Result]) -> Result:
    return await _readers.run(read)


async def in_search_thread(search: Callable[[], Result]) -> Result:
    return await _searchers.run(search)


async def from_control(database: ControlDatabase, look_up: Callable[[*Given], Result], *given: *Given) -> Result:
    """For what is cached from the control database. On this machine, that takes less than reaching a thread."""
    return await _controllers.run(partial(look_up, *given)) if database.is_shared else look_up(*given)


def is_remote(project: Project) -> bool:
    """Whether reading its log, its state or its fields goes over the network, and so may hang until a timeout."""
    backends = project.settings.backends
    return bool(backends.database or backends.log or backends.state or project.settings.retrieval.in_index)
