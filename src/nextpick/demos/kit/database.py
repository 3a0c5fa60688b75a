"""A site's own database: SQLite, or whatever else SQLAlchemy can reach."""

from collections.abc import Callable, Mapping
from typing import Any

from sqlalchemy import (
    Column,
    Connection,
    Engine,
    Integer,
    MetaData,
    String,
    Table,
    create_engine,
    delete,
    event,
    insert,
    make_url,
    select,
    update,
)
from sqlalchemy.exc import IntegrityError, SQLAlchemyError

from nextpick.demos.kit.errors import DemoError

FORMAT = 1


def table(name: str, metadata: MetaData, *columns: Any) -> Table:
    """On MySQL and MariaDB too, its text holds any script and is compared exactly."""
    options = {"charset": "utf8mb4", "collate": "utf8mb4_bin"}
    both: dict[str, Any] = {f"{kind}_{key}": value for kind in ("mysql", "mariadb") for key, value in options.items()}
    return Table(name, metadata, *columns, **both)


kit_tables = MetaData()
_about = table("site", kit_tables, Column("name", String(40), primary_key=True), Column("format", Integer))


def open_database(url: str, site: str, tables: MetaData) -> Engine:
    """Creates the tables that are missing."""
    try:
        engine = _engine(url)
        _create_tables(engine, site, tables)
    except ImportError as error:
        cure = "Install it, or name another, as in mysql+pymysql://"
        raise DemoError(f"The driver for that database is missing ({error}). {cure}") from None
    except (SQLAlchemyError, ValueError) as error:
        cause = getattr(error, "orig", error)
        raise DemoError(f"The site's database cannot be opened: {cause}. Check its URL, and that it runs.") from None
    return engine


def _engine(url: str) -> Engine:
    if make_url(url).get_backend_name() == "sqlite":
        engine = create_engine(url, connect_args={"timeout": 30}, hide_parameters=True)
        event.listen(engine, "connect", _set_up_sqlite)
        return engine
    # MySQL's default level locks the gaps between rows, so that two people's first inserts can deadlock.
    return create_engine(url, isolation_level="READ COMMITTED", pool_pre_ping=True, hide_parameters=True)


def _create_tables(engine: Engine, site: str, tables: MetaData) -> None:
    with engine.begin() as db:
        _about.create(db, checkfirst=True)
        if not (found := db.execute(select(_about)).first()):
            db.execute(insert(_about).values(name=site, format=FORMAT))
        elif tuple(found) != (site, FORMAT):
            raise DemoError(f"That database belongs to the {found.name} site, format {found.format}. Use an empty one.")
        kit_tables.create_all(db)
        tables.create_all(db)


def _set_up_sqlite(connection: Any, record: object) -> None:
    connection.executescript("PRAGMA journal_mode = WAL; PRAGMA foreign_keys = ON")


def upsert(db: Connection, into: Table, key: Mapping[str, object], **values: object) -> None:
    """SQL dialects each spell this differently."""
    change = update(into).filter_by(**key).values(**values)
    if not db.execute(change).rowcount:
        try:
            with db.begin_nested():
                db.execute(insert(into).values(**key, **values))
        except IntegrityError:
            # Another request has just added the row.
            db.execute(change)


def moving_rows(*tables: Table) -> Callable[[Connection, str, str], None]:
    """A blueprint's `adopt`, for tables with `user` in their key. Where both have a value, the guest's is newer."""

    def adopt(db: Connection, guest: str, user: str) -> None:
        for owned in tables:
            for row in db.execute(select(owned).filter_by(user=guest)).mappings().all():
                key = {column.name: row[column] for column in owned.primary_key}
                values = {name: value for name, value in row.items() if value is not None} | {"user": user}
                db.execute(delete(owned).filter_by(**key))
                if not db.execute(update(owned).filter_by(**key | {"user": user}).values(values)).rowcount:
                    db.execute(insert(owned).values(values))

    return adopt
