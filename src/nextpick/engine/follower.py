"""An engine that is kept level with a project's log, its checkpoints and its live model."""

import logging
import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from random import Random
from threading import RLock

from nextpick.core.errors import Unavailable
from nextpick.core.fields import FieldType
from nextpick.core.progress import Progress, silently
from nextpick.core.records import Batch, Deletion, Fields, Purged, Subject
from nextpick.core.requests import Answer, Request, Verdict
from nextpick.core.settings import Settings
from nextpick.core.switching import hurry, patiently
from nextpick.engine.checkpoints import Checkpoints
from nextpick.engine.engine import Engine
from nextpick.engine.live_model import LiveModel
from nextpick.engine.past_fields import PastFields
from nextpick.engine.status import status
from nextpick.engine.status_report import Status
from nextpick.engine.store_watch import StandIn, StoreDown, WatchedStore
from nextpick.engine.warm_up import warm_up, warm_up_news, warm_up_people
from nextpick.models.registry import ModelRegistry
from nextpick.ranking.answer import answer
from nextpick.ranking.built_in import DEFAULT_SCENARIO
from nextpick.ranking.explanation import verdict
from nextpick.ranking.scenario import Scenario
from nextpick.state.people import matches
from nextpick.state.stored_fields import Sieve
from nextpick.storage.file_lock import LocalLock
from nextpick.storage.flushing import PROFILES_LOCK, require_whole_log
from nextpick.storage.locks import SharedLock, holding
from nextpick.storage.log import EventLog, scan
from nextpick.storage.state import StateStore

CHECKPOINT_RECORDS = 100_000
CHECKPOINT_SECONDS = 600
# After a failure, as on a full disk. Each try copies the state, and holds requests up for that long.
CHECKPOINT_RETRY_SECONDS = 10
# A long catch-up stops this often to write profiles out, which bounds its memory.
FLUSH_RECORDS = 1_000_000
# A new model goes live up to this much later, so that loading it does not hold requests up.
SWAP_REST_SECONDS = 0.5
CLAIM_TRIES = 100
# A worker applies fewer records at a time, so that `as_it_stands` gets its turn soon.
BATCH_RECORDS, SERVING_BATCH_RECORDS = 50_000, 2_000
# `is_ready` allows this many unapplied records, and this long a wait for the lock.
READY_RECORDS, READY_SECONDS = 500, 0.005

# An id is no secret, so it is not worth a system call.
_random_bits = Random().getrandbits

logger = logging.getLogger(__name__)


def answer_id(now: float) -> str:
    return f"r-{int(now):x}-{_random_bits(64):016x}"


