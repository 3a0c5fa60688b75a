"""The state store in Redis: for each project, a hash of the values and a sorted set of their keys."""

import secrets
import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from nextpick.backends.redis.client import connect, reporting
from nextpick.backends.redis.rewriting import rewrite_files
from nextpick.storage.breaker import Breaker
from nextpick.storage.state import Stored, Write
from nextpick.storage.state_bytes import key_bytes, key_text, packed, pages_of_writes, unpacked

_PAGE = 250

# The client repeats a call whose connection broke, though it may have been carried out. So each change leaves a brief
# receipt, and a repeat is answered from that. Versions are compared as bytes, since Lua's numbers are floats.
_PUT = """
local receipt = redis.call('GET', KEYS[3])
if receipt then return receipt end
local made = {}
for i = 1, #ARGV, 3 do
    local old = redis.call('HGET', KEYS[1], ARGV[i])
    if (old and old:sub(2, 9) or string.rep('\\0', 8)) == ARGV[i + 1] then
        redis.call('HSET', KEYS[1], ARGV[i], ARGV[i + 2])
        redis.call('ZADD', KEYS[2], 0, ARGV[i])
        made[#made + 1] = '1'
    else
        made[#made + 1] = '0'
    end
end
receipt = table.concat(made)
if receipt:find('1') then redis.call('SET', KEYS[3], receipt, 'EX', 30) end
return receipt
"""
_DELETE = """
if redis.call('EXISTS', KEYS[3]) == 1 then return end
redis.call('HDEL', KEYS[1], unpack(ARGV))
redis.call('ZREM', KEYS[2], unpack(ARGV))
redis.call('SET', KEYS[3], '', 'EX', 30)
"""


class RedisStateStore:
    def __init__(self, url: str, project: str) -> None:
        self._url, self._client = url, connect(url)
        self._scope = f"nextpick:{{{project}}}"
        self._values, self._keys = f"{self._scope}:values", f"{self._scope}:keys"
        self._put, self._delete = self._client.register_script(_PUT), self._client.register_script(_DELETE)
        self._breaker = Breaker(self._ping)

    def get(self, keys: Sequence[str]) -> list[Stored | None]:
        found: list[Stored | None] = []
        for start in range(0, len(keys), _PAGE):
            found += self._get([key_bytes(key) for key in keys[start : start + _PAGE]])
        return found

    def put(self, writes: Sequence[Write]) -> list[bool]:
        made: list[bool] = []
        for page in pages_of_writes(writes, _PAGE):
            arguments: list[bytes] = []
            for key, expected, version, value in page:
                arguments += key_bytes(key), struct.pack(">q", expected), packed(version, value)
            with self._calling():
                made += (each == ord("1") for each in self._put(self._names(), arguments))
        return made

    def delete(self, keys: Sequence[str]) -> None:
        for start in range(0, len(keys), _PAGE):
            with self._calling():
                self._delete(self._names(), [key_bytes(key) for key in keys[start : start + _PAGE]])

    def scrub(self) -> None:
        self._ping()
        # Outside the breaker: a rewrite that fails says nothing of whether requests can be served.
        with reporting(self._client, self._url):
            rewrite_files(self._client, self._url)

    def scan(self, prefix: str, start: str = "") -> Iterator[tuple[str, Stored]]:
        # No UTF-8 holds the byte 0xff.
        low, high = b"[" + key_bytes(max(prefix, start)), b"(" + key_bytes(prefix) + b"\xff"
        while True:
            with self._calling():
                keys = self._client.zrangebylex(self._keys, low, high, 0, _PAGE)
            for key, stored in zip(keys, self._get(keys) if keys else [], strict=True):
                if stored:
                    yield key_text(key), stored
            if len(keys) < _PAGE:
                return
            low = b"(" + keys[-1]

    def destroy(self) -> None:
        with self._calling():
            self._client.unlink(self._values, self._keys)
        self.scrub()

    def close(self) -> None:
        self._breaker.close()
        self._client.close()

    def _get(self, keys: list[bytes]) -> list[Stored | None]:
        with self._calling():
            return [unpacked(each) if each else None for each in self._client.hmget(self._values, keys)]

    def _names(self) -> list[str]:
        return [self._values, self._keys, f"{self._scope}:receipt:{secrets.token_hex(12)}"]

    def _ping(self) -> None:
        with reporting(self._client, self._url):
            self._client.ping()

    @contextmanager
    def _calling(self) -> Iterator[None]:
        with self._breaker.guarding(), reporting(self._client, self._url):
            yield
