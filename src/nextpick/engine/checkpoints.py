"""Checkpoints, so that a restart reads only the log's tail. The log can always rebuild one."""

import logging
import shutil
from pathlib import Path
from typing import Any

import msgspec
import xxhash

from nextpick.core.settings import Settings
from nextpick.storage.array_folders import Arrays, read_folder, write_folder
from nextpick.storage.flushing import FLUSHED, flushed_position
from nextpick.storage.manifests import CHECKPOINT_FORMAT, Damaged, numbered_folders, remove_drafts
from nextpick.storage.state import StateStore, Write
from nextpick.text import shingles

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
        return flushed_position(self._store)

    def position(self) -> int:
        return next((int(path.name) for path in numbered_folders(self._path)), 0)

    def load(self) -> Arrays | None:
        """The newest that is whole, made under these settings, and not ahead of the state store."""
        tried: set[Path] = set()
        # Listed each time, since another worker may replace one while it is being read.
        while path := next((path for path in numbered_folders(self._path) if path not in tried), None):
            tried.add(path)
            try:
                if int(path.name) > self.flushed():
                    raise Damaged(f"{path} is ahead of the state store")
                return read_folder(path, CHECKPOINT_FORMAT)[1]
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
        write_folder(self._path / str(position), CHECKPOINT_FORMAT, {}, arrays)
        under_other_settings = [path for path in self._folder.glob("*/") if path != self._path]
        for path in numbered_folders(self._path)[1:] + under_other_settings:
            shutil.rmtree(path, ignore_errors=True)
