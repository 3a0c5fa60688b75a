"""Models' files in the control database, so that a fleet needs no shared disk."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import BigInteger, Boolean, Column, LargeBinary, MetaData, Table, Text, delete, insert, select, update

from nextpick.control.database import Cached, ControlDatabase, Step, migrate
from nextpick.core.errors import NotFound
from nextpick.storage.manifests import Damaged, drafted, manifest_checksum

_PIECE_BYTES = 8 * 2**20

_tables = MetaData()
_models = Table(
    "models",
    _tables,
    Column("project", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("checksum", Text, nullable=False),
    Column("pieces", BigInteger, nullable=False),
    Column("live", Boolean, nullable=False),
)
_pieces = Table(
    "model_pieces",
    _tables,
    Column("project", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("number", BigInteger, primary_key=True, autoincrement=False),
    Column("file", Text, nullable=False),
    Column("content", LargeBinary, nullable=False),
)
STEPS: list[Step] = [_tables.create_all]


class Contents(NamedTuple):
    """`checksums` are those of the models' manifests, by name."""

    checksums: dict[str, str]
    live: str | None


class ModelShelf:
    def __init__(self, database: ControlDatabase, project: str) -> None:
        migrate(database, "models", STEPS)
        self._database, self._project = database, project
        self._own, self._own_pieces = _models.c.project == project, _pieces.c.project == project
        self.contents = Cached(database, self._contents).get

    def add(self, folder: Path, *, live: bool) -> None:
        """It is listed once all of it is there. Each piece has its own commit, so that other writers get their turn."""
        key, count = {"project": self._project, "name": folder.name}, 0
        self.remove(folder.name)
        for count, (file, content) in enumerate(_pieces_of(folder), start=1):
            with self._database.transaction(writing=True) as connection:
                connection.execute(insert(_pieces).values(**key, number=count, file=file, content=content))
        with self._database.transaction(writing=True) as connection:
            if live:
                connection.execute(update(_models).where(self._own).values(live=False))
            connection.execute(
                insert(_models).values(**key, checksum=manifest_checksum(folder), pieces=count, live=live)
            )

    def copy(self, name: str, folder: Path) -> None:
        with drafted(folder) as draft:
            with self._database.transaction(writing=False) as connection:
                count = connection.scalar(select(_models.c.pieces).where(self._own, _models.c.name == name))
            for number in range(1, (count or 1) + 1):
                piece = select(_pieces.c.file, _pieces.c.content).filter_by(name=name, number=number)
                with self._database.transaction(writing=False) as connection:
                    found = connection.execute(piece.where(self._own_pieces)).first()
                if found is None:
                    raise Damaged(f"Model {name} was removed from the database while it was being fetched.")
                with (draft / Path(found.file).name).open("ab") as file:
                    file.write(found.content)
                    file.flush()
                    os.fsync(file.fileno())

    def make_live(self, name: str) -> None:
        with self._database.transaction(writing=True) as connection:
            if not connection.scalar(select(_models.c.name).where(self._own, _models.c.name == name)):
                raise NotFound(f"Model {name} is no longer kept. `nextpick models list` shows those that are.")
            connection.execute(update(_models).where(self._own).values(live=_models.c.name == name))

    def remove(self, name: str) -> None:
        with self._database.transaction(writing=True) as connection:
            connection.execute(delete(_models).where(self._own, _models.c.name == name))
            connection.execute(delete(_pieces).where(self._own_pieces, _pieces.c.name == name))

    def prune(self, keep: int) -> None:
        contents = self.contents()
        for name in sorted(contents.checksums, key=int, reverse=True)[keep:]:
            if name != contents.live:
                self.remove(name)

    def _contents(self) -> Contents:
        with self._database.transaction(writing=False) as connection:
            rows = connection.execute(select(_models).where(self._own)).all()
        return Contents({row.name: row.checksum for row in rows}, next((row.name for row in rows if row.live), None))


def _pieces_of(folder: Path) -> Iterator[tuple[str, bytes]]:
    for path in sorted(folder.iterdir()):
        with path.open("rb") as file:
            for content in iter(partial(file.read, _PIECE_BYTES), b""):
                yield path.name, content
