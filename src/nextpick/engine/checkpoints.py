"""Checkpoints, so that a restart reads only the log's tail. The log can always rebuild one."""

import logging
import shutil
from pathlib import Path
from typing import Any

import msgspec
import xxhash

from nextpick.core.settings import Settings
from nextpick.storage.array_folders import Arrays, read_folder, write_folder
from nextpick.storage.manifests import Damaged, numbered_folders, remove_drafts
from nextpick.storage.state import StateStore, Write
from nextpick.text import shingles

FORMAT = 1
# Its version is the position up to which the state store holds every profile and document.
FLUSHED = "flushed"

logger = logging.getLogger(__name__)


class Checkpoints:
    def __init__(self, folder: Path, settings: Settings, store: StateStore) -> None:
        self._folder, self._store = folder / "checkpoints", store
        self._folder.mkdir(parents=True, exist_ok=True)
        shaping: list[Any] = [settings.preset, settings.top_rating, settings.events, settings.fields.items]
        self._fingerprint = xxhash.xxh3_64_hexdigest(
            msgspec.json.encode([*shaping, settings.fields.users, shingles.VERSION, *settings.retrieval.shaping()])
        )
        self._path = self._folder / self._fingerprint

    def flushed(self) -> int:
        (stored,) = self._store.get([FLUSHED])
        return stored.version if stored else 0

    def position(self) -> int:
        return next((int(path.name) for path in numbered_folders(self._path)), 0)

    def load(self, last_position: int) -> Arrays | None:
        """The newest that is whole, made under these settings, and not ahead of the log or the state store."""
        for path in numbered_folders(self._path):
            try:
                if int(path.name) > min(last_position, self.flushed()):
                    raise Damaged(f"{path} is ahead of the log or the state store")
                return read_folder(path, FORMAT)[1]
            except Damaged as error:
                if path.exists():
                    logger.warning("%s. It will be rebuilt from the log.", error)
                    shutil.rmtree(path, ignore_errors=True)
        return None

    def save(self, position: int, arrays: Arrays) -> None:
        """The caller holds the lock on profiles, and has written the profiles and documents up to the position."""
        if (flushed := self.flushed()) < position:
            self._store.put([Write(FLUSHED, flushed, position, b"")])
        remove_drafts(self._path)
        write_folder(self._path / str(position), FORMAT, {}, arrays)
        under_other_settings = [path for path in self._folder.glob("*/") if path != self._path]
        for path in numbered_folders(self._path)[1:] + under_other_settings:
            shutil.rmtree(path, ignore_errors=True)
