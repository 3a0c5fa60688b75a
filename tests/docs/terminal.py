"""Follows a page as its reader would, in bash. `nextpick` calls back into this process, which saves each start-up."""

import os
import socket
import subprocess
import threading
import tomllib
from contextlib import ExitStack, closing, contextmanager, redirect_stdout
from io import StringIO
from pathlib import Path
from unittest.mock import patch

import tomli_w
import uvicorn
from typer.testing import CliRunner

from nextpick.api.app import create_app
from nextpick.cli.layout import settings_in
from nextpick.cli.main import app
from nextpick.cli.serving.hosting import Hosting
from nextpick.cli.wiring import control_in
from nextpick.control.keys import Keys

DATA_FOLDER = Path("nextpick-data")
_PRELUDE = r"""
set -euo pipefail
exec 8>&1 >>.printed 2>&1
call() { printf '%s\t' "$@" >&8; echo >&8; read -r status; cat .reply; return "$status"; }
nextpick() { call nextpick "$@"; }
curl() { command curl --silent --show-error --fail-with-body "$@"; echo; }
"""


def merged(document, changes):
    both = {key: merged(document[key], value) for key, value in changes.items() if isinstance(document.get(key), dict)}
    return document | changes | both


class Terminal:
    """It works in the current folder. `addresses` gives what stands in for each address that a page shows."""

    def __init__(self, addresses):
        self._stack = ExitStack()
        self._listener = self._stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        self._addresses = addresses | {"127.0.0.1:8700": f"127.0.0.1:{self._listener.getsockname()[1]}"}
        self._blocks = []

    def follow(self, blocks):
        """Gives all that was printed. Any command that fails, or any request that is refused, fails the test."""
        self._blocks = [block._replace(text=self._localised(block.text)) for block in blocks]
        steps = [
            block.text if block.language == "sh" else f'call block {number} "${{KEY-}}"'
            for number, block in enumerate(self._blocks)
        ]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with (
            patch.dict(os.environ, no_proxy="127.0.0.1"),
            subprocess.Popen(["bash", "-c", "\n".join((_PRELUDE, *steps))], **pipes) as shell,
        ):
            for call in shell.stdout:
                kind, *arguments = call.split("\t")[:-1]
                status, reply = self._nextpick(arguments) if kind == "nextpick" else (0, self._block(*arguments))
                Path(".reply").write_text(reply, encoding="utf-8")
                print(status, file=shell.stdin, flush=True)
        printed = Path(".printed").read_text(encoding="utf-8")
        assert shell.returncode == 0, printed
        return printed

    def close(self):
        self._stack.close()

    def _localised(self, text):
        for shown, used in self._addresses.items():
            text = text.replace(shown, used)
        return text

    def _nextpick(self, arguments):
        if arguments == ["serve"]:
            self._stack.enter_context(_serving(self._listener))
            return 0, ""
        result = CliRunner().invoke(app, arguments)
        with Path(".printed").open("a", encoding="utf-8") as printed:
            printed.write(result.stderr)
        return result.exit_code, result.stdout

    def _block(self, number, key):
        block = self._blocks[int(number)]
        if block.language == "python":
            with patch.dict(os.environ, KEY=key), redirect_stdout(StringIO()) as printed:
                exec(block.text, {})
            return printed.getvalue()
        path = DATA_FOLDER / block.file if block.file == "nextpick.toml" else Path(block.file)
        before = tomllib.loads(path.read_text(encoding="utf-8")) if path.exists() else {}
        path.write_text(tomli_w.dumps(merged(before, tomllib.loads(block.text))), encoding="utf-8")
        return ""


@contextmanager
def _serving(listener):
    """A worker's application on a real port. Calls wait in the port's queue until it is ready."""
    root = DATA_FOLDER.absolute()
    with control_in(root) as control, closing(Hosting(root, settings_in(root))) as hosting:
        server = uvicorn.Server(uvicorn.Config(create_app(hosting.projects, Keys(control)), log_config=None))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield
        finally:
            server.should_exit = True
            thread.join()
