"""One index. It is reached only through an alias of its own, so that nothing meant for it lands in a successor."""

import logging
import time
from base64 import b64decode
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import msgspec
from httpx import codes

from nextpick.backends.opensearch.conditions import ALL, NONE, all_of, bounds, none_of
from nextpick.backends.opensearch.connection import Connection, Refused
from nextpick.backends.opensearch.mapping import HELD, Json, document
from nextpick.backends.opensearch.painless import NULL_SCORE, score_script
from nextpick.core.errors import Unavailable
from nextpick.expressions.tree import Node
from nextpick.search.interface import Entry, Gone, Marker, Matches, Sifted, Untranslatable

# The default of index.max_result_window.
PAGE = 10_000
BULK_BYTES = 5_000_000
# A million matches come back as 125 kB of bits, where their hits would take a hundred pages.
BITS: Json = {
    "scripted_metric": {
        "init_script": "state.bits = new BitSet()",
        "map_script": "state.bits.set((int) doc['item'].value)",
        "combine_script": "Base64.getEncoder().encodeToString(state.bits.toByteArray())",
        "reduce_script": "states",
    }
}
_STARTING_SECONDS = 10
# Such errors are about one query, and say nothing of the cluster's health.
_OF_THE_QUERY = ("script", "too_many_clauses", "too_many_nested_clauses", "too_complex")

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class IndexCopy:
    connection: Connection
    index: str
    alias: str
    number: int
    created_at: float

    def marker(self) -> tuple[Marker | None, Any]:
        try:
            reply = self._call("GET", "_doc/marker")
        except Refused as refusal:
            if refusal.status == codes.NOT_FOUND:
                return None, None
            raise
        revision = {"if_seq_no": reply["_seq_no"], "if_primary_term": reply["_primary_term"]}
        return msgspec.convert(reply["_source"]["marker"], Marker), revision

    def mark(self, marker: Marker, revision: Any) -> None:
        action = {"index": {"_id": "marker", **revision}} if revision else {"create": {"_id": "marker"}}
        self._bulk(_lines(action, {"marker": marker}))

    def put(self, entries: Iterable[Entry], position: int) -> None:
        body = bytearray()
        for entry in entries:
            action = {"_id": str(entry.item), "version": position, "version_type": "external"}
            body += _lines({"index": action}, document(entry))
            if len(body) > BULK_BYTES:
                self._bulk(bytes(body))
                body.clear()
        if body:
            self._bulk(bytes(body))

    def publish(self) -> None:
        shards = self._call("POST", "_refresh", slow=True)["_shards"]
        if shards["failed"] or not shards["successful"]:
            self._check_exists()
            raise Unavailable(f"{self.connection.name} could not refresh {self.index}. Run `nextpick doctor`.")

    def matching(self, query: Json, limit: int) -> Matches:
        query = {"bool": {"must": query, "filter": HELD}}
        rows = self._top(query, [{"_score": "desc"}, {"item": "asc"}, {"title_length": "asc"}], limit)
        return Matches([row[1] for row in rows], [row[0] for row in rows], [row[2] for row in rows])

    def sifted(self, condition: Node) -> Sifted:
        with suppress(Untranslatable), self._translating():
            return self._sifted(*bounds(condition))
        return self._sifted(NONE, ALL)

    def best(self, condition: Node, score: Node, count: int) -> list[tuple[int, float | None]]:
        with self._translating():
            order = [{"_script": {"type": "number", "script": score_script(score), "order": "desc"}}, {"item": "asc"}]
            rows = self._top({"bool": {"filter": [HELD, bounds(condition).possible]}}, order, count)
        return [(item, None if value == NULL_SCORE else value) for value, item in rows]

    def delete(self) -> None:
        with suppress(Gone):
            # The name may have passed to a successor, which has another alias.
            self._check_exists()
            self.connection.call("DELETE", f"/{self.index}", slow=True)

    def _sifted(self, sure: Json, possible: Json) -> Sifted:
        parts = {"passing": ALL} if sure == possible else {"passing": sure, "undecided": none_of(sure)}
        groups = {name: {"filter": query, "aggs": {"bits": BITS}} for name, query in parts.items()}
        body = {"size": 0, "query": {"bool": {"filter": all_of([HELD, possible])}}, "aggs": groups}
        found = self._search(body)["aggregations"]
        return Sifted(*(_united(found[name]["bits"]["value"]) if name in found else b"" for name in Sifted._fields))

    def _top(self, query: Json, order: list[Any], count: int) -> list[list[Any]]:
        """The sort values of the first hits. The second of them is the item."""
        rows: dict[int, list[Any]] = {}
        body = {"query": query, "sort": order, "_source": False, "stored_fields": "_none_"}
        while len(rows) < count:
            size = min(count - len(rows), PAGE)
            hits = self._search(body | {"size": size}).get("hits", {}).get("hits", [])
            # An item that is edited between two pages may be on both.
            rows |= {hit["sort"][1]: hit["sort"] for hit in hits}
            if len(hits) < size:
                break
            body["search_after"] = hits[-1]["sort"]
        return list(rows.values())

    def _search(self, body: Json) -> Any:
        reply = self._call(
            "POST",
            "_search",
            body | {"track_total_hits": False},
            allow_partial_search_results=False,
            # Replicas score a little differently, so each page must come from the same ones.
            preference=self.index,
            filter_path="timed_out,hits.hits.sort,aggregations",
        )
        if reply["timed_out"]:
            raise Unavailable(f"{self.connection.name} gave up on a search. Raise search.default_search_timeout.")
        return reply

    def _bulk(self, body: bytes) -> None:
        # Without require_alias, a write to a deleted index would make a new one, with no mapping.
        options = {"require_alias": True, "filter_path": "errors,items.*.error,items.*.status"}
        reply = self._call("POST", "_bulk", body, slow=True, **options)
        for outcome in (outcome for item in reply["items"] for outcome in item.values()):
            if "error" in outcome and outcome["status"] != codes.CONFLICT:
                self._check_exists()
                raise self.connection.refusal(outcome["status"], outcome["error"])

    def _call(self, method: str, path: str, body: Any = None, **options: Any) -> Any:
        while True:
            try:
                return self.connection.call(method, f"/{self.alias}/{path}", body, **options)
            except Refused as refusal:
                if refusal.status >= codes.INTERNAL_SERVER_ERROR:
                    self._check_exists()
                # An index that another worker is creating is listed a moment before its shards have started.
                if (
                    refusal.status != codes.SERVICE_UNAVAILABLE
                    or abs(time.time() - self.created_at) > _STARTING_SECONDS
                ):
                    raise
            time.sleep(0.05)

    def _check_exists(self) -> None:
        """An index that is deleted in the middle of a call fails it in many ways."""
        self.connection.call("GET", f"/{self.alias}/_alias")

    @contextmanager
    def _translating(self) -> Iterator[None]:
        try:
            yield
        except UnicodeEncodeError:
            raise Untranslatable("The expression holds half a character.") from None
        except Refused as refusal:
            if refusal.status != codes.BAD_REQUEST and not any(
                sign in kind for kind in refusal.kinds for sign in _OF_THE_QUERY
            ):
                raise
            logger.warning("An expression is evaluated without the index. %s", refusal)
            raise Untranslatable(str(refusal)) from None


def _lines(*values: Any) -> bytes:
    return b"".join(msgspec.json.encode(value) + b"\n" for value in values)


def _united(shards: list[str | None] | None) -> bytes:
    bits = 0
    for encoded in shards or ():
        bits |= int.from_bytes(b64decode(encoded or ""), "little")
    return bits.to_bytes((bits.bit_length() + 7) // 8, "little")
