"""What `nextpick doctor` reports."""

from typing import Literal

from msgspec import Struct


class Check(Struct, frozen=True):
    """One thing that was looked at. Any verdict but "ok" comes with a `cure`."""

    subject: str
    verdict: Literal["ok", "warning", "failed"]
    found: str
    cure: str = ""
