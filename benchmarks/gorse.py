"""Compares nextpick with a running Gorse, which it fills with the set. Gorse's own settings decide what it trains."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from io import BytesIO
from itertools import cycle
from statistics import mean
from typing import Any
from urllib.parse import quote, urlsplit

import httpx
import polars as pl
import psutil

from benchmarks.comparing import CONNECTIONS, TURN_SECONDS, Figure, in_turns
from benchmarks.installation import COUNT, Installation
from benchmarks.load import Call, Failed, call, saturate
from benchmarks.processes import megabytes
from benchmarks.rows import Bench

_LOADING, _MODEL, _LISTS = "Load Dataset", "Train Collaborative Filtering Model", "Generate recommendation"
_EVENTS_SENT, _CHANGE_SECONDS = 5, 120
_time = datetime.fromisoformat


def compare(bench: Bench, url: str, patience: float) -> Iterator[Figure]:
    real = bench.real
    _ = bench.compiled, real.training_seconds
    with httpx.Client(base_url=url, timeout=patience, trust_env=False) as gorse:
        try:
            if _json(gorse.get("/api/items", params={"n": 1}))["Items"]:
                raise Failed("This Gorse holds data already. Start one with empty stores.")
            seconds = sum(_upload(gorse, kind, table) for kind, table in _tables(real))
            yield Figure("Importing items and events", real.items_seconds + real.import_seconds, "Gorse", seconds, "s")
            # The import starts a round of tasks just before it replies. Those of the round that it cancels end at once.
            imported = time.perf_counter()
            since = _finish(gorse, _LOADING, datetime.now(UTC) - timedelta(seconds=0.5), patience)
            for measure, task in (("A first model", _MODEL), ("Its lists for every user", _LISTS)):
                since = _finish(gorse, task, since, patience)
                yield Figure(measure, real.training_seconds, "Gorse", time.perf_counter() - imported, "s")
            yield from _serving(real, gorse, url)
        except httpx.HTTPError as error:
            raise Failed(f"A request failed: {error!r}") from None


def _serving(real: Installation, gorse: httpx.Client, url: str) -> Iterator[Figure]:
    with real.copied() as root, real.serving(root=root) as server:
        server.settle()
        lists = [call(_list_of(user), None, lambda ids: len(set(ids)) == COUNT, real.headers) for user in real.users]
        loads = [_rate(server.url, real.requests()), _rate(server.url, lists), _rate(url, lists)]
        own, spoken, theirs = map(mean, in_turns(*loads))
        yield Figure("Lists from `/v1/recommend`", own, "Gorse", theirs, "a second")
        yield Figure("Lists in Gorse's protocol", spoken, "Gorse", theirs, "a second")
        if process := _listening_at(url):
            ours = sum(megabytes(each, "VmRSS") for each in server.family())
            yield Figure("Memory while serving, all processes", ours, "Gorse", megabytes(process, "VmRSS"), "MB")
        with httpx.Client(base_url=server.url, headers=real.headers, trust_env=False) as nextpick:
            ours, theirs = (_delay(real, client) for client in (nextpick, gorse))
        beside = "Gorse" if theirs < _CHANGE_SECONDS else "Gorse, unchanged after"
        yield Figure("From an event to a changed list", 1000 * ours, beside, 1000 * theirs, "ms")


def _tables(real: Installation) -> Iterator[tuple[str, pl.DataFrame]]:
    items = pl.read_parquet(real.folder / "items.parquet")
    # Gorse refuses a category with a slash.
    named = pl.concat_list("category").list.eval(pl.element().drop_nulls().str.replace_all("/", " "))
    categories = named if "category" in items.columns else pl.lit([])
    yield "items", items.select(ItemId="id", Categories=categories, Labels=categories)
    events = pl.read_parquet(real.folder / "events.parquet")
    stamp = pl.from_epoch("time").dt.strftime("%Y-%m-%dT%H:%M:%SZ")
    yield "feedback", events.select(FeedbackType="type", UserId="user", ItemId="item", Timestamp=stamp)


def _upload(gorse: httpx.Client, kind: str, table: pl.DataFrame) -> float:
    table.write_ndjson(lines := BytesIO())
    start = time.perf_counter()
    reply = _json(gorse.post(f"/api/bulk/{kind}", files={"file": (f"{kind}.jsonl", lines.getvalue())}))
    if reply["RowAffected"] != table.height:
        raise Failed(f"Gorse took {reply['RowAffected']:,} of {table.height:,} rows of {kind}.")
    return time.perf_counter() - start


def _finish(gorse: httpx.Client, name: str, since: datetime, patience: float) -> datetime:
    """Waits for a run of the task that began after that time, and gives its end."""

    def end() -> datetime | None:
        for task in _json(gorse.get("/api/dashboard/tasks")) or ():
            if (task["Name"], task["Status"]) == (name, "Complete") and _time(task["StartTime"]) >= since:
                return _time(task["FinishTime"])
        return None

    if not (ended := _wait(end, patience)):
        raise Failed(f'Gorse did not finish "{name}" within {patience:g} s.')
    return ended


def _rate(url: str, calls: list[Call]) -> Callable[[], float]:
    remaining = cycle(calls)

    def rate() -> float:
        replies, seconds = saturate(url, remaining, CONNECTIONS, TURN_SECONDS)
        return len(replies) / seconds

    rate()
    return rate


def _delay(real: Installation, client: httpx.Client) -> float:
    """The events are for items that are not on the list, so that merely leaving those out changes nothing."""
    user, last = real.users[0], real.event_lists(1000, 1)[0]

    def listed() -> Any:
        return _json(client.get(_list_of(user)))

    if (before := listed()) != listed():
        print(f"The list at {client.base_url} changes with no event, so its delay means little.", file=sys.stderr)
    chosen = [event for event in last if event["user"] != user and event["item"] not in before][:_EVENTS_SENT]
    stamp, start = datetime.now(UTC).isoformat(timespec="seconds"), time.perf_counter()
    sent = [{"FeedbackType": e["type"], "UserId": user, "ItemId": e["item"], "Timestamp": stamp} for e in chosen]
    _json(client.put("/api/feedback", json=sent))
    _wait(lambda: listed() != before, _CHANGE_SECONDS)
    return time.perf_counter() - start


def _list_of(user: str) -> str:
    return f"/api/recommend/{quote(user, safe='')}?n={COUNT}"


def _wait(condition: Callable[[], Any], patience: float) -> Any:
    start = time.perf_counter()
    while not (result := condition()) and (waited := time.perf_counter() - start) < patience:
        time.sleep(min(waited / 10, 1))
    return result


def _listening_at(url: str) -> psutil.Process | None:
    """None unless it is on this machine."""
    if (address := urlsplit(url)).hostname in ("127.0.0.1", "::1", "localhost"):
        with suppress(psutil.Error):
            for each in psutil.net_connections("tcp"):
                if each.status == psutil.CONN_LISTEN and each.laddr.port == address.port and each.pid:
                    return psutil.Process(each.pid)
    return None


def _json(reply: httpx.Response) -> Any:
    if not reply.is_success:
        raise Failed(f"{reply.url} gave {reply.status_code}: {reply.text[:600]}")
    return reply.json()
