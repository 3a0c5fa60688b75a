"""An input's position and its counts. They are in the state store, and so move with the project."""

import logging
import secrets
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from filelock import FileLock
from msgspec import Struct

from nextpick.control.project import Project
from nextpick.core.errors import Conflict, NewerFormat, Unavailable
from nextpick.core.input_settings import FileInput
from nextpick.storage.state import Write

FORMAT = 1
PREFIX = "inputs/"
# An idle input says this often that it is alive.
BEAT = 10.0

Position = TypeVar("Position")

logger = logging.getLogger(__name__)


class Remark(Struct, frozen=True):
    time: float
    text: str


class Standing(Struct):
    """`position` is the input's own. `place` and `lag` say it in words, as they were at `heard`."""

    format: int = FORMAT
    position: Any = None
    place: str = ""
    lag: str = ""
    stored: int = 0
    duplicates: int = 0
    rejected: int = 0
    heard: float | None = None
    failing: bool = False
    rewound: bool = False
    last_fault: Remark | None = None


class Rewound(Conflict):
    """The input is to start again from its beginning."""


class _Versioned(Struct):
    format: int


def inputs_folder(project: Project) -> Path:
    (folder := project.folder / "inputs").mkdir(mode=0o700, exist_ok=True)
    return folder


class Bookmark:
    """`may_write` says whether this process is still the one that follows the input."""

    def __init__(self, project: Project, name: str, may_write: Callable[[], bool] = lambda: True) -> None:
        self.name, self._store, self._may_write = name, project.store, may_write
        spec = project.settings.inputs.by_name()[name]
        self.kind = type(spec).__name__.removesuffix("Input").lower()
        # Each machine of a fleet has files of its own.
        self.key = f"{PREFIX}{self.kind}/{name}" + (f"/{_machine(project)}" if isinstance(spec, FileInput) else "")
        self._saved: tuple[object, ...] = ()
        self._saved_at = 0.0

    def standing(self) -> Standing:
        return self._read()[1]

    def position(self, kind: type[Position]) -> Position | None:
        if (standing := self.standing()).rewound:
            self._update(lambda standing: setattr(standing, "rewound", False))
        return None if standing.position is None else msgspec.convert(standing.position, kind, str_keys=True)

    def rewind(self) -> None:
        """A process that is following the input notices within a BEAT."""

        def change(standing: Standing) -> None:
            standing.position, standing.place, standing.lag, standing.rewound = None, "", "", True

        self._update(change)

    def advance(
        self, position: Struct | None, place: str, lag: str, *, stored: int = 0, duplicates: int = 0, rejected: int = 0
    ) -> None:
        """Call it only once all before the position is durable. With nothing new to say, it writes once a BEAT."""
        said = msgspec.to_builtins(position), place, lag
        if said == self._saved and not (stored or duplicates or rejected) and time.monotonic() - self._saved_at < BEAT:
            return
        self.check_turn()

        def change(standing: Standing) -> None:
            if standing.rewound:
                raise Rewound("It was rewound meanwhile. Run it again.")
            standing.position, standing.place, standing.lag = said
            standing.stored += stored
            standing.duplicates += duplicates
            standing.rejected += rejected
            standing.heard, standing.failing = time.time(), False

        self._update(change)
        self._saved, self._saved_at = said, time.monotonic()

    def check_turn(self) -> None:
        if not self._may_write():
            raise Unavailable("Its lock was lost, so another server may have taken over.")

    def warn(self, text: str) -> None:
        """Something that the operator should know of, though the input goes on."""
        logger.warning('Input "%s": %s', self.name, text)
        self._update(lambda standing: setattr(standing, "last_fault", Remark(time.time(), text)))

    def fail(self, text: str) -> None:
        def change(standing: Standing) -> None:
            standing.heard, standing.failing, standing.last_fault = time.time(), True, Remark(time.time(), text)

        self._saved = ()
        self._update(change)

    def _read(self) -> tuple[int, Standing]:
        if (held := self._store.get([self.key])[0]) is None:
            return 0, Standing()
        if (found := msgspec.json.decode(held.value, type=_Versioned).format) > FORMAT:
            raise NewerFormat(
                f'The position of the input "{self.name}" is in format {found}, and this release reads up to '
                f"{FORMAT}. Upgrade nextpick."
            )
        return held.version, msgspec.json.decode(held.value, type=Standing)

    def _update(self, change: Callable[[Standing], None]) -> None:
        while True:
            version, standing = self._read()
            change(standing)
            if self._store.put([Write(self.key, version, version + 1, msgspec.json.encode(standing))])[0]:
                return


def _machine(project: Project) -> str:
    """It stays with the folder, since a container's host name changes with each deployment."""
    path = inputs_folder(project) / "machine.id"
    with FileLock(path.with_name("machine.id.lock"), mode=0o600):
        if not path.exists() or not path.stat().st_size:
            path.write_text(secrets.token_hex(8))
        return path.read_text()
