"""Bounds what decoding JSON may build. An empty object takes 3 bytes to send and some 70 to hold."""

from nextpick.core import limits
from nextpick.core.errors import TooLarge

_ALL_BUT_MARKS = bytes(byte for byte in range(256) if byte not in b'"[{')


def check_containers(content: bytes | bytearray, what: str, most: int = limits.JSON_CONTAINERS) -> None:
    """Counts objects and lists without building them."""
    if len(content) <= most or content.count(b"{") + content.count(b"[") <= most:
        return
    import numpy as np

    # Brackets within strings do not count. With the escapes gone, every quote opens or closes one.
    unescaped = content.replace(b"\\\\", b"").replace(b'\\"', b"")
    is_quote = np.frombuffer(unescaped.translate(None, _ALL_BUT_MARKS), np.uint8) == ord('"')
    is_text = np.logical_xor.accumulate(is_quote)
    is_text |= is_quote
    if len(is_text) - np.count_nonzero(is_text) > most:
        raise TooLarge(f"{what} has over {most:,} objects and lists, which is the limit. Split it.")
