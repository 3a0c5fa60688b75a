"""Redis, from Debian."""

import socket
from contextlib import suppress

from testbed.packages import from_debian, program
from testbed.server import Server


class Redis(Server):
    name = "redis"

    @classmethod
    def is_installed(cls) -> bool:
        return program("redis-server") is not None

    @classmethod
    def install(cls) -> None:
        from_debian("redis-server")

    @property
    def url(self) -> str:
        return f"redis://127.0.0.1:{self.port}/0"

    def launch(self) -> None:
        durable = ["--appendonly", "yes", "--appendfsync", "always", "--save", ""]
        self.spawn(program("redis-server"), "--bind", "127.0.0.1", "--port", self.port, *durable)

    def is_ready(self) -> bool:
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port), timeout=1) as connection:
            connection.sendall(b"PING\r\n")
            return connection.recv(16).startswith(b"+PONG")
        return False


SERVER = Redis
