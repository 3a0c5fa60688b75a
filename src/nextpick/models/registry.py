"""The models in a project's folder, and which of them is live."""

import shutil
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from nextpick.core.errors import NotFound
from nextpick.storage.manifests import (
    MANIFEST,
    Damaged,
    manifest_checksum,
    numbered_folders,
    read_manifest,
    remove_drafts,
    write_durably,
)

FORMAT = 1


class About(Struct, frozen=True, kw_only=True):
    """The manifest of a model. `position` is how much of the log it learned from."""

    created: float = 0.0
    position: int = 0
    events: int = 0
    items: int = 0
    numbering: str = ""
    event_weights: dict[str, float] = {}
    # Sources that are not consulted for a user with a long history.
    resting: list[str] = []
    number_fields: list[str] = []
    ranker: bool = False
    ndcg: float | None = None
    published: bool = True
    notes: list[str] = []


class ModelInfo(About, frozen=True, kw_only=True):
    name: str
    live: bool


class ModelRegistry:
    def __init__(self, folder: Path) -> None:
        self.folder = folder / "models"
        self._pointer = self.folder / "live"

    def live_name(self) -> str | None:
        """None too if the pointer is damaged."""
        try:
            name = self._pointer.read_bytes().strip()
        except FileNotFoundError:
            return None
        return name.decode() if name.isdigit() else None

    def has_lost_live(self) -> bool:
        """A model was trained, and none is live: it was damaged, or its run was killed just before the end."""
        return bool(self._pointer.exists() or numbered_folders(self.folder)) and self.live() is None

    def live(self) -> ModelInfo | None:
        return next((model for model in self.list() if model.live), None)

    def published_before(self, name: str | None) -> list[ModelInfo]:
        """Newest first. With no name, all that were published."""
        return [model for model in self.list() if model.published and (name is None or int(model.name) < int(name))]

    def list(self) -> list[ModelInfo]:
        """Newest first."""
        live, models = self.live_name(), []
        for path in numbered_folders(self.folder):
            with suppress(Damaged, msgspec.ValidationError):
                about = read_manifest(path, FORMAT).about
                models.append(msgspec.convert(about | {"name": path.name, "live": path.name == live}, ModelInfo))
        return models

    def checksums(self) -> dict[str, str]:
        return {path.name: manifest_checksum(path) for path in numbered_folders(self.folder)}

    def next_name(self) -> str:
        return str(max((int(path.name) for path in numbered_folders(self.folder)), default=0) + 1)

    def publish(self, name: str) -> None:
        write_durably(self._pointer, name.encode())

    def unpublish(self) -> None:
        self._pointer.unlink(missing_ok=True)

    def remove(self, name: str) -> None:
        """Workers that still map it keep its pages. If this is cut short, what is left is not listed."""
        self.discard(name)
        shutil.rmtree(self.folder / name, ignore_errors=True)

    def discard(self, name: str) -> None:
        """Empties its folder, manifest first. The folder stays, so that its name is not used again."""
        for path in [self.folder / name / MANIFEST, *(self.folder / name).glob("*")]:
            with suppress(OSError):
                path.unlink()

    def roll_back(self, name: str | None = None) -> ModelInfo:
        """Make a kept model live: by default, the last one published before the live one."""
        models = self.list()
        if name is None:
            chosen = self.published_before(self.live_name() or "0")
        else:
            chosen = [model for model in models if model.name == name]
        if not chosen:
            kept = ", ".join(model.name for model in models) or "none"
            raise NotFound(
                f"There is no {f'model {name!r}' if name else 'earlier model'}. The models kept are: {kept}."
            )
        self.publish(chosen[0].name)
        return msgspec.structs.replace(chosen[0], live=True)

    def prune(self, keep: int) -> None:
        """The caller holds the training lock."""
        remove_drafts(self.folder)
        for path in numbered_folders(self.folder)[keep:]:
            if path.name != self.live_name():
                self.remove(path.name)
