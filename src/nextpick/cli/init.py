"""`nextpick init`."""

import shlex
from importlib.resources import files
from pathlib import Path
from typing import Annotated, TypeAlias

import typer

from nextpick.cli.layout import has_project, project_folder, settings_path
from nextpick.cli.output import say
from nextpick.cli.settings_file import SETTINGS_FILE
from nextpick.cli.wiring import DIR_OPTION, chosen_project, data_folder, project_in
from nextpick.control.project import DEFAULT_PROJECT
from nextpick.core.errors import Conflict
from nextpick.core.settings import Preset

PresetOption: TypeAlias = Annotated[Preset, typer.Option(help="The kind of thing that you recommend.")]

_FIRST_STEPS: dict[Preset, str] = {
    "shop": "import items ITEMS.csv",
    "media": "import items ITEMS.csv",
    "news": "feeds add FEED_URL",
    "people": "import users PEOPLE.csv",
}
_NEXT_STEPS = ("import events EVENTS.csv", "train", "keys create --role server")


def init_command(context: typer.Context, preset: PresetOption = "shop") -> None:
    """Start a project in a new data folder."""
    root, name = data_folder(context), chosen_project(context)
    project_folder(root, name)
    if name != DEFAULT_PROJECT and not has_project(root, DEFAULT_PROJECT):
        create_project(root, preset)
    create_project(root, preset, name)
    announce_project(context, preset, name)


def announce_project(context: typer.Context, preset: Preset, name: str) -> None:
    root = data_folder(context)
    folder = f" --dir {shlex.quote(str(root))}" if context.meta.get(DIR_OPTION) else ""
    project = "" if name == DEFAULT_PROJECT else f" --project {name}"
    say(f"Made a {preset} project. Its settings are in {settings_path(root, name)}. Next:\n")
    for step in (_FIRST_STEPS[preset], *_NEXT_STEPS):
        say(f"  nextpick {step}{project}{folder}")
    say(f"  nextpick serve{folder}")


def create_project(root: Path, preset: Preset, name: str = DEFAULT_PROJECT) -> None:
    path = settings_path(root, name)
    if path.exists() and name == DEFAULT_PROJECT:
        raise Conflict(
            f"{root} already holds a project, and is unchanged. Edit {path}, choose another --dir, "
            "or add a project beside it with `nextpick projects create NAME`."
        )
    if path.exists():
        raise Conflict(f'There is already a project "{name}", and it is unchanged. Choose another name.')
    if name != DEFAULT_PROJECT and path.parent.exists():
        raise Conflict(f'Files of an earlier "{name}" are left. Remove them with `nextpick projects delete {name}`.')
    template = files("nextpick.cli").joinpath(SETTINGS_FILE).read_text(encoding="utf-8")
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=name == DEFAULT_PROJECT)
    # A running server opens the project as soon as this file is there, and an empty one would mean a shop.
    draft = path.with_suffix(".new")
    draft.touch(mode=0o600)
    draft.write_text(template.replace('preset = "shop"', f'preset = "{preset}"'), encoding="utf-8")
    draft.rename(path)
    with project_in(root, name=name):
        pass
