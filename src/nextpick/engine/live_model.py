"""Gives an engine the live model, or the best that is left when that one is damaged."""

import logging
from collections.abc import Callable
from contextlib import AbstractContextManager

import msgspec

from nextpick.core.errors import NewerFormat
from nextpick.engine.engine import Engine
from nextpick.engine.warm_up import warm_up_model
from nextpick.models.model import Model
from nextpick.models.registry import ModelRegistry
from nextpick.ranking.sources.roster import LEARNED
from nextpick.storage.array_folders import page_in
from nextpick.storage.manifests import Damaged, Unreadable, manifest_checksum

# The others are for scenarios that name them, and take no memory until one does.
_USUAL_PARTS = {source.name for source in LEARNED}

logger = logging.getLogger(__name__)


class LiveModel:
    """`problem` says why the live model is not the one that answers."""

    def __init__(self, registry: ModelRegistry, reading: Callable[[], AbstractContextManager[Engine]]) -> None:
        self._registry, self._reading = registry, reading
        # Its name and checksum. In a fleet, a model that was never shared may be replaced by one of the same name.
        self._tried: tuple[str | None, str] | None = None
        self._discarded: set[str] = set()
        self._has_model = False
        self.problem: str | None = None

    def start_again(self) -> None:
        """For a new engine."""
        self._tried, self._has_model = None, False

    def swap(self) -> None:
        name = self._registry.live_name()
        checksum = manifest_checksum(self._registry.folder / name) if name else ""
        if (name, checksum) == self._tried:
            return
        self.problem = self._use(name) if name else None
        if not self._has_model:
            for earlier in self._registry.published_before(name):
                if self._use(earlier.name) is None:
                    break
        # A fleet fetches a discarded model again, and that copy must be tried.
        self._tried = name, manifest_checksum(self._registry.folder / name) if name and self.problem else checksum

    def _use(self, name: str) -> str | None:
        """Why it cannot be used, if so."""
        try:
            model = Model.load(self._registry.folder / name)
        except (Unreadable, NewerFormat) as error:
            problem = str(error)
        except (Damaged, msgspec.ValidationError) as error:
            problem = str(error)
            self._discard(name)
        else:
            warm_up_model(model)
            with self._reading() as engine:
                catalog = engine.state.catalog
            # Ids are only ever added, so this needs no lock.
            if model.fits(catalog):
                with self._reading() as engine:
                    replaced, engine.model, self._has_model = engine.model, model, True
                # Unmapping it takes a while, and so comes after the lock.
                del replaced
                for part in _USUAL_PARTS & model.parts.keys():
                    page_in(model.parts[part])
                return None
            problem = f"Model {name} was trained on another log"
        logger.warning("%s, so it is not used.", problem)
        return problem

    def _discard(self, name: str) -> None:
        """A server then trains another. Only once, since a fleet's copy may be damaged too."""
        if (checksum := manifest_checksum(self._registry.folder / name)) not in self._discarded:
            self._discarded.add(checksum)
            self._registry.discard(name)
