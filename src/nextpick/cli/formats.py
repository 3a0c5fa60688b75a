"""Refuses a folder from a newer release before anything in it is opened for writing.

Each part also checks its own format when it is used, but by then a command may have changed another.
"""

import sqlite3
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path

from nextpick.backends.opening import CONTROL_FILE, LOG_FILE, STATE_FILE
from nextpick.backends.sql import log, state
from nextpick.backends.sql.migrations import CONTROL_STEPS, Step, missing_steps
from nextpick.cli.placement import current_placement
from nextpick.core.errors import NewerFormat
from nextpick.experiments import ledger
from nextpick.models import registry
from nextpick.storage.manifests import CHECKPOINT_FORMAT, Damaged, read_manifest

# The most steps that any subject of the control database has. Importing them all to count would slow each command.
CONTROL_FORMAT = 1


def refuse_newer(root: Path) -> None:
    current_placement(root)
    databases: dict[str, Sequence[Step]] = {
        CONTROL_FILE: CONTROL_STEPS,
        f"projects/*/{LOG_FILE}": log.STEPS,
        f"projects/*/{STATE_FILE}": state.STEPS,
        f"projects/*/{ledger.LEDGER_FILE}": ledger.STEPS,
    }
    for pattern, steps in databases.items():
        for path in root.glob(pattern):
            missing_steps(steps, _peek(path, "PRAGMA user_version"), path)
    if (found := _peek(root / CONTROL_FILE, "SELECT max(version) FROM formats")) > CONTROL_FORMAT:
        raise NewerFormat(
            f"{root / CONTROL_FILE} has tables of format {found}, and this release reads up to {CONTROL_FORMAT}. "
            "Upgrade nextpick to open it."
        )
    for pattern, version in (("models", registry.FORMAT), ("checkpoints/*", CHECKPOINT_FORMAT)):
        for folder in root.glob(f"projects/*/{pattern}/[0-9]*/"):
            with suppress(Damaged):
                read_manifest(folder, version)


def _peek(path: Path, query: str) -> int:
    """Only an immutable connection makes no side files. It does not see the WAL, which an upgrade therefore empties.

    A file that cannot be read gives 0, and is named when it is opened.
    """
    uri = f"{path.absolute().as_uri()}?mode=ro&immutable=1"
    with suppress(sqlite3.Error, ValueError), closing(sqlite3.connect(uri, uri=True)) as connection:
        return int(connection.execute(query).fetchone()[0] or 0)
    return 0
