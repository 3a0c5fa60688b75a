"""Keeps the post store level with the log. The log says which items changed, and the engine what they now are."""

import logging
import math
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from nextpick.control.project import Project
from nextpick.core.errors import NextpickError
from nextpick.core.records import Batch, Deletion, Edit
from nextpick.state.columns import NumberColumn, TextColumn
from nextpick.storage.locks import SharedLock, holding
from nextpick.storage.posts import UNDATED, Place, Post, PostStore

if TYPE_CHECKING:
    from nextpick.engine.engine import Engine

FIELDS = ("title", "url", "author", "text")
# A turn ends after about this many seconds, since the worker has other upkeep to do.
TURN = 0.5
_MATTERS = frozenset((*FIELDS, "source", "published", "available"))
_RECORDS_PER_STEP, _POSTS_PER_STEP = 10_000, 200

logger = logging.getLogger(__name__)


class PostCopier:
    def __init__(self, project: Project, store: PostStore) -> None:
        self._project, self._store = project, store
        self._failing = False

    def maintain(self) -> None:
        """Takes a turn at copying, unless another process is at it. A failure is logged, and holds up nothing else."""
        try:
            if self._store.position() != self._project.log.last_position():
                self._take_turn(self._project.control.lock(f"posts-{self._project.name}"))
            self._failing = False
        except NextpickError as error:
            if not self._failing:
                logger.warning("Posts are not being copied, and will catch up later. %s", error)
            self._failing = True

    def _take_turn(self, lock: SharedLock) -> None:
        ends = time.monotonic() + TURN
        with holding(lock, wait=0) as held:
            while held and self._step() and time.monotonic() < ends:
                held = lock.is_held()

    def _step(self) -> bool:
        """Says whether there may be more to do."""
        log, store = self._project.log, self._store
        if (start := store.position()) > log.last_position():
            logger.warning("The post store is ahead of the log, as after a restore. It is filled afresh.")
            store.destroy()
            return True
        if not (batch := log.read(start, _RECORDS_PER_STEP)).positions:
            return False
        changed, end = changed_in(batch, _POSTS_PER_STEP)
        if changed:
            with self._project.follower.reading() as engine:
                posts = posts_now(engine, changed)
            store.write(posts)
        if not store.move(start, end):
            # The lock was lost, and these writes may have landed on newer ones. Going back has them made again.
            while (now := store.position()) > start and not store.move(now, start):
                pass
            return False
        return len(batch.positions) == _RECORDS_PER_STEP or end < batch.positions[-1]


def changed_in(batch: Batch, most: float = math.inf) -> tuple[list[str], int]:
    """The first items whose posts may have changed, and the position up to which they are all."""
    changed: dict[str, None] = {}
    end = 0
    for position, record in zip(batch.positions, batch.records, strict=True):
        if len(changed) >= most:
            break
        end = position
        matters = type(record) is not Edit or not record.partial or not _MATTERS.isdisjoint(record.fields)
        if isinstance(record, Edit | Deletion) and record.subject == "item" and matters:
            changed[record.id] = None
    return list(changed), end


def posts_now(engine: "Engine", ids: Sequence[str]) -> dict[str, Post | None]:
    """A post is an available item with a source. Any other id gets None."""
    catalog = engine.state.catalog
    sources, dates = catalog.column("source", TextColumn), catalog.column("published", NumberColumn).values
    sourced = {
        catalog.ids.texts[item]: (source, float(dates[item]))
        for item in catalog.find(ids).tolist()
        if catalog.offered[item] and (source := sources.text(item))
    }
    posts: dict[str, Post | None] = dict.fromkeys(ids)
    for id, fields in zip(sourced, engine.state.documents.get_many(list(sourced)), strict=True):
        source, date = sourced[id]
        texts = {name: value if isinstance(value := (fields or {}).get(name), str) else "" for name in FIELDS}
        posts[id] = Post(source, Place(UNDATED if math.isnan(date) else round(date * 1000), id), texts)
    return posts
