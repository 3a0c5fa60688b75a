"""What nextpick is measured beside. Each imports only what it needs, since some are timed as whole processes.

Usage: python -m benchmarks.peers NAME ARGUMENT...
"""

import sqlite3
import sys
import time
from contextlib import closing
from pathlib import Path


def bulk_load(folder, path):
    """The least that an import can do: read the events, insert them in one transaction, and then index them."""
    import polars as pl

    events = pl.read_parquet(Path(folder) / "events.parquet")
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("PRAGMA journal_mode = WAL")
        database.execute(f"CREATE TABLE log (event_id, {', '.join(events.columns)})")
        rows = ((f"{number:028x}", *row) for number, row in enumerate(events.iter_rows()))
        database.executemany(f"INSERT INTO log VALUES (?{', ?' * events.width})", rows)
        database.execute("CREATE UNIQUE INDEX by_id ON log (event_id)")
        database.execute("CREATE INDEX by_user ON log (user)")


def bare_inserts(path, lists):
    """The seconds to store each list in a durable commit of its own, in a copy of a project's log."""
    from xxhash import xxh3_64_intdigest

    names, now = list(lists[0][0]), time.time()
    statement = (
        f"INSERT INTO log (kind, id, received, owner, {', '.join(names)}) VALUES ('event', ?, ?, ?{', ?' * len(names)})"
    )
    rows = [
        [
            (f"{time.time_ns():020x}{index:06x}", now, xxh3_64_intdigest(event["user"].encode()) >> 1, *event.values())
            for index, event in enumerate(events)
        ]
        for events in lists
    ]
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA synchronous = FULL")
        database.execute("PRAGMA cache_size = -32768")
        start = time.perf_counter()
        for some in rows:
            with database:
                database.executemany(statement, some)
        return time.perf_counter() - start


def fit_als(folder, path):
    """Prints the seconds that the fit alone took, on every core."""
    from implicit.cpu.als import AlternatingLeastSquares
    from threadpoolctl import threadpool_limits

    counts, _, _ = _counts(folder)
    with threadpool_limits(1, "blas"):
        model, start = AlternatingLeastSquares(factors=64, iterations=15, random_state=0), time.perf_counter()
        model.fit(counts, show_progress=False)
    print(time.perf_counter() - start)
    model.save(path)


def serve_als(folder, path, port):
    """With no key, no log and no filter, and the handler on the event loop, which is its fastest."""
    import uvicorn
    from fastapi import FastAPI
    from implicit.cpu.als import AlternatingLeastSquares
    from pydantic import BaseModel
    from threadpoolctl import threadpool_limits

    class Asked(BaseModel):
        user: str
        count: int

    class Scored(BaseModel):
        id: str
        score: float

    class Answer(BaseModel):
        items: list[Scored]

    threadpool_limits(1)
    app, model, (counts, users, items) = FastAPI(), AlternatingLeastSquares.load(path), _counts(folder)
    model.num_threads, rows = 1, {user: row for row, user in enumerate(users)}

    @app.get("/health")
    async def health() -> dict:
        return {}

    @app.post("/v1/recommend", response_model=Answer)
    async def recommend(asked: Asked):
        row = rows[asked.user]
        found, scores = model.recommend(
            row, counts[row], N=asked.count, filter_already_liked_items=False, recalculate_user=True
        )
        pairs = zip(found.tolist(), scores.tolist(), strict=True)
        return {"items": [{"id": items[item], "score": score} for item, score in pairs]}

    uvicorn.run(app, port=int(port), access_log=False, log_level="error", timeout_keep_alive=600)


def serve_empty(port):
    """On the server that nextpick's workers run. Its route does not even read the body."""
    import socket

    from litestar import Litestar, route

    from nextpick.cli.serving.listening import HttpServer

    @route(["/health", "/empty"], http_method=["GET", "POST"], status_code=200)
    async def empty() -> dict:
        return {}

    app = Litestar([empty], logging_config=None, openapi_config=None)
    HttpServer(app, lambda: socket.create_server(("127.0.0.1", int(port))), 1000).run()


def _counts(folder):
    import numpy as np
    import polars as pl
    import scipy.sparse as sp

    events = pl.read_parquet(Path(folder) / "events.parquet", columns=["user", "item"])
    rows, columns = (events[name].rank("dense").to_numpy() - 1 for name in events.columns)
    counts = sp.csr_matrix((np.ones(events.height, np.float32), (rows, columns)))
    return counts, *(events[name].unique().sort().to_list() for name in events.columns)


if __name__ == "__main__":
    {peer.__name__: peer for peer in (bulk_load, fit_als, serve_als, serve_empty)}[sys.argv[1]](*sys.argv[2:])
