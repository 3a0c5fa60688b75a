"""`nextpick scenarios`."""

import sys
import time
from pathlib import Path
from typing import Annotated, TypeAlias

import typer

from nextpick.cli.output import AsJson, note, print_json, print_table, progress_bars, say
from nextpick.cli.scenario_files import as_toml, load_scenario
from nextpick.cli.wiring import open_project
from nextpick.core.errors import refusals_about

scenarios_app = typer.Typer(help="Show, change and roll back the rules of each list.", no_args_is_help=True)

Name: TypeAlias = Annotated[str, typer.Argument(help="A scenario's name, such as for-you.")]
IfVersion: TypeAlias = Annotated[
    int | None, typer.Option(min=0, help="Change nothing unless this is the live version. 0 also stands for none.")
]


@scenarios_app.command("list")
def list_command(context: typer.Context, as_json: AsJson = False) -> None:
    """Show each scenario's name and live version. Version 0 is built in."""
    with open_project(context) as project:
        rows = [(name, version, scenario.description) for name, version, scenario in project.scenarios.all()]
    if as_json:
        print_json([dict(zip(("name", "version", "description"), row, strict=True)) for row in rows])
    else:
        print_table(["Name", "Version", "Description"], rows)


@scenarios_app.command("show")
def show_command(
    context: typer.Context,
    name: Name,
    version: Annotated[int | None, typer.Option(min=0, help="An earlier version.")] = None,
    as_json: AsJson = False,
) -> None:
    """Print a scenario as TOML, which `apply` takes back."""
    from nextpick.control.scenario_documents import as_document

    with open_project(context) as project:
        found = project.scenarios.live(name) if version is None else project.scenarios.version(name, version)
    document = {"name": found.name, "version": found.version, **as_document(found.scenario)}
    if as_json:
        print_json(document)
    else:
        # TOML is UTF-8, whatever the locale.
        sys.stdout.buffer.write(as_toml(document).encode())


@scenarios_app.command("apply")
def apply_command(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(help="A .toml or .json file that holds one scenario.")],
    name: Annotated[str | None, typer.Option(help="Unset, the file's `name` key, or else the file's own name.")] = None,
    if_version: IfVersion = None,
    check: Annotated[bool, typer.Option("--check", help="Only check it against the project.")] = False,
) -> None:
    """Make a file's scenario live, at once."""
    own_name, scenario = load_scenario(file)
    name, now = name or own_name, time.time()
    with open_project(context) as project:
        with progress_bars() as progress:
            project.follower.catch_up(progress)
        with refusals_about(file):
            warnings = project.scenarios.check(scenario, now)
        if check:
            say(f"{file} is a valid scenario for this project.")
        else:
            before = project.scenarios.find(name)
            version = project.scenarios.save(name, scenario, now, if_version).version
            outcome = "unchanged, at" if before and before.version == version else "now at"
            say(f'"{name}" is {outcome} version {version}.')
    for warning in warnings:
        note(f"Warning: {warning}")


@scenarios_app.command("history")
def history_command(context: typer.Context, name: Name, as_json: AsJson = False) -> None:
    """Show a scenario's versions, newest first."""
    with open_project(context) as project:
        changes = project.scenarios.history(name)
    if as_json:
        print_json(changes)
    else:
        print_table(["Version", "Time", "Change"], [(entry.version, entry.created, entry.change) for entry in changes])


@scenarios_app.command("rollback")
def rollback_command(
    context: typer.Context,
    name: Name,
    version: Annotated[
        int | None, typer.Argument(min=0, help="0 is the built-in. Unset, the last change is undone.")
    ] = None,
    if_version: IfVersion = None,
) -> None:
    """Make an earlier version live again."""
    with open_project(context) as project:
        live = project.scenarios.roll_back(name, version, time.time(), if_version)
        say(f'"{name}" is at version {live.version}: {project.scenarios.history(name)[0].change.lower()}.')


@scenarios_app.command("delete")
def delete_command(context: typer.Context, name: Name, if_version: IfVersion = None) -> None:
    """Delete a scenario, or put a built-in one back as it ships. `rollback` undoes this."""
    with open_project(context) as project:
        project.scenarios.delete(name, time.time(), if_version)
        say(f'"{name}" is as it ships.' if name in project.scenarios.built_in else f'Deleted "{name}".')
