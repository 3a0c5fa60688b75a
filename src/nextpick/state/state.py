"""All that is known at one position of the log, and how each kind of record changes it."""

from collections.abc import Callable, Mapping
from itertools import groupby
from typing import Protocol, cast

import numpy as np

from nextpick.core import limits
from nextpick.core.event_types import BUILT_IN_TYPES
from nextpick.core.fields import FieldType
from nextpick.core.records import (
    Batch,
    Declaration,
    Deletion,
    Edit,
    Event,
    Fields,
    Mention,
    Merge,
    Purged,
    Record,
    Retraction,
    Unmerge,
)
from nextpick.core.settings import Settings
from nextpick.expressions.table import Vocabulary
from nextpick.state.arrays import Doubles, Floats, Ints, Longs, rows_by_value
from nextpick.state.catalog import Catalog
from nextpick.state.columns import NumberColumn
from nextpick.state.counters import Counters, Withdrawn, withdraw_refunds
from nextpick.state.documents import DocumentCodec
from nextpick.state.event_rows import event_rows, numbered, runs_by_actor
from nextpick.state.interest import PURCHASE, RATE, RECEIVED, REFUND, TAG, EventRows, by_type_code, interests
from nextpick.state.journal import Journal
from nextpick.state.mirroring import both_sides, mirror_person
from nextpick.state.people import People
from nextpick.state.profile import ProfileCodec
from nextpick.state.ratings import replaced_ratings, top_rating, top_ratings
from nextpick.state.served import ServedMemory
from nextpick.state.sessions import Sessions, session_key
from nextpick.state.stored_fields import StoredFields
from nextpick.state.stories import Stories
from nextpick.state.terms import ItemTerms, category_terms, content_terms, is_content
from nextpick.state.windows import Windows
from nextpick.storage.array_folders import Arrays, nest, pack, unnest, unpack
from nextpick.storage.state import StateStore
from nextpick.text.words import words


class Part(Protocol):
    """Item-side state, which each worker holds in memory and a checkpoint stores."""

    def reserve(self, items: int) -> None: ...
    def save(self) -> Arrays: ...
    def load(self, arrays: Arrays) -> None: ...


