"""Makes the control tables mean what they do in SQLite: integers have 64 bits, and text sorts by code point."""

from typing import Any

from sqlalchemy.dialects import registry
from sqlalchemy.dialects.postgresql.base import PGTypeCompiler
from sqlalchemy.dialects.postgresql.psycopg import PGDialect_psycopg

URL = "postgresql+nextpick://"


class _Types(PGTypeCompiler):
    def visit_integer(self, type_: Any, **options: Any) -> str:
        return "BIGINT"

    def visit_text(self, type_: Any, **options: Any) -> str:
        return 'TEXT COLLATE "C"'


class Dialect(PGDialect_psycopg):
    type_compiler_cls = _Types
    supports_statement_cache = True


registry.register("postgresql.nextpick", __name__, "Dialect")
