"""Takes connections for a worker. One thread reads, ranks and replies, since a handover costs more than it frees."""

import asyncio
import signal
import socket
from collections.abc import Callable
from functools import partial
from types import FrameType
from typing import Any

import uvicorn

from nextpick.cli.serving.connection import IDLE_SECONDS, Connection
from nextpick.cli.serving.processes import STOP_WAIT

_RETRY_SECONDS = 0.05
# So that a stalled client leaves time for the checkpoint, before the worker is killed.
_FINISHING_SECONDS = STOP_WAIT * 3 // 4


class HttpServer(uvicorn.Server):
    """`listen` is called once the application has started."""

    is_listening = False

    def __init__(self, app: Callable[..., Any], listen: Callable[[], socket.socket], most_connections: int) -> None:
        config = uvicorn.Config(
            app,
            loop="uvloop",
            http=Connection,
            ws="none",
            lifespan="on",
            log_config=None,
            log_level="error",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=IDLE_SECONDS,
            timeout_graceful_shutdown=_FINISHING_SECONDS,
        )
        super().__init__(config)
        self._listen, self._most_connections = listen, most_connections
        self._opening: set[asyncio.Task[Any]] = set()

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        # Ctrl-C reaches the whole process group. The main process hears it, and stops the others in order.
        self.should_exit |= sig == signal.SIGTERM

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup([])
        self._listener = self._listen()
        self._listener.setblocking(False)
        self.is_listening = True
        self._resume()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # Closing would reset those that are waiting, and the last to be accepted have yet to be read.
        self._accept()
        asyncio.get_running_loop().remove_reader(self._listener)
        self._listener.close()
        self.is_listening = False
        await asyncio.sleep(_RETRY_SECONDS)
        await super().shutdown()

    def _resume(self) -> None:
        if self.is_listening:
            asyncio.get_running_loop().add_reader(self._listener, self._accept)

    def _accept(self) -> None:
        """All that are waiting. uvloop takes one in each turn, which is four a second under overload."""
        loop = asyncio.get_running_loop()
        new_connection = partial(Connection, self.config, self.server_state, self.lifespan.state)
        while len(self.server_state.connections) + len(self._opening) < self._most_connections:
            try:
                accepted = self._listener.accept()[0]
            except (BlockingIOError, ConnectionAbortedError):
                return
            except OSError:
                # Out of files or of memory, for now.
                break
            self._opening.add(task := loop.create_task(loop.connect_accepted_socket(new_connection, accepted)))
            task.add_done_callback(self._opening.discard)
        loop.remove_reader(self._listener)
        loop.call_later(_RETRY_SECONDS, self._resume)