class Follower:
    """Safe to use from several threads. Every read first applies what the log has gained."""

    def __init__(
        self,
        settings: Settings,
        log: EventLog,
        store: StateStore,
        folder: Path,
        fleet_lock: Callable[[], SharedLock] | None = None,
    ) -> None:
        self.settings, self._log, self._folder, self._registry = settings, log, folder, ModelRegistry(folder)
        self._unwatched_store = store
        self._open_store()
        self._new_lock = fleet_lock or (lambda: LocalLock(folder / PROFILES_LOCK))
        # Runs filters on the fields that only a search index holds.
        self.sieve: Sieve | None = None
        self._lock = RLock()
        # Taken inside `_lock`, or alone. A catch-up lets go of it between batches, when the engine is `_whole`.
        self._touching = RLock()
        self._whole: Engine | None = None
        self._batch_records = BATCH_RECORDS
        self._engine: Engine | None = None
        self._model = LiveModel(self._registry, self.reading)
        self._checkpoint_failed_at = -math.inf
        self._checkpointed_at, self._erased_at = time.monotonic(), 0

    @contextmanager
    def reading(self, progress: Progress = silently) -> Iterator[Engine]:
        """The engine, level with the log, for this thread alone."""
        with self._lock:
            try:
                engine = self._catch_up(progress)
            except BaseException:
                if self._whole is None:
                    # A batch may be half applied. Starting again from the checkpoint keeps it from counting twice.
                    self._engine = None
                raise
            with self._touching:
                self._whole = engine
                yield engine

    @contextmanager
    def as_it_stands(self) -> Iterator[Engine | None]:
        """The engine without waiting for it to catch up, if there is one. Do not call `reading` inside this."""
        with self._touching:
            yield self._whole

    @contextmanager
    def without_store(self, stand_in: StandIn) -> Iterator[Engine | None]:
        """As `as_it_stands`, while a remote state store is down."""
        with self._touching:
            if self._watch is None:
                raise StoreDown("The state store cannot be read.")
            with self._watch.replaced_by(stand_in):
                yield self._whole

    def writing_profiles(self, wait: float | None = None) -> AbstractContextManager[bool]:
        """The lock under which profiles and checkpoints are written. It gives whether it was had in time."""
        return holding(self._new_lock(), wait)

    @property
    def model_name(self) -> str | None:
        """Of the model that answers now. It waits for no lock."""
        return engine.model.name if (engine := self._engine) else None

    def is_ready(self) -> bool:
        """Whether `reading` would begin at once."""
        engine = self._engine
        if engine is None or self._log.last_position() - engine.state.position > READY_RECORDS:
            return False
        if free := self._lock.acquire(timeout=READY_SECONDS):
            self._lock.release()
        return free

    def catch_up(self, progress: Progress = silently) -> None:
        with self.reading(progress):
            pass

    def recommend(
        self, request: Request, now: float, scenario: Scenario | None = None, given: Sequence[str] | None = None
    ) -> Answer:
        for _ in range(CLAIM_TRIES):
            with self.reading() as engine:
                ranking = engine.recommend(request, now, scenario, given)
                reply = answer(ranking, request, answer_id(now))
                ranking.eligibility.release()
                items, position = len(engine.state.catalog), engine.state.position
            context, name = ranking.context, request.scenario or DEFAULT_SCENARIO
            if not (context.user and ranking.scenario.remembers_served and reply.items):
                return reply
            if context.served.rows["item"].max(initial=-1) >= items and self._log.last_position() > position:
                # Another worker served an item that this one has yet to see, and that may repeat a story on this page.
                continue
            try:
                claimed = engine.state.served.claim(context.user, name, context.served, ranking.page.items, context.now)
            except Unavailable:
                # On a full disk, a list may go unremembered unless that would break a promise.
                if ranking.scenario.serve_once:
                    raise
                return reply
            if claimed or not ranking.scenario.serve_once:
                return reply
        raise Unavailable("Too many requests for this user at once. Try again.")

    def why(self, request: Request, item: str, now: float, scenario: Scenario | None = None) -> Verdict:
        with self.reading() as engine:
            return verdict(engine.recommend(request, now, scenario), item)

    def matches(self, user: str) -> dict[str, float]:
        """The people who like the user and are liked back, newest first, with the time."""
        with self.reading() as engine:
            catalog, found = engine.state.catalog, matches(engine.state.profiles.get(user).events)
            known = [item for item in found if item < len(catalog) and catalog.described[item]]
            return {name: found[item] for item in known if (name := catalog.ids.texts[item]) != user}

    def document(self, subject: Subject, id: str) -> Fields | None:
        """None if unknown or deleted. One that only events name has no fields."""
        with self.reading() as engine:
            if subject == "user":
                fields, events = engine.state.profiles.get(id)
                return {} if fields is None and len(events) else fields
            item = engine.state.catalog.ids.codes.get(id)
            if item is None or engine.state.catalog.deleted[item]:
                return None
            fields = engine.state.documents.get(id)
            return {} if fields is None and engine.state.catalog.offered[item] else fields

    def documents(self, subject: Subject) -> Iterator[tuple[str, Fields]]:
        with self.reading() as engine:
            profiles, documents = engine.state.profiles, engine.state.documents
            if subject == "user":
                found = ((user, profile.fields) for user, profile in profiles.scan(profiles.pending()))
            else:
                found = (entry for entry in documents.scan(documents.pending()))
        return ((name, fields) for name, fields in found if fields is not None)

    def field_types(self, subject: Subject) -> dict[str, FieldType]:
        with self.reading() as engine:
            return dict(engine.state.catalog.types if subject == "item" else engine.state.user_types)

    def status(self) -> Status:
        census = self._log.census()
        self._model.swap()
        with self.reading() as engine:
            return status(engine, census, self._registry.list(), self._model.problem)

    def warm_up(self) -> None:
        self.catch_up()
        self._batch_records = SERVING_BATCH_RECORDS
        warm_up()
        if self.settings.preset == "people":
            warm_up_people()
        elif self.settings.preset == "news":
            warm_up_news()

    def maintain(self) -> None:
        with patiently(SWAP_REST_SECONDS):
            self._model.swap()
        saved = self._checkpoints.position()
        with self.reading() as engine:
            self._forget_flushed(engine)
            unsaved = engine.state.position - saved
        overdue = unsaved > 0 and time.monotonic() - self._checkpointed_at > CHECKPOINT_SECONDS
        is_due = unsaved >= CHECKPOINT_RECORDS or overdue or self._erased_at > saved
        if is_due and time.monotonic() - self._checkpoint_failed_at > CHECKPOINT_RETRY_SECONDS:
            with self.writing_profiles(0) as is_ours:
                if is_ours:
                    self._write_checkpoint()

    def checkpoint(self, progress: Progress = silently) -> None:
        self.catch_up(progress)
        with self.writing_profiles():
            self._write_checkpoint()

    def _write_checkpoint(self) -> None:
        """Only the copy is made under the engine's lock. Requests go on while it is written."""
        self._checkpointed_at = time.monotonic()
        with self.reading() as engine:
            state, position, checkpoints = engine.state, engine.state.position, self._checkpoints
            if position <= checkpoints.position():
                return
            self._forget_flushed(engine)
            arrays, profiles, documents = state.save(), state.profiles.pending(), state.documents.pending()
        try:
            state.profiles.write(profiles)
            state.documents.write(documents)
            checkpoints.save(position, arrays)
        except (Unavailable, OSError):
            self._checkpoint_failed_at = time.monotonic()
            raise
        with self._lock, self._touching:
            state.profiles.forget(position)
            state.documents.forget(position)

    def _catch_up(self, progress: Progress) -> Engine:
        if self._watch and self._watch.is_lost:
            logger.error("The state store has lost data. Profiles are rebuilt from the log; what was served is gone.")
            with self._touching:
                self._engine = self._whole = None
                self._open_store()
        if opening := self._engine is None:
            hurry()
            require_whole_log(self._log, store := self._watch or self._unwatched_store)
            self._engine = Engine(self.settings, store)
            self._model.start_again()
            documents, people = self._engine.state.documents, self.settings.preset == "people"
            self._engine.state.fields_at = PastFields(self._log, store, documents, people=people).at
            if stored := self._engine.state.catalog.stored:
                stored.sieve = self.sieve
            if arrays := self._checkpoints.load():
                self._engine.state.load(arrays)
        state = self._engine.state
        start = flushed = state.position
        for batch in scan(self._log, start, BATCH_RECORDS if opening else self._batch_records):
            if self._watch:
                # Some records read the store. If it is down, the engine stays as it is, and can still answer.
                self._watch.get([])
            with self._touching:
                self._whole = None
                self._engine.apply(batch)
                self._note_erasures(self._engine, batch)
                self._whole = self._engine
            if state.position - flushed >= FLUSH_RECORDS:
                with self.writing_profiles(0) as is_ours:
                    if is_ours:
                        self._forget_flushed(self._engine)
                        for journal in (state.profiles, state.documents):
                            journal.flush(flushed := state.position)
            if progress is not silently:
                progress("Updating live state", state.position - start, self._log.last_position() - start)
        if opening:
            self._model.swap()
        return self._engine

    def _open_store(self) -> None:
        self._watch = WatchedStore(self._unwatched_store) if self.settings.backends.state else None
        self._checkpoints = Checkpoints(self._folder, self.settings, self._watch or self._unwatched_store)

    def _forget_flushed(self, engine: Engine) -> None:
        """Also comes before each write of profiles, which could otherwise bring back one that was purged."""
        covered = min(self._checkpoints.flushed(), engine.state.position)
        with self._touching:
            for journal in (engine.state.profiles, engine.state.documents):
                journal.forget(covered)

    def _note_erasures(self, engine: Engine, batch: Batch) -> None:
        """An erasure brings the next checkpoint forward, since that is what overwrites the stored profile."""
        for position, record in zip(batch.positions, batch.records, strict=True):
            if type(record) is Deletion and record.subject == "user":
                self._erased_at = position
            elif type(record) is Purged:
                self._forget_flushed(engine)