class State:
    """The result depends on the order of the records alone, not on how they were cut into batches."""

    def __init__(self, settings: Settings, store: StateStore) -> None:
        self.settings = settings
        self.position = 0
        self.newest_time = -np.inf
        self.documents = Journal(store, "item/", DocumentCodec())
        # Gives an item's fields at a position, where other workers share the store and may have written later ones.
        self.fields_at: Callable[[str, int], Fields | None] | None = None
        stored = StoredFields(settings, self.documents.get_many) if settings.retrieval.in_index else None
        self.catalog = Catalog(settings.declared_types("item"), stored)
        self.user_types: dict[str, FieldType] = settings.declared_types("user")
        self.event_types = Vocabulary.of(list(BUILT_IN_TYPES))
        self.event_counts: Longs = np.zeros(256, np.int64)
        self.rating_votes: Doubles = np.zeros(4)
        self.counters = Counters()
        self.sessions = Sessions()
        self.windows = Windows()
        self.content = ItemTerms()
        self.categories = ItemTerms()
        self.people = People()
        self.stories = Stories() if settings.preset == "news" else None
        self.profiles = Journal(store, "profile/", ProfileCodec())
        self.served = ServedMemory(store)
        self._derive()

    def apply(self, batch: Batch) -> None:
        start = 0
        for kind, run in groupby(batch.records, type):
            records = list(run)
            positions = batch.positions[start : start + len(records)]
            if kind is Event:
                self._apply_events(cast(list[Event], records), positions)
            else:
                for position, record in zip(positions, records, strict=True):
                    self._apply_one(record, position)
            start += len(records)
            self.position = positions[-1]

    def apply_rows(self, events: EventRows, actors: Ints, users: Vocabulary, texts: Mapping[int, str]) -> None:
        """One or more events whose items and types have their numbers already. `texts` are by row.

        `actors` are codes in `users`, which should hold no one else, and may grow.
        """
        counts = np.bincount(events["type"], minlength=256)
        shown = interests(events, self.weights, np.full(len(events), self.top_rating))
        withdrawn = Withdrawn.none(len(events))
        if counts[RATE]:
            self._judge_ratings(events, actors, users.texts, shown, withdrawn)
        if counts[PURCHASE] or counts[REFUND]:
            withdraw_refunds(events, shown, self.weights, withdrawn.shown)
        keys, grouped = np.array([session_key(user) for user in users.texts], np.int64), events
        if self.catalog.variants:
            grouped = events.copy()
            grouped["item"] = self.catalog.leaders[events["item"]]
        echoes = self.sessions.follow(keys[actors], grouped, shown)
        shown[echoes & (events["type"] != RATE) if counts[RATE] else echoes] = 0
        self.counters.add(events, shown, withdrawn)
        self.windows.add(events)
        self.catalog.sight(events, offer=self.settings.preset != "people")
        if counts[TAG]:
            for row in np.flatnonzero(events["type"] == TAG).tolist():
                self.content.tag(int(events[row]["item"]), words(texts.get(row, "")))
        self.event_counts += counts
        self.newest_time = max(self.newest_time, float(events["time"].max()))
        self.position = int(events["position"][-1])
        if self.settings.preset == "people":
            events, actors = both_sides(self.catalog, self.people, events, actors, users, echoes)
        for actor, position, rows in runs_by_actor(events, actors, len(users.texts)):
            self.profiles.note(users.texts[actor], position, rows)

    def save(self) -> Arrays:
        plain = pack((self.position, float(self.newest_time), self.user_types, self.event_types.texts))
        own: Arrays = {
            "plain": plain,
            "event_counts": self.event_counts.copy(),
            "rating_votes": self.rating_votes.copy(),
        }
        return nest({"state": own} | {name: part.save() for name, part in self._parts().items()})

    def load(self, arrays: Arrays) -> None:
        parts = unnest(arrays)
        self.position, self.newest_time, self.user_types, event_types = unpack(parts["state"]["plain"])
        self.event_types = Vocabulary.of(event_types)
        self.event_counts, self.rating_votes = parts["state"]["event_counts"], parts["state"]["rating_votes"]
        for name, part in self._parts().items():
            part.load(parts[name])
        self._derive()

    def _parts(self) -> dict[str, Part]:
        parts: dict[str, Part | None] = {
            "catalog": self.catalog,
            "counters": self.counters,
            "sessions": self.sessions,
            "windows": self.windows,
            "content": self.content,
            "categories": self.categories,
            "people": self.people if self.settings.preset == "people" else None,
            "stories": self.stories,
        }
        return {name: part for name, part in parts.items() if part is not None}

    def _derive(self) -> None:
        types = self.settings.event_types()
        self.weights: Floats = by_type_code({name: kind.weight for name, kind in types.items()}, self.event_types)
        self.consuming: Floats = by_type_code({name: kind.consumes for name, kind in types.items()}, self.event_types)
        self.top_rating = float(self.settings.top_rating or top_rating(self.rating_votes))

    def _number_items(self, ids: list[str]) -> list[int]:
        numbers = numbered(self.catalog.ids, ids)
        if len(self.catalog) > len(self.catalog.offered):
            self.catalog.reserve(len(self.catalog))
            for part in self._parts().values():
                part.reserve(len(self.catalog.offered))
        return numbers

    def _number_types(self, names: list[str]) -> list[int]:
        known = len(self.event_types.texts)
        codes = numbered(self.event_types, names)
        if len(self.event_types.texts) > known:
            self._derive()
        # Types that the settings dropped still hold their codes. Those past the limit share one that weighs nothing.
        return codes if known < limits.EVENT_TYPES else [min(code, limits.EVENT_TYPES) for code in codes]

    def _apply_one(self, record: Record, position: int) -> None:
        people = self.settings.preset == "people"
        match record:
            case Mention():
                self._number_items([record.item])
                self._number_types([record.type] if record.type else [])
            case Declaration():
                if people or record.subject == "item":
                    self.catalog.declare(record.types)
                if people or record.subject == "user":
                    self.user_types = record.types | self.user_types
            case Merge():
                self._merge(record, position)
            case Unmerge():
                self.profiles.note(record.user, position, record)
            case Retraction():
                for owner in {record.user, record.item} if people else {record.user}:
                    self.profiles.note(owner, position, record)
            case Purged():
                self.sessions.end(record.session)
            case Edit() | Deletion():
                if people:
                    self._change_person(record, position)
                elif record.subject == "item":
                    self._change_item(record, position)
                if people or record.subject == "user":
                    self.profiles.note(record.id, position, record)
                    if isinstance(record, Deletion):
                        self.sessions.forget(record.id)

    def _merge(self, merge: Merge, position: int) -> None:
        """The guest's profile is left as it is, so that a worker which is behind finds the same rows there."""
        events = self.profiles.get(merge.guest).events
        events = events[(events["position"] < position) & (events["type"] < RECEIVED)]
        if len(events):
            events["position"] = position
            self.profiles.note(merge.user, position, events.tobytes())

    def _change_item(self, change: Edit | Deletion, position: int) -> None:
        catalog, (item,) = self.catalog, self._number_items([change.id])
        if isinstance(change, Deletion):
            self.documents.note(change.id, position, change)
            # It may stand for its variants in the models, so it stays in its group, and keeps its hashed terms.
            stays = self.settings.preset != "people" and catalog.variants.following[item] != item
            catalog.delete(item, stay_in_group=bool(stays))
            if not stays:
                self.content.forget(item)
                self.categories.forget(item)
        elif not (change.partial and catalog.deleted[item]):
            self.documents.note(change.id, position, change)
            catalog.edit(item, change)
            if not change.partial:
                self._read_content(item, change.fields)
            elif any(is_content(name, catalog.types) for name in change.fields):
                fields = self.fields_at(change.id, position) if self.fields_at else self.documents.get(change.id)
                self._read_content(item, fields or {})

    def _change_person(self, change: Edit | Deletion, position: int) -> None:
        catalog, (item,) = self.catalog, self._number_items([change.id])
        was_described = catalog.described[item]
        self._change_item(change, position)
        if isinstance(change, Deletion):
            self.people.forget(item)
        else:
            self.people.describe(item, catalog, change.time)
            catalog.offered[item] &= catalog.column("disabled", NumberColumn).values[item] != 1
        if was_described != catalog.described[item]:
            mirror_person(catalog, self.profiles, item, position)

    def _read_content(self, item: int, fields: Fields) -> None:
        if self.settings.retrieval.holds_words:
            self.content.describe(item, content_terms(fields, self.catalog.types))
        self.categories.describe(item, category_terms(fields))
        if self.stories:
            text = f"{fields.get('title', '')}\n{fields.get('text', '')}"
            if (original := self.stories.add(item, text, fields.get("source"))) is not None:
                self.catalog.fold(item, original)

    def _apply_events(self, records: list[Event], positions: list[int]) -> None:
        items = self._number_items([event.item for event in records])
        types, names = self._number_types([event.type for event in records]), [event.user for event in records]
        users = Vocabulary.of(list(dict.fromkeys(names)))
        actors = np.fromiter(map(users.codes.__getitem__, names), np.int32, len(names))
        texts = {row: event.text for row, event in enumerate(records) if event.text} if TAG in types else {}
        self.apply_rows(event_rows(records, positions, items, types, self.newest_time), actors, users, texts)

    def _judge_ratings(
        self, events: EventRows, actors: Ints, users: list[str], shown: Floats, withdrawn: Withdrawn
    ) -> None:
        """Sets what each rating shows, by the scale as it is known then, and withdraws what the one before showed."""
        rated = np.flatnonzero(events["type"] == RATE)
        new, old = events[rated], events[rated]
        for actor, places in rows_by_value(actors[rated]):
            old[places] = replaced_ratings(new[places], self.profiles.get(users[actor]).events)
        first, tops = np.isnan(old["value"]), np.full(len(rated), self.top_rating)
        if not self.settings.top_rating:
            tops = top_ratings(new["value"], first, self.rating_votes)
            self.top_rating = top_rating(self.rating_votes)
        added = np.clip(new["value"], 0, tops) - np.clip(np.nan_to_num(old["value"]), 0, tops)
        self.counters.add_ratings(new["item"], first.astype(np.float64), added)
        shown[rated] = interests(new, self.weights, tops)
        withdrawn.shown[rated], withdrawn.times[rated] = interests(old, self.weights, tops) * ~first, old["time"]
