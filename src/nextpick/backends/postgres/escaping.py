"""PostgreSQL's text cannot hold NUL. It and U+0001 are stored as pairs that keep the order of code points."""

from typing import Any

from psycopg.abc import AdaptContext, Buffer
from psycopg.adapt import Dumper, Loader


def escaped(value: Any) -> Any:
    """What is not text is left as it is."""
    return value.replace("\1", "\1\2").replace("\0", "\1\1") if isinstance(value, str) else value


def unescaped(value: Any) -> Any:
    return value.replace("\1\1", "\0").replace("\1\2", "\1") if isinstance(value, str) else value


def escape_all_text(context: AdaptContext) -> None:
    """For a connection or a cursor whose statements know nothing of this."""
    context.adapters.register_dumper(str, _TextDumper)
    for name in ("text", "varchar"):
        context.adapters.register_loader(name, _TextLoader)


class _TextDumper(Dumper):
    def dump(self, obj: str) -> bytes:
        text: str = escaped(obj)
        return text.encode()


class _TextLoader(Loader):
    def load(self, data: Buffer) -> Any:
        return unescaped(str(data, "utf-8"))
