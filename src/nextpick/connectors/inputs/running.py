"""Runs an input: in one process at a time, and again after any failure."""

import logging
import time
from collections.abc import Callable, Generator
from contextlib import closing, suppress
from threading import Event

from nextpick.connectors.inputs.bookmark import Bookmark, Rewound, inputs_folder
from nextpick.connectors.inputs.rejects import forget_old
from nextpick.control.erasure import purge_when_due
from nextpick.control.project import Project
from nextpick.core.errors import Conflict, NextpickError
from nextpick.core.extras import needing_extra
from nextpick.core.input_settings import FileInput, KafkaInput, MysqlInput
from nextpick.storage.file_lock import LocalLock
from nextpick.storage.locks import SharedLock, holding

_FIRST_WAIT, _LONGEST_WAIT = 0.5, 15.0
_TIDY_EVERY = 5.0

logger = logging.getLogger(__name__)


def catch_up(project: Project, name: str, explained: Callable[[Exception], str] = str) -> None:
    """Stores at least what the source held when this began."""
    with closing(_steps(project, name, explained)) as steps:
        next(filter(None, steps))


def follow(project: Project, name: str, stopping: Event, explained: Callable[[Exception], str] = str) -> None:
    """While another process has the input, this one stands by."""
    wait, last_failure = _FIRST_WAIT, None
    while not stopping.is_set():
        try:
            with closing(_steps(project, name, explained)) as steps:
                for is_level in steps:
                    if stopping.is_set():
                        return
                    if is_level and last_failure:
                        logger.info('Input "%s" has recovered.', name)
                        wait, last_failure = _FIRST_WAIT, None
        except (Taken, Rewound):
            stopping.wait(1.0)
        except Exception as error:  # noqa: BLE001 (it resumes from the saved position)
            if (failure := explained(error)) != last_failure:
                logger.error('Input "%s" failed, and is tried again. %s', name, failure)
            last_failure = failure
            stopping.wait(wait)
            wait = min(2 * wait, _LONGEST_WAIT)


class Taken(Conflict):
    """Another process follows the input."""


def _steps(project: Project, name: str, explained: Callable[[Exception], str]) -> Generator[bool]:
    """Each step is short, and says whether the input has now caught up."""
    with holding(lock := _lock(project, name), wait=0) as acquired:
        if not acquired:
            raise Taken("Another process is following it, such as a running server.")
        bookmark, tidied = Bookmark(project, name, lock.is_held), 0.0
        try:
            with closing(_source(project, bookmark)) as steps:
                for is_level in steps:
                    yield is_level
                    if time.monotonic() - tidied > _TIDY_EVERY:
                        _tidy(project)
                        tidied = time.monotonic()
        except Rewound:
            raise
        except Exception as error:
            # The store may be what is down.
            with suppress(NextpickError):
                bookmark.fail(explained(error))
            raise


def _lock(project: Project, name: str) -> SharedLock:
    if name in project.settings.inputs.file:
        return LocalLock(inputs_folder(project) / f"{name}.lock")
    return project.control.lock(f"input.{project.name}.{name}")


def _source(project: Project, bookmark: Bookmark) -> Generator[bool]:
    match spec := project.settings.inputs.by_name()[bookmark.name]:
        case FileInput():
            from nextpick.connectors.inputs.logs.following import follow_file

            return follow_file(project, spec, bookmark)
        case KafkaInput():
            with needing_extra("kafka", "A Kafka input"):
                from nextpick.connectors.inputs.kafka.consuming import follow_topic
            return follow_topic(project, spec, bookmark)
        case MysqlInput():
            with needing_extra("mysql", "A MySQL input"):
                from nextpick.connectors.inputs.mysql.capturing import follow_database
            return follow_database(project, spec, bookmark)


def _tidy(project: Project) -> None:
    forget_old(project)
    # Only inputs of items and users load the engine. This lets go of the changes that a checkpoint now covers.
    if "follower" in vars(project):
        project.follower.maintain()
        purge_when_due(project, time.time())
