"""nextpick on one set, through its real commands. Each step is taken when it is first needed, and only once."""

import json
import os
import shutil
import signal
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from benchmarks.load import Call, call
from benchmarks.processes import Server, run, serving

COUNT = 10
_USERS_DRAWN = 5000


class Installation:
    """`make_set` gives the set's folder. What an earlier run left in `place` is used again, but never its times."""

    def __init__(self, place: Path, make_set: Callable[[], Path]) -> None:
        self.root, self._trained, self._make_set = place / "project", place / "trained", make_set
        place.mkdir(parents=True, exist_ok=True)

    @cached_property
    def folder(self) -> Path:
        return self._make_set()

    @cached_property
    def import_seconds(self) -> float:
        """Of the events, into a project that has its items."""
        self._trained.unlink(missing_ok=True)
        shutil.rmtree(self.root, ignore_errors=True)
        # Its key goes with it.
        vars(self).pop("headers", None)
        self.command("init", "--preset", json.loads((self.folder / "set.json").read_text())["preset"])
        self.items_seconds = self.command("import", "items", self.folder / "items.parquet")[0]
        return self.command("import", "events", self.folder / "events.parquet")[0]

    @cached_property
    def training_seconds(self) -> float:
        _ = self.import_seconds
        seconds = self.command("train")[0]
        self._trained.touch()
        return seconds

    def command(self, *arguments: object, root: Path | None = None) -> tuple[float, str]:
        return run("-m", "nextpick.cli", "--dir", root or self.root, *arguments)

    @cached_property
    def headers(self) -> dict[str, str]:
        if not self._trained.exists():
            _ = self.training_seconds
        return {"Authorization": f"Bearer {self.command('keys', 'create', '--role', 'server')[1].strip()}"}

    def serving(self, workers: int = 1, root: Path | None = None) -> AbstractContextManager[Server]:
        _ = self.headers
        options = "--dir", root or self.root, "serve", "--no-train", "--workers", workers, "--port"
        return serving("-m", "nextpick.cli", *options, stop=signal.SIGKILL if root else signal.SIGTERM)

    @contextmanager
    def copied(self) -> Iterator[Path]:
        """For a measurement that writes. It has served no lists, whichever rows came before."""
        _, copy = self.headers, self.root.with_name("copy")
        shutil.rmtree(copy, ignore_errors=True)
        try:
            shutil.copytree(self.root, copy, ignore=shutil.ignore_patterns("attribution.db*"))
            # Otherwise the first synced write would wait for the whole copy to reach the disk.
            os.sync()
            yield copy
        finally:
            shutil.rmtree(copy, ignore_errors=True)

    @cached_property
    def end(self) -> int:
        """Requests and new events are dated at the set's end, so that its users are as active as they were."""
        return pl.scan_parquet(self.folder / "events.parquet").select(pl.col("time").max()).collect().item()

    @cached_property
    def users(self) -> list[str]:
        """Drawn by event, so that regulars, whose requests cost most, come as often as they would in life."""
        users = pl.read_parquet(self.folder / "events.parquet", columns=["user"])["user"]
        return users.sample(_USERS_DRAWN, with_replacement=True, seed=0).to_list()

    def requests(self, path: str = "/v1/recommend", is_right: Callable[[Any], bool] | None = None) -> list[Call]:
        bodies = ({"user": user, "count": COUNT, "now": self.end} for user in self.users)
        return [call(path, body, is_right or is_full_list, self.headers) for body in bodies]

    def event_lists(self, size: int, count: int) -> list[list[dict[str, Any]]]:
        """The set's last events once more, in their order."""
        events = pl.read_parquet(self.folder / "events.parquet").sort("time", maintain_order=True).tail(size * count)
        events = pl.concat([events] * -(-size * count // events.height)).with_columns(time=pl.lit(self.end))
        return [some.to_dicts() for some in events.head(size * count).iter_slices(size)]

    def sending(self, events: list[dict[str, Any]]) -> Call:
        return call("/v1/events", events, lambda reply: reply["accepted"] == len(events), self.headers)


def is_full_list(reply: Any) -> bool:
    return len({item["id"] for item in reply["items"]}) == COUNT and not reply.get("fallback")
