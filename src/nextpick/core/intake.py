"""Checks what users send, and turns it into records. Every way in comes through here."""

import secrets
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, TypeAlias

from msgspec import Meta, Struct

from nextpick.core import limits
from nextpick.core.errors import InvalidInput, TooLarge, did_you_mean
from nextpick.core.event_types import ALIASES
from nextpick.core.fields import FieldType, fit, infer_type
from nextpick.core.records import Declaration, Edit, Event, Record, Subject
from nextpick.core.settings import Settings
from nextpick.core.times import parse_time

Id: TypeAlias = Annotated[str, Meta(min_length=1, max_length=limits.ID_LENGTH)] | int
Amount: TypeAlias = Annotated[float, Meta(ge=-limits.EVENT_VALUE, le=limits.EVENT_VALUE)]


class IncomingEvent(Struct, frozen=True, forbid_unknown_fields=True):
    """Something that a user did with an item."""

    type: str
    user: Id
    item: Id
    time: Annotated[str | float | None, Meta(description="ISO 8601, or Unix seconds or milliseconds")] = None
    value: Annotated[Amount | None, Meta(description="A rating, a quantity or seconds read")] = None
    price: Amount | None = None
    basket: Id | None = None
    id: Annotated[Id | None, Meta(description="Sending the same id again changes nothing")] = None
    recommendation: Annotated[Id | None, Meta(description="The id of the answer that led here")] = None
    text: Annotated[str, Meta(max_length=limits.EVENT_TEXT_LENGTH)] | None = None


def type_names(settings: Settings) -> dict[str, str]:
    """Every accepted spelling of an event type, in lower case, with the type that it means."""
    return ALIASES | {name: name for name in settings.event_types()}


def event_type(name: str, names: Mapping[str, str]) -> str:
    if known := names.get(name) or names.get(name.strip().lower()):
        return known
    raise InvalidInput(
        f'"{name[:60]}" is not an event type.{did_you_mean(name[:60], names)} The types are '
        f"{', '.join(dict.fromkeys(names.values()))}. Declare others under [events] in nextpick.toml."
    )


def event_records(incoming: Sequence[IncomingEvent], settings: Settings, now: float) -> list[Event]:
    """One bad event refuses the list."""
    names = type_names(settings)
    # Ids that rise with time keep writes to the log's index on its last page.
    id_prefix = f"{int(now):08x}-{secrets.token_hex(8)}"
    events = []
    for index, event in enumerate(incoming):
        try:
            events.append(_event(event, names, f"{id_prefix}{index:x}", now))
        except InvalidInput as error:
            raise InvalidInput(f"Event at index {index}: {error}") from None
    return events


def edit_records(
    subject: Subject,
    documents: Sequence[Mapping[str, Any]],
    known: Mapping[str, FieldType],
    now: float,
    *,
    partial: bool = False,
) -> list[Record]:
    """An edit for each document, after a declaration of the fields that are not yet `known`."""
    new = new_field_types(documents, known)
    types = {**known, **new}
    records: list[Record] = [Declaration(subject, new)] if new else []
    for index, document in enumerate(documents):
        try:
            records.append(edit_record(subject, document, types, now, partial=partial))
        except InvalidInput as error:
            raise type(error)(f"{subject.capitalize()} at index {index}: {error}") from None
    return records


def new_field_types(documents: Sequence[Mapping[str, Any]], known: Mapping[str, FieldType]) -> dict[str, FieldType]:
    values: dict[str, list[Any]] = {}
    for document in documents:
        for name, value in document.items():
            if name not in known and name != "id" and value is not None:
                values.setdefault(name, []).append(value)
    check_field_names(list(values), len(known))
    return {name: kind for name, seen in values.items() if (kind := infer_type(seen))}


def check_field_names(new: Sequence[str], known_count: int) -> None:
    if known_count + len(new) > limits.FIELDS:
        raise TooLarge(
            f"That would make {known_count + len(new):,} different fields, and the limit is {limits.FIELDS}. "
            "Put tags in one list field, not in a field each."
        )
    for name in new:
        if not 0 < len(name) <= limits.FIELD_NAME_LENGTH:
            raise InvalidInput(f"A field's name takes 1 to {limits.FIELD_NAME_LENGTH} characters: {name[:60]!r}.")


def edit_record(
    subject: Subject, document: Mapping[str, Any], types: Mapping[str, FieldType], now: float, *, partial: bool = False
) -> Edit:
    identity = checked_id(document.get("id"))
    fields: dict[str, Any] = {}
    for name, value in document.items():
        if name == "id" or (value is None and not partial):
            continue
        try:
            fields[name] = None if value is None else fit(value, types[name])
        except InvalidInput as error:
            raise type(error)(f'the field "{name}" of "{identity}" cannot be stored: {error}.') from None
    return Edit(subject, identity, fields, now, partial)


def checked_id(value: object) -> str:
    if isinstance(value, str | int) and not isinstance(value, bool) and 0 < len(str(value)) <= limits.ID_LENGTH:
        return str(value)
    raise InvalidInput(f'"id" must be text of 1 to {limits.ID_LENGTH} characters, or an integer.')


def id_text(value: str | int) -> str:
    """For an `Id` that has been decoded. Its type bounds text, but cannot bound an integer's digits."""
    if isinstance(value, str):
        return value
    if len(digits := str(value)) > limits.ID_LENGTH:
        raise InvalidInput(f"an id has {len(digits):,} digits, and the limit is {limits.ID_LENGTH}.")
    return digits


def _event(event: IncomingEvent, names: Mapping[str, str], default_id: str, now: float) -> Event:
    kind = event_type(event.type, names)
    if kind == "rate" and event.value is None:
        raise InvalidInput('a "rate" event needs the rating as its "value".')
    return Event(
        default_id if event.id is None else id_text(event.id),
        kind,
        id_text(event.user),
        id_text(event.item),
        now if event.time is None else parse_time(event.time),
        now,
        event.value,
        event.price,
        None if event.basket is None else id_text(event.basket),
        None if event.recommendation is None else id_text(event.recommendation),
        event.text,
    )
