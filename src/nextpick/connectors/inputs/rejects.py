"""Keeps the rows that could not be stored, each with its cause."""

import os
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import msgspec

from nextpick.connectors.files.report import counted
from nextpick.connectors.inputs.bookmark import Bookmark, inputs_folder
from nextpick.control.project import Project
from nextpick.core.times import DAY

# Erasure cannot tell whom a broken row names, so none is kept for good.
KEPT = 14 * DAY


class Reject(NamedTuple):
    place: str
    cause: str
    content: str = ""


def keep(project: Project, bookmark: Bookmark, rejects: Sequence[Reject], what: str = "bad row") -> None:
    """They are on disk when it returns. The warning quotes none, since it outlasts erasure."""
    if rejects:
        path = write(project, bookmark.name, rejects)
        bookmark.warn(f"Kept {counted(len(rejects), what)} in {path}, with the cause.")


def write(project: Project, name: str, rejects: Sequence[Reject]) -> Path:
    path = inputs_folder(project) / f"{name}.rejected-{datetime.now(UTC):%Y-%m-%d}.jsonl"
    with open(path, "ab", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(msgspec.json.Encoder().encode_lines([reject._asdict() for reject in rejects]))
        file.flush()
        os.fsync(file.fileno())
    return path


def forget_old(project: Project) -> None:
    for path in inputs_folder(project).glob("*.rejected-*.jsonl"):
        if time.time() - path.stat().st_mtime > KEPT:
            path.unlink(missing_ok=True)
