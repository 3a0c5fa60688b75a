"""A project with one input, and ways to run it."""

import json
import subprocess
import sys
import tomllib
from contextlib import contextmanager
from threading import Event as Flag
from threading import Thread

import tomli_w

from nextpick.cli.wiring import project_in
from nextpick.connectors.inputs.bookmark import Bookmark
from nextpick.connectors.inputs.checks import checks
from nextpick.connectors.inputs.running import catch_up, follow
from nextpick.core.records import Event
from nextpick.storage.log import scan


class Declared:
    def __init__(self, stack, root, kind, settings):
        path = root / "nextpick.toml"
        path.write_text(tomli_w.dumps(tomllib.loads(path.read_text()) | {"inputs": {kind: {"source": settings}}}))
        self.root, self.project = root, stack.enter_context(project_in(root))

    def run(self):
        catch_up(self.project, "source")
        return self

    @contextmanager
    def following(self):
        thread = Thread(target=follow, args=(self.project, "source", stopping := Flag()))
        thread.start()
        try:
            yield
        finally:
            stopping.set()
            thread.join()

    @contextmanager
    def until_killed(self):
        command = [sys.executable, "-m", "nextpick.cli", "inputs", "run", "--dir", self.root]
        with subprocess.Popen(command) as process:
            try:
                yield process
            finally:
                process.kill()

    def standing(self):
        return Bookmark(self.project, "source").standing()

    def lose_position(self):
        self.project.store.delete([Bookmark(self.project, "source").key])

    def events(self):
        return [record for batch in scan(self.project.log) for record in batch.records if isinstance(record, Event)]

    def seen(self):
        return [event.item for event in self.events()]

    def items(self):
        return dict(self.project.follower.documents("item"))

    def users(self):
        return dict(self.project.follower.documents("user"))

    def rejected(self):
        files = sorted(self.project.folder.glob("inputs/source.rejected-*"))
        return [json.loads(line) for file in files for line in file.read_bytes().splitlines()]

    def faults(self):
        return [check for check in checks(self.project.settings) if check.verdict != "ok"]
