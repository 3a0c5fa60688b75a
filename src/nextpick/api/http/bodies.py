"""Reads request bodies. A body is JSON whatever its Content-Type says, so that plain `curl -d` works."""

import codecs
import re
from typing import Any, TypeVar

import msgspec
from litestar.exceptions import ClientException

from nextpick.api.http.access import HttpRequest
from nextpick.api.http.exchange import exchange_of
from nextpick.api.http.overload import Overloaded
from nextpick.core import limits
from nextpick.core.errors import InvalidInput, TooLarge
from nextpick.core.json_size import check_containers

Value = TypeVar("Value")

SMALL_BODY = 16 * 1024
# Of the bodies larger than that, a worker holds this much for servers at once, and as much for anyone else.
MOST_HELD_BYTES = 4 * limits.BODY_BYTES

_PLACE = re.compile(r"(?P<cause>.*) - at `\$(?:\[(?P<index>[0-9]+)\])?\.?(?P<field>.*)`", re.DOTALL)


async def read_body(request: HttpRequest, limit: int = limits.BODY_BYTES) -> bytes:
    exchange, chunks, size = exchange_of(request), [], 0
    length = exchange.headers.get(b"content-length", b"")
    announced = int(length) if length.isdigit() and b"transfer-encoding" not in exchange.headers else -1
    while max(size, announced) <= limit:
        message: Any = await request.receive()
        if message["type"] != "http.request":
            raise ClientException("The connection closed before the whole body arrived.")
        chunks.append(chunk := message.get("body", b""))
        if (size := size + len(chunk)) > SMALL_BODY and exchange.hold(size) > MOST_HELD_BYTES:
            raise Overloaded
        if not message.get("more_body"):
            break
    if max(size, announced) > limit:
        stated = f"{limit // 2**20} MiB" if limit >= 2**20 else f"{limit // 2**10} KiB"
        raise TooLarge(f"The body is over this route's limit of {stated}. Send less in each request.")
    return b"".join(chunks)


def decode(body: bytes, decoder: msgspec.json.Decoder[Value], noun: str) -> Value:
    """`noun` is what errors call the value, or each member of a list."""
    check_containers(body, "The body")
    try:
        # Windows tools put a byte order mark on the file that `curl -d @FILE` then sends.
        return decoder.decode(body.removeprefix(codecs.BOM_UTF8))
    except msgspec.ValidationError as error:
        raise InvalidInput(_placed(str(error), noun)) from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise ClientException(f"The body must be JSON in UTF-8. {error}.") from None
    except RecursionError:
        raise ClientException("The body is nested too deeply. Records are flat objects.") from None


def decode_records(
    body: bytes, decoder: msgspec.json.Decoder[Any], noun: str, most: int = limits.RECORDS_PER_REQUEST
) -> list[Any]:
    """For routes that take one record or a list."""
    decoded = decode(body, decoder, noun)
    records = decoded if isinstance(decoded, list) else [decoded]
    if len(records) > most:
        raise TooLarge(f"The list has {len(records):,} records, and the limit is {most:,}. Send it in parts.")
    return records


def _placed(message: str, noun: str) -> str:
    if not (place := _PLACE.fullmatch(message)):
        return f"{noun}: {message}."
    index = f" at index {place['index']}" if place["index"] else ""
    field = f', "{place["field"]}"' if place["field"] else ""
    return f"{noun}{index}{field}: {place['cause']}."
