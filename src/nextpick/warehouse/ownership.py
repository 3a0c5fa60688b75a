"""Which feature writes which field. A column that is named `price` must not wipe out the catalog's prices."""

from collections.abc import Collection

from sqlalchemy import Column, MetaData, Table, Text, delete, insert, select

from nextpick.control.database import Step, migrate
from nextpick.control.project import Project
from nextpick.core.errors import Conflict
from nextpick.core.records import Subject
from nextpick.warehouse.features import feature_names

_owners = Table(
    "feature_fields",
    MetaData(),
    Column("project", Text, primary_key=True),
    Column("subject", Text, primary_key=True),
    Column("field", Text, primary_key=True),
    Column("feature", Text, nullable=False),
)
STEPS: list[Step] = [_owners.create]


def claim(project: Project, feature: str, subject: Subject, fields: Collection[str], in_use: Collection[str]) -> None:
    """`in_use` are the fields in which somebody has a value. Those of a feature that is no longer listed are free."""
    migrate(project.control, "feature fields", STEPS)
    scope = {"project": project.name, "subject": subject}
    with project.control.transaction(writing=False) as connection:
        owners = {row.field: row.feature for row in connection.execute(select(_owners).filter_by(**scope))}
    if not (new := [field for field in fields if owners.get(field) != feature]):
        return
    for field in new:
        if owners.get(field) in feature_names(project.settings):
            raise Conflict(f'The field "{field}" is written by {owners[field]}. Name that column otherwise.')
        if field not in owners and field in in_use:
            raise Conflict(
                f'Some {subject}s have a "{field}" that did not come from here. Name that column otherwise, or hand '
                f"the field over for good with `nextpick warehouse features {feature} --overwrite`."
            )
    with project.control.transaction(writing=True) as connection:
        connection.execute(delete(_owners).filter_by(**scope).where(_owners.c.field.in_(new)))
        connection.execute(insert(_owners), [{**scope, "field": field, "feature": feature} for field in new])
