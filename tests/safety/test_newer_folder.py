import json
import sqlite3
from contextlib import closing

import pytest
from typer.main import get_command

from nextpick.cli.main import app
from tests.safety.files import contents

# These have no use for a data folder.
UNCONCERNED = {"thrift-idl", "demo"}


def execute(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.execute(statement)


def newer_manifest(folder):
    folder.mkdir(parents=True)
    (folder / "manifest.json").write_text(json.dumps({"format": 99}))


NEWER = {
    "log": lambda root: execute(root / "projects/default/log.db", "PRAGMA user_version = 99"),
    "state": lambda root: execute(root / "projects/default/state.db", "PRAGMA user_version = 99"),
    "attribution": lambda root: execute(root / "projects/default/attribution.db", "PRAGMA user_version = 99"),
    "control": lambda root: execute(root / "control.db", "PRAGMA user_version = 99"),
    "keys": lambda root: execute(root / "control.db", "REPLACE INTO formats VALUES ('keys', 99)"),
    "model": lambda root: newer_manifest(root / "projects/default/models/1"),
    "checkpoint": lambda root: newer_manifest(root / "projects/default/checkpoints/other-settings/1"),
    "placement": lambda root: (root / "backends.json").write_text('{"format": 99}'),
}


def command_lines(command, file, words=()):
    """Every command, with something for each value that it requires."""
    if hasattr(command, "commands"):
        for name, inner in command.commands.items():
            if words or name not in UNCONCERNED:
                yield from command_lines(inner, file, (*words, name))
        return
    for parameter in command.params:
        if parameter.required:
            kind = parameter.type_descriptor
            value = file if kind.is_path else next(iter(kind.choices or ()), "1")
            words += (*[name for name in parameter.opts[:1] if name.startswith("-")], value)
    yield words


def unrefused(nextpick, root, lines):
    """What those said that failed for another reason. None may succeed, or change anything."""
    before = contents(root)
    results = {words: nextpick(*words) for words in lines}
    assert [words for words, result in results.items() if result.exit_code != 1] == []
    assert contents(root) == before
    return {words: result.output for words, result in results.items() if "Upgrade nextpick" not in result.output}


def test_every_command_refuses_a_newer_folder_and_changes_no_byte(nextpick, root, tmp_path):
    NEWER["state"](root)
    (file := tmp_path / "given.json").write_text("{}")
    lines = list(command_lines(get_command(app), file))
    others = unrefused(nextpick, root, lines)
    assert len(lines) - len(others) > 50
    # These object to their arguments before they look for a folder.
    root.rename(tmp_path / "elsewhere")
    assert others == {words: nextpick(*words).output for words in others}


@pytest.mark.parametrize("part", NEWER)
def test_one_newer_part_is_enough(nextpick, root, part):
    NEWER[part](root)
    assert not unrefused(nextpick, root, [("keys", "create", "--role", "server"), ("projects", "create", "other")])
