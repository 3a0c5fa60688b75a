"""Turns a query's result into edits of users or items."""

import math
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any, NamedTuple

import polars as pl
import polars.selectors as columns_of
from msgspec import to_builtins

from nextpick.control.project import Project
from nextpick.core.errors import InvalidInput
from nextpick.core.fields import FieldType, as_list, infer_type
from nextpick.core.intake import check_field_names, edit_record
from nextpick.core.records import Declaration, Edit, Fields, Subject
from nextpick.engine.list_values import check_list_values
from nextpick.storage.locks import holding
from nextpick.warehouse.ownership import claim

_SUBJECTS: dict[str, Subject] = {"user_id": "user", "item_id": "item"}
# An erasure waits for at most one such write.
_EDITS_AT_ONCE = 1000


class Written(NamedTuple):
    """`skipped` counts the rows whose user or item is unknown, deleted or erased."""

    subject: Subject
    fields: list[str]
    rows: int
    changed: int
    skipped: int


def write_back(project: Project, feature: str, result: pl.DataFrame, now: float, *, overwrite: bool = False) -> Written:
    """The feature owns its fields, so one who is not in the result loses them. One bad value refuses it all."""
    subject, people = _subject_of(result), project.settings.preset == "people"
    # A person's edits are filed under them as a user. Only the catalog says whether they were ever described, and an
    # edit would put one who was not on offer.
    subject, kept_as = ("user", "item") if people else (subject, subject)
    follower, names = project.follower, result.columns[1:]
    known = follower.field_types(subject)
    new = {name: _type_of(result[name]) for name in names if name not in known}
    check_field_names(list(new), len(known))
    types = known | new
    wanted = _checked_rows(subject, result, types, now)

    held = {}
    for id, fields in follower.documents(kept_as):
        if own := {name: fields[name] for name in names if name in fields}:
            held[id] = own
    differences = list(_differences(subject, wanted, held, names, now))
    check_list_values(follower, differences, types)
    claim(project, feature, subject, names, () if overwrite else {name for own in held.values() for name in own})
    if new:
        project.log.append([Declaration(subject, new)])

    edits, changed, skipped = iter(differences), 0, 0
    while some := list(islice(edits, _EDITS_AT_ONCE)):
        follower.catch_up()
        # Erasure takes this lock too. An edit that came just after it would bring the user back.
        with holding(project.control.lock(f"erasure-{project.name}")):
            living = [edit for edit in some if follower.document(kept_as, edit.id) is not None]
            project.log.append(living)
        changed, skipped = changed + len(living), skipped + len(some) - len(living)
    return Written(subject, names, len(result), changed, skipped)


def _subject_of(result: pl.DataFrame) -> Subject:
    first, *names = result.columns or [""]
    if first not in _SUBJECTS or not names:
        raise InvalidInput(
            "Its first column must be user_id or item_id, and the others its fields. "
            f"It has: {', '.join(result.columns)}."
        )
    for name in names:
        if name == "id" or "(" in name:
            raise InvalidInput(f'"{name}" cannot be the name of a field. Name that column with AS.')
    if len(repeated := result[first].drop_nulls().filter(result[first].drop_nulls().is_duplicated())):
        raise InvalidInput(f'It gives several rows for "{repeated[0]}". Add GROUP BY {first}.')
    return _SUBJECTS[first]


def _type_of(column: pl.Series) -> FieldType:
    """From the column where it can be, so that a score can name the field before anybody has a value."""
    kind = column.dtype
    if kind.is_numeric():
        return "number"
    if kind == pl.Null:
        raise InvalidInput(f'The column "{column.name}" has no type. Give it one with CAST.')
    by_kind: dict[Any, FieldType] = {pl.Boolean: "boolean", pl.Date: "date", pl.Datetime: "date", pl.List: "list"}
    return by_kind.get(kind.base_type()) or infer_type(to_builtins(column.to_list())) or "text"


def _checked_rows(
    subject: Subject, result: pl.DataFrame, types: Mapping[str, FieldType], now: float
) -> dict[str, Fields]:
    for name, kind in result.schema.items():
        if kind.base_type() in (pl.Duration, pl.Time, pl.Binary):
            raise InvalidInput(f'The column "{name}" is of a type that no field has. CAST it to a number or to text.')
    plain = result.rename({result.columns[0]: "id"}).drop_nulls("id").cast({columns_of.decimal(): pl.Float64})
    wanted = {}
    for row in plain.fill_nan(None).iter_rows(named=True):
        try:
            edit = edit_record(subject, to_builtins(row), types, now)
        except InvalidInput as error:
            raise InvalidInput(f"Nothing was written, since {error}") from None
        # The engines gather a list's members in no fixed order, which would look like a change every time.
        wanted[edit.id] = {
            name: sorted(as_list(value)) if types[name] == "list" else value for name, value in edit.fields.items()
        }
    return wanted


def _differences(
    subject: Subject, wanted: Mapping[str, Fields], held: Mapping[str, Fields], names: list[str], now: float
) -> Iterator[Edit]:
    for id in {**wanted, **held}:
        before, after = held.get(id, {}), wanted.get(id, {})
        if changes := {name: after.get(name) for name in names if not _same(before.get(name), after.get(name))}:
            yield Edit(subject, id, changes, now, partial=True)


def _same(before: Any, after: Any) -> bool:
    if isinstance(before, float) and isinstance(after, float):
        # A sum's last digits depend on the order in which it was added up.
        return math.isclose(before, after, rel_tol=1e-12)
    return bool(before == after)
