"""Ids in a path, taken from it as it was sent. The router's copy has lost its outer and doubled slashes."""

from urllib.parse import unquote_to_bytes

from nextpick.api.http.access import HttpRequest
from nextpick.core.errors import InvalidInput
from nextpick.core.intake import checked_id


def id_in(request: HttpRequest, path: str) -> str:
    """All that follows `path`, as in /v1/items/{id}."""
    return checked_id(_decoded(_sent(request).partition(f"{path}/".encode())[2]))


def id_segment(request: HttpRequest) -> str:
    """The third segment, as in /v1/readers/{id}/history. A "/" in it is "%2F"."""
    return _decoded([segment for segment in _sent(request).split(b"/") if segment][2])


def _sent(request: HttpRequest) -> bytes:
    return request.scope["raw_path"].partition(b"?")[0]


def _decoded(id: bytes) -> str:
    try:
        return unquote_to_bytes(id).decode()
    except UnicodeDecodeError:
        raise InvalidInput("The id in the path must be percent-encoded UTF-8.") from None
