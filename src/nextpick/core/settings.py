"""What nextpick.toml can say. Unknown keys are errors."""

from typing import Annotated, Literal, TypeAlias

from msgspec import Meta

from nextpick.core import limits
from nextpick.core.access_settings import AccessSettings, OperationsSettings
from nextpick.core.attribution_settings import AttributionSettings
from nextpick.core.backend_settings import BackendSettings
from nextpick.core.errors import did_you_mean
from nextpick.core.event_types import ALIASES, BUILT_IN_TYPES, EventType
from nextpick.core.fields import ITEM_MEANINGS, PERSON_MEANINGS, POST_TYPES, USER_MEANINGS, FieldType
from nextpick.core.input_settings import InputSettings
from nextpick.core.news_settings import FeedSettings
from nextpick.core.publishing_settings import ListSettings, LookupSettings
from nextpick.core.records import Subject
from nextpick.core.retention_settings import RetentionSettings
from nextpick.core.retrieval_settings import RetrievalSettings
from nextpick.core.section import Section
from nextpick.core.spark_settings import SparkSettings
from nextpick.core.times import DURATION
from nextpick.core.warehouse_settings import WarehouseSettings

Preset: TypeAlias = Literal["shop", "media", "news", "people"]


class FieldSettings(Section, frozen=True):
    """Types that are declared rather than inferred, and the item fields that a public key may read."""

    items: dict[str, FieldType] = {}
    users: dict[str, FieldType] = {}
    public: tuple[str, ...] = ("title", "category", "url", "source", "published")


class TrainingSettings(Section, frozen=True):
    """`serve` retrains once the log has grown by both `min_new_records` and `min_new_share`, or after `max_age`."""

    event_weights: Literal["validated", "entropy", "fixed"] = "validated"
    min_new_records: Annotated[int, Meta(ge=1)] = 200
    min_new_share: Annotated[float, Meta(ge=0)] = 0.05
    max_age: str = "1d"
    keep_models: Annotated[int, Meta(ge=2)] = 5
    moments: Annotated[int, Meta(ge=300)] = 20_000
    threads: Annotated[int, Meta(ge=1)] | None = None
    seed: Annotated[int, Meta(ge=0, lt=2**31)] = 0


class TextSettings(Section, frozen=True):
    """Word2Vec learns from the items of the `recent` past. Unset, it is used under the news preset.

    A pretrained `model` gives items a vector in its place.
    """

    word2vec: bool | None = None
    recent: Annotated[str, Meta(pattern=DURATION)] = "90d"
    model: Annotated[str, Meta(min_length=1)] | None = None


class Settings(Section, frozen=True):
    preset: Preset = "shop"
    # The best possible rating. Unset, it is the first of 1, 5, 10 and 100 that covers the ratings seen.
    top_rating: Annotated[float, Meta(gt=0)] | None = None
    events: dict[str, EventType] = {}
    fields: FieldSettings = FieldSettings()
    training: TrainingSettings = TrainingSettings()
    text: TextSettings = TextSettings()
    feeds: FeedSettings = FeedSettings()
    access: AccessSettings = AccessSettings()
    operations: OperationsSettings = OperationsSettings()
    attribution: AttributionSettings = AttributionSettings()
    retention: RetentionSettings = RetentionSettings()
    lists: ListSettings = ListSettings()
    lookup: LookupSettings = LookupSettings()
    backends: BackendSettings = BackendSettings()
    retrieval: RetrievalSettings = RetrievalSettings()
    inputs: InputSettings = InputSettings()
    spark: SparkSettings = SparkSettings()
    warehouse: WarehouseSettings = WarehouseSettings()

    def __post_init__(self) -> None:
        if len(self.event_types()) > limits.EVENT_TYPES:
            raise ValueError(f"there can be at most {limits.EVENT_TYPES} event types")
        for name in self.events:
            if name != name.strip().lower() or name in ALIASES:
                raise ValueError(f'write the event type "{name}" as "{ALIASES.get(name, name.strip().lower())}"')
        for name in self.retention.keep:
            if name not in self.event_types():
                hint = did_you_mean(ALIASES.get(name, name), self.event_types())
                raise ValueError(f'"{name[:60]}" cannot be kept, since it is not an event type.{hint}')
        if self.retention.events and self.warehouse.path is not None:
            # An erasure would take from the archive the expired events of others who share the user's slot.
            raise ValueError("events cannot expire in a project with a [warehouse], which rests on the whole log")

    @property
    def uses_word2vec(self) -> bool:
        return self.preset == "news" if self.text.word2vec is None else self.text.word2vec

    def event_types(self) -> dict[str, EventType]:
        return BUILT_IN_TYPES | self.events

    def declared_types(self, subject: Subject) -> dict[str, FieldType]:
        items, users = self.fields.items | ITEM_MEANINGS, self.fields.users | USER_MEANINGS
        if self.preset == "news":
            items = POST_TYPES | items
        if self.preset == "people":
            return PERSON_MEANINGS | items | users
        return items if subject == "item" else users
