"""Has Redis write its files afresh, which is what removes deleted data from its disk."""

import logging
import time
from typing import Any

from nextpick.backends.redis.client import Refused, reason, setting
from nextpick.core.backend_settings import shown
from nextpick.core.errors import Unavailable

LONGEST_WAIT = 600
_BUSY = ("aof_rewrite_in_progress", "aof_rewrite_scheduled", "rdb_bgsave_in_progress")

logger = logging.getLogger(__name__)


def rewrite_files(client: Any, url: str) -> None:
    try:
        persistence = client.info("persistence")
        if persistence.get("aof_enabled"):
            _rewrite(client, url, "BGREWRITEAOF", "aof_last_bgrewrite_status")
        if persistence.get("rdb_saves") or setting(client, "save"):
            _rewrite(client, url, "BGSAVE", "rdb_last_bgsave_status")
    except Refused as error:
        if not any(sign in str(error) for sign in ("unknown command", "no permissions", "not allowed")):
            raise
        logger.warning(
            "Redis at %s did not let its files be rewritten (%s). Erased data stays in them until it does so itself.",
            shown(url),
            reason(error),
        )


def _rewrite(client: Any, url: str, command: str, outcome: str) -> None:
    deadline = time.monotonic() + LONGEST_WAIT
    while True:
        # One that is under way may have begun before the deletion, so it does not count.
        _when_idle(client, url, deadline)
        try:
            client.execute_command(command)
            break
        except Refused as error:
            if not any(sign in str(error) for sign in ("in progress", "is active")):
                raise
    if _when_idle(client, url, deadline).get(outcome, "ok") != "ok":
        raise Unavailable(f"Redis at {shown(url)} failed at {command}. Check its log and its free disk space.")


def _when_idle(client: Any, url: str, deadline: float) -> dict[str, Any]:
    while time.monotonic() < deadline:
        persistence: dict[str, Any] = client.info("persistence")
        if not any(persistence.get(name) for name in _BUSY):
            return persistence
        time.sleep(0.05)
    raise Unavailable(f"Redis at {shown(url)} has been writing its files for over {LONGEST_WAIT} s. Check its log.")
