"""A project's models. In a fleet the database holds them, and each machine keeps its folder level with it."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from nextpick.control.database import ControlDatabase
from nextpick.core.errors import Conflict
from nextpick.models.registry import ModelInfo, ModelRegistry
from nextpick.storage.file_lock import LocalLock
from nextpick.storage.locks import holding
from nextpick.storage.manifests import numbered_folders, remove_drafts

if TYPE_CHECKING:
    from nextpick.control.model_shelf import ModelShelf


class Models:
    def __init__(self, database: ControlDatabase, project: str, folder: Path, keep: int) -> None:
        self._database, self._project, self._keep = database, project, keep
        self._registry = ModelRegistry(folder)

    def roll_back(self, name: str | None = None) -> ModelInfo:
        self.fetch()
        model = self._registry.roll_back(name)
        if self._shelf:
            self._shelf.make_live(model.name)
            self.fetch()
        return model

    def remove(self, name: str) -> None:
        if self._shelf:
            self._shelf.remove(name)
        self._registry.remove(name)

    @contextmanager
    def training(self) -> Iterator[None]:
        """One machine trains at a time. What it adds to its folder in this block goes to the others."""
        if not self._shelf:
            yield
            return
        with holding(self._database.lock(f"training-{self._project}"), 0) as is_ours:
            if not is_ours:
                raise Conflict("Another training run is under way. Wait for it to end.")
            with holding(self._local_lock("training")):
                self._fetch(self._shelf, is_training=False)
                yield
                self.share()

    def share(self) -> int:
        """Sends the models that only this folder has, and returns how many. A published one becomes the live one."""
        assert self._shelf
        shelved, live = self._shelf.contents().checksums, self._registry.live_name()
        new = [model for model in reversed(self._registry.list()) if model.name not in shelved]
        for model in new:
            self._shelf.add(self._registry.folder / model.name, live=model.name == live)
        self._shelf.prune(self._keep)
        return len(new)

    def fetch(self, wait: float | None = None) -> None:
        """Quick when nothing has changed. With a `wait` of 0, it leaves the work to a process that has begun it."""
        if self._shelf and not self._is_level(self._shelf):
            with holding(self._local_lock("training"), 0) as is_idle:
                self._fetch(self._shelf, is_training=not is_idle, wait=wait)

    @cached_property
    def _shelf(self) -> "ModelShelf | None":
        if not self._database.is_shared:
            return None
        from nextpick.control.model_shelf import ModelShelf

        return ModelShelf(self._database, self._project)

    def _is_level(self, shelf: "ModelShelf") -> bool:
        contents = shelf.contents()
        return (self._registry.checksums(), self._registry.live_name()) == (contents.checksums, contents.live)

    def _fetch(self, shelf: "ModelShelf", *, is_training: bool, wait: float | None = None) -> None:
        registry = self._registry
        with holding(self._local_lock("fetching"), wait) as is_ours:
            if not is_ours:
                return
            contents, held = shelf.contents(), registry.checksums()
            if is_training:
                # What the run has added is not shelved yet, and must stay. A rollback still takes effect.
                if contents.live in held and registry.live_name() in contents.checksums:
                    registry.publish(contents.live)
                return
            remove_drafts(registry.folder)
            for name in sorted(contents.checksums, key=lambda name: name != contents.live):
                if held.get(name) != contents.checksums[name]:
                    registry.remove(name)
                    shelf.copy(name, registry.folder / name)
                if name == contents.live != registry.live_name():
                    registry.publish(name)
            if contents.live is None:
                registry.unpublish()
            for path in numbered_folders(registry.folder):
                if path.name not in contents.checksums:
                    registry.remove(path.name)

    def _local_lock(self, name: str) -> LocalLock:
        return LocalLock(self._registry.folder / f"{name}.lock")

    def list(self) -> list[ModelInfo]:
        """Newest first."""
        self.fetch()
        return self._registry.list()
