"""API keys. A key is shown once, and only its hash is stored."""

import secrets
from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple, TypeAlias

from msgspec import Meta, Struct
from sqlalchemy import JSON, Column, Double, Integer, MetaData, Table, Text, insert, select, update

from nextpick.control.database import Cached, ControlDatabase, Step, migrate
from nextpick.control.origins import is_listed, normal_origin
from nextpick.control.roles import Role
from nextpick.control.signing import hashed
from nextpick.core.errors import Conflict, InvalidInput, NotFound

PUBLIC_RATE = 1000
HIGHEST_RATE = 1_000_000

Rate: TypeAlias = Annotated[int, Meta(ge=0, le=HIGHEST_RATE, description="Requests a second, or 0 for no limit")]

_keys = Table(
    "keys",
    MetaData(),
    Column("id", Text, primary_key=True),
    Column("project", Text, nullable=False),
    Column("role", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("created", Double, nullable=False),
    Column("revoked", Double),
    Column("origins", JSON, nullable=False),
    Column("rate", Integer, nullable=False),
    Column("hash", Text, nullable=False, unique=True),
)
STEPS: list[Step] = [_keys.create]


class Key(Struct, frozen=True):
    """`id` is no secret. It is the middle part of the key, so a key found somewhere can be matched to its entry."""

    id: str
    project: str
    role: Role
    name: str
    created: float
    revoked: float | None
    origins: tuple[str, ...]
    rate: Rate


class _Loaded(NamedTuple):
    by_hash: dict[str, Key]
    hashes: dict[str, str]
    origins: frozenset[str]
    # By secret, those that were hashed once already.
    seen: dict[str, Key]


class Keys:
    def __init__(self, database: ControlDatabase) -> None:
        migrate(database, "keys", STEPS)
        self.database = database
        self._loaded = Cached(database, self._load)

    def create(
        self, project: str, role: Role, name: str, now: float, origins: Sequence[str] = (), rate: int | None = None
    ) -> str:
        id = secrets.token_hex(6)
        secret = f"np_{id}_{secrets.token_hex(24)}"
        row = {"id": id, "project": project, "role": role, "name": name, "created": now, "hash": hashed(secret)}
        rate = rate if rate is not None else PUBLIC_RATE if role == "public" else 0
        with self.database.transaction(writing=True) as connection:
            connection.execute(insert(_keys).values(**row, origins=_checked_origins(role, origins), rate=rate))
        return secret

    def check(self, secret: str) -> Key | None:
        """None if the key is unknown or revoked."""
        loaded = self._loaded.get()
        if (key := loaded.seen.get(secret)) is None and (key := loaded.by_hash.get(hashed(secret))):
            loaded.seen[secret] = key
        return key if key and key.revoked is None else None

    def signing_key(self, project: str, id: str) -> str | None:
        """What the user tokens that a key issues are signed with. None once it is revoked, which ends them too."""
        loaded = self._loaded.get()
        key = loaded.by_hash.get(loaded.hashes.get(id, ""))
        # Anyone can work out the hash of a public key.
        signs = key and key.revoked is None and key.project == project and key.role != "public"
        return loaded.hashes[id] if signs else None

    def any_lists(self, origin: str) -> bool:
        return is_listed(origin, self._loaded.get().origins)

    def find(self, project: str, id_or_secret: str) -> Key:
        loaded = self._loaded.get()
        key = loaded.by_hash.get(loaded.hashes.get(id_or_secret) or hashed(id_or_secret))
        if key is None or key.project != project:
            raise NotFound("This project has no such key. `nextpick keys list` shows the id of each.")
        return key

    def change(self, project: str, id_or_secret: str, origins: Sequence[str] | None, rate: int | None) -> Key:
        """None leaves a value as it is."""
        key = self.find(project, id_or_secret)
        if key.revoked is not None:
            raise Conflict(f"The key {key.id} is revoked, which cannot be undone. Create another.")
        listed = key.origins if origins is None else _checked_origins(key.role, origins)
        return self._update(key, origins=listed, rate=key.rate if rate is None else rate)

    def revoke(self, project: str, id_or_secret: str, now: float) -> Key:
        key = self.find(project, id_or_secret)
        return self._update(key, revoked=now)

    def list(self, project: str) -> list[Key]:
        return [key for key in self._loaded.get().by_hash.values() if key.project == project]

    def _update(self, key: Key, **values: Any) -> Key:
        with self.database.transaction(writing=True) as connection:
            connection.execute(update(_keys).where(_keys.c.id == key.id, _keys.c.revoked.is_(None)).values(values))
        return self.find(key.project, key.id)

    def _load(self) -> _Loaded:
        with self.database.transaction(writing=False) as connection:
            rows = connection.execute(select(_keys).order_by(_keys.c.created)).all()
        by_hash = {
            row.hash: Key(row.id, row.project, row.role, row.name, row.created, row.revoked, (*row.origins,), row.rate)
            for row in rows
        }
        origins = frozenset(origin for row in rows if row.revoked is None for origin in row.origins)
        return _Loaded(by_hash, {row.id: row.hash for row in rows}, origins, {})


def _checked_origins(role: Role, origins: Sequence[str]) -> tuple[str, ...]:
    if origins and role != "public":
        raise InvalidInput(f"Only a public key takes origins. Every visitor could read a {role} key that is in a page.")
    return tuple(dict.fromkeys(map(normal_origin, origins)))
