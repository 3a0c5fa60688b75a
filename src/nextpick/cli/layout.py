"""The projects in a data folder: their names, their folders and their settings."""

import re
from pathlib import Path

from nextpick.cli.settings_file import SETTINGS_FILE, load_settings
from nextpick.control.project import DEFAULT_PROJECT
from nextpick.core.errors import InvalidInput, NotFound, did_you_mean
from nextpick.core.settings import Settings

_PROJECT_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,62}")


def project_names(root: Path) -> list[str]:
    """The default project first. A project exists for as long as its settings file does."""
    found = sorted(path.parent.name for path in (root / "projects").glob(f"*/{SETTINGS_FILE}"))
    return [DEFAULT_PROJECT, *(name for name in found if name != DEFAULT_PROJECT and _PROJECT_NAME.fullmatch(name))]


def has_project(root: Path, name: str) -> bool:
    return settings_path(root, name).is_file()


def project_folder(root: Path, name: str) -> Path:
    if not _PROJECT_NAME.fullmatch(name):
        raise InvalidInput(
            f'"{name[:80]}" cannot be the name of a project. Use up to 63 lower-case letters, digits, - and _, '
            "starting with a letter or a digit."
        )
    return root / "projects" / name


def settings_in(root: Path, name: str = DEFAULT_PROJECT) -> Settings:
    return load_settings(settings_path(root, name, must_exist=True))


def settings_path(root: Path, name: str = DEFAULT_PROJECT, *, must_exist: bool = False) -> Path:
    path = (root if name == DEFAULT_PROJECT else project_folder(root, name)) / SETTINGS_FILE
    if must_exist and not path.is_file():
        raise unknown_project(root, name)
    return path


def unknown_project(root: Path, name: str) -> NotFound:
    if not has_project(root, DEFAULT_PROJECT):
        return NotFound(
            f"There is no project in {root}: it has no {SETTINGS_FILE}. "
            "Make one with `nextpick init`, or name its folder with --dir."
        )
    hint = did_you_mean(name, project_names(root))
    return NotFound(f'There is no project "{name}" in {root}.{hint} `nextpick projects list` shows them.')
