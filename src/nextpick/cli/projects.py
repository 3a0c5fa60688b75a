"""`nextpick projects`."""

import shutil
import sys
from pathlib import Path
from typing import Annotated

import typer

from nextpick.backends.opening import destroy_remote_data
from nextpick.cli.folder_locks import held_alone
from nextpick.cli.init import PresetOption, announce_project, create_project
from nextpick.cli.layout import has_project, project_folder, project_names, settings_in, settings_path, unknown_project
from nextpick.cli.output import AsJson, note, print_json, print_table, say
from nextpick.cli.serving.run_folder import forget_metrics
from nextpick.cli.warehouse import delete_archive
from nextpick.cli.wiring import backends_in, control_in, data_folder, project_in
from nextpick.control.project import DEFAULT_PROJECT
from nextpick.core.errors import Conflict, InvalidInput

RELEASE_WAIT = 30.0

projects_app = typer.Typer(help="Keep several projects, which share nothing, on one server.", no_args_is_help=True)


@projects_app.command("create")
def create_command(
    context: typer.Context,
    name: Annotated[str, typer.Argument(help="Lower-case letters, digits, - and _.")],
    preset: PresetOption = "shop",
) -> None:
    """Add a project. A running server starts to serve it at once."""
    root = data_folder(context)
    settings_path(root, must_exist=True)
    create_project(root, preset, name)
    announce_project(context, preset, name)


@projects_app.command("list")
def list_command(context: typer.Context, as_json: AsJson = False) -> None:
    """Show each project's preset, and where its settings are."""
    root = data_folder(context)
    settings_path(root, must_exist=True)
    rows = [(name, _preset(root, name), str(settings_path(root, name))) for name in project_names(root)]
    if as_json:
        print_json([dict(zip(("name", "preset", "settings"), row, strict=True)) for row in rows])
    else:
        print_table(["Project", "Preset", "Settings"], rows)


@projects_app.command("delete")
def delete_command(
    context: typer.Context,
    name: Annotated[str, typer.Argument(help="The project.")],
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
) -> None:
    """Delete a project with its data, models, keys and apps. This cannot be undone."""
    root = data_folder(context)
    if name == DEFAULT_PROJECT:
        raise InvalidInput(f"The default project holds the server's own settings. It goes only with all of {root}.")
    if not project_folder(root, name).is_dir():
        raise unknown_project(root, name)
    if not yes and not sys.stdin.isatty():
        raise InvalidInput(f'This would delete all the data of "{name}" for good. Add --yes to go ahead.')
    if not yes:
        typer.confirm(f'Delete all the data of "{name}" for good?', abort=True, err=True)
    delete_project(root, name)
    say(f'Deleted the project "{name}".')


def delete_project(root: Path, name: str) -> None:
    """Safe to run again after a failure at any point."""
    from nextpick.control.database import forget_project

    folder = project_folder(root, name)
    with control_in(root) as database:
        # Its keys stop now. With its settings gone, servers close it and no command opens it.
        forget_project(database, name)
        _close(root, name)
        try:
            with held_alone(folder, RELEASE_WAIT):
                forget_project(database, name)
                forget_metrics(database.shared_folder, name)
                destroy_remote_data(backends_in(root), name, folder)
                shutil.rmtree(folder)
        except TimeoutError:
            raise Conflict(
                f'"{name}" is closed and its keys are gone, but a command still has its files open. '
                "Run this again once that has ended."
            ) from None


def _close(root: Path, name: str) -> None:
    """Removes its settings, and the archive that only they can find."""
    try:
        has_archive = has_project(root, name) and settings_in(root, name).warehouse.path is not None
    except InvalidInput:
        note(f'The settings of "{name}" cannot be read. If they name a warehouse, delete that yourself.')
        has_archive = False
    if has_archive:
        with project_in(root, name=name) as project:
            # The first can be repeated if it fails. The second takes what a server wrote before it stopped.
            delete_archive(project, root)
            settings_path(root, name).unlink()
            delete_archive(project, root)
    settings_path(root, name).unlink(missing_ok=True)


def _preset(root: Path, name: str) -> str | None:
    try:
        return settings_in(root, name).preset
    except InvalidInput as error:
        note(str(error))
        return None
