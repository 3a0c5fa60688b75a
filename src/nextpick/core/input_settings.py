"""The [inputs] table of nextpick.toml."""

import re
from typing import Annotated, Literal, TypeAlias

from msgspec import Meta

from nextpick.core.section import Section

Holds: TypeAlias = Literal["events", "items", "users"]
Options: TypeAlias = dict[str, str | int | bool]

_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,62}")


class Reading(Section, frozen=True, kw_only=True):
    """What the rows of an input mean. These are the options of `nextpick import`, and `only`."""

    holds: Holds = "events"
    map: dict[str, str] = {}
    only: tuple[str, ...] | None = None
    ignore: tuple[str, ...] = ()
    type: str | None = None
    merge: bool = False
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    decimal: Literal["point", "comma"] | None = None
    timezone: str = "UTC"


class KafkaInput(Reading, frozen=True, kw_only=True):
    """`options` go to librdkafka."""

    url: Annotated[str, Meta(pattern=r"^(kafka://|\$\{)")]
    dead_letters: Annotated[str, Meta(min_length=1)] | None = None
    options: Options = {}


class FileInput(Reading, frozen=True, kw_only=True):
    """`rotated` is a pattern for the file's earlier parts, where their names are not the usual ones."""

    path: Annotated[str, Meta(min_length=1)]
    rotated: Annotated[str, Meta(min_length=1)] | None = None
    columns: tuple[str, ...] = ()
    encoding: str = "utf-8"


class CapturedTable(Section, frozen=True, kw_only=True):
    holds: Literal["items", "users"]
    map: dict[str, str] = {}
    only: tuple[str, ...] | None = None


class MysqlInput(Section, frozen=True, kw_only=True):
    """`timezone` is that of DATETIME columns. `options` go to PyMySQL."""

    url: Annotated[str, Meta(pattern=r"^((mysql|mariadb)(\+pymysql)?://|\$\{)")]
    tables: Annotated[dict[str, CapturedTable], Meta(min_length=1)]
    timezone: str = "UTC"
    options: Options = {}


Input: TypeAlias = KafkaInput | FileInput | MysqlInput


class InputSettings(Section, frozen=True):
    kafka: dict[str, KafkaInput] = {}
    file: dict[str, FileInput] = {}
    mysql: dict[str, MysqlInput] = {}

    def __post_init__(self) -> None:
        names = [*self.kafka, *self.file, *self.mysql]
        for name in names:
            if not _NAME.fullmatch(name):
                raise ValueError(f'an input\'s name takes lower-case letters, digits, - and _, unlike "{name[:80]}"')
            if names.count(name) > 1:
                raise ValueError(f'two inputs are called "{name}". Rename one')

    def by_name(self) -> dict[str, Input]:
        # Catalogs come first, so that a single run describes items before events name them.
        return {**self.mysql, **self.kafka, **self.file}
