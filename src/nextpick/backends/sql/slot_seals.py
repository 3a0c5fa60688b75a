"""A checksum in the spare end of each slot of the state store, since SQLite does not notice a changed value."""

from xxhash import xxh3_64_digest


def sealed(key: str, version: int, value: bytes, size: int) -> bytes:
    """The slot's bytes. It has at least one to spare."""
    seal = xxh3_64_digest(b"%s %d %s" % (key.encode(), version, value))[: size - len(value)]
    return value.ljust(size - len(seal), b"\0") + seal


def is_intact(key: str, version: int, length: int, slot: bytes) -> bool:
    """A slot that ends in zeros was written without a seal."""
    return 0 <= length < len(slot) and (
        slot == sealed(key, version, slot[:length], len(slot)) or not slot[length:].strip(b"\0")
    )
