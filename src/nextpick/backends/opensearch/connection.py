"""HTTP calls to the cluster. Once it fails to answer, calls fail at once until it is seen to be back."""

import re
import ssl
from contextlib import suppress
from functools import cached_property
from threading import Event, Lock, Thread
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, unquote

import httpx
import msgspec

from nextpick.core.backend_settings import shown
from nextpick.core.errors import InvalidInput, Unavailable
from nextpick.search.interface import Gone

CONNECT_SECONDS, QUERY_SECONDS, WRITE_SECONDS = 1.0, 3.0, 60.0
_PROBE_SECONDS = 0.5
_PREFIX = re.compile(r"[a-z0-9][a-z0-9_-]{0,62}")


class Address(NamedTuple):
    origin: str
    login: tuple[str, str] | None
    prefix: str
    authority: str | None
    timeout: float


def address_of(url: str) -> Address:
    scheme, _, rest = url.partition("://")
    login, _, rest = rest.rpartition("@")
    place, _, query = rest.partition("?")
    host, _, prefix = place.partition("/")
    (user, _, password), options = login.partition(":"), dict(parse_qsl(query))
    prefix, authority = prefix.rstrip("/") or "nextpick", options.pop("ca", None)
    with suppress(ValueError, httpx.InvalidURL):
        timeout = float(options.pop("timeout", QUERY_SECONDS))
        is_whole = httpx.URL(origin := f"{scheme}://{host}").host and _PREFIX.fullmatch(prefix)
        if is_whole and not options and 0 < timeout <= 3600:
            return Address(origin, (unquote(user), unquote(password)) if login else None, prefix, authority, timeout)
    raise InvalidInput(
        'Under [backends], write "search" as https://user:password@host:9200/prefix. The prefix is optional, in '
        "lower-case letters, digits, - and _. The only options are ?ca=FILE and ?timeout=SECONDS."
    )


class Refused(Unavailable):
    """The cluster is up, and answered with an error. `kinds` are its names for the error and for its causes."""

    def __init__(self, message: str, status: int, kinds: frozenset[str]) -> None:
        super().__init__(message)
        self.status, self.kinds = status, kinds


class Connection:
    def __init__(self, url: str) -> None:
        self.address, self.name = address_of(url), f"OpenSearch at {shown(url)}"
        self._lock, self._closed = Lock(), Event()
        self._failure: str | None = None

    def call(self, method: str, path: str, body: Any = None, *, slow: bool = False, **options: Any) -> Any:
        """A body of bytes is lines of JSON. Every call here can safely be made twice."""
        if failure := self._failure:
            raise Unavailable(failure)
        lines = isinstance(body, bytes)
        request = self._client.build_request(
            method,
            path,
            params=options,
            content=body if lines or body is None else msgspec.json.encode(body),
            headers={"Content-Type": "application/x-ndjson" if lines else "application/json"},
            timeout=httpx.Timeout(max(self.address.timeout, WRITE_SECONDS * slow), connect=CONNECT_SECONDS),
        )
        try:
            try:
                response = self._client.send(request)
            except (httpx.RemoteProtocolError, httpx.ReadError):
                # An idle connection may have been closed just as it was taken up.
                response = self._client.send(request)
        except httpx.HTTPError as error:
            raise self._lost(error) from None
        try:
            reply = msgspec.json.decode(response.content)
        except msgspec.DecodeError:
            reply = None
        if not response.is_success or not isinstance(reply, dict):
            raise self.refusal(response.status_code, reply.get("error") if isinstance(reply, dict) else None)
        return reply

    def refusal(self, status: int, error: Any) -> Unavailable:
        causes = _causes(error)
        kinds = frozenset(str(cause.get("type")) for cause in causes)
        if "index_not_found_exception" in kinds:
            return Gone(f"The index in {self.name} was deleted, and will be rebuilt.")
        if status == httpx.codes.UNAUTHORIZED:
            return Refused(f"{self.name} refused the login. Check the user and the password.", status, kinds)
        reason = next((f": {str(cause['reason'])[:300]}" for cause in reversed(causes) if cause.get("reason")), "")
        return Refused(f"{self.name} answered {status}{reason}. Run `nextpick doctor`.", status, kinds)

    def close(self) -> None:
        self._closed.set()
        if "_client" in vars(self):
            self._client.close()

    @cached_property
    def _client(self) -> httpx.Client:
        origin, login, _, authority, _ = self.address
        try:
            trust = ssl.create_default_context(cafile=authority)
        except OSError as error:
            raise Unavailable(f"The certificate file {authority} for {self.name} cannot be read: {error}.") from None
        # A proxy that is set for the outside world must not get the catalog.
        return httpx.Client(base_url=origin, auth=login, verify=trust, trust_env=False)

    def _lost(self, error: httpx.HTTPError) -> Unavailable:
        cause = "it took too long" if isinstance(error, httpx.TimeoutException) else str(error) or "it hung up"
        cure = (
            "Name its authority's certificate with ?ca=FILE" if "CERTIFICATE" in cause else "Check that it is running"
        )
        failure = f"{self.name} did not answer ({cause}). {cure}."
        with self._lock:
            if self._failure is None:
                Thread(target=self._probe, name="opensearch-probe", daemon=True).start()
            self._failure = failure
        return Unavailable(failure)

    def _probe(self) -> None:
        """Off the request path, so that no request waits on a cluster that has stopped answering."""
        while not self._closed.wait(_PROBE_SECONDS):
            # A client that was closed meanwhile raises RuntimeError.
            with suppress(httpx.HTTPError, RuntimeError):
                self._client.get("/", timeout=self.address.timeout)
                with self._lock:
                    self._failure = None
                return


def _causes(error: Any) -> list[dict[str, Any]]:
    """Outermost first."""
    if not isinstance(error, dict):
        return []
    inner = [*(shard.get("reason") for shard in error.get("failed_shards", ())), error.get("caused_by")]
    return [error, *(cause for each in inner for cause in _causes(each))]
