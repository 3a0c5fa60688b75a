"""`nextpick status`."""

from collections.abc import Collection, Iterable, Mapping

import typer

from nextpick.cli.output import AsJson, print_json, progress_bars, say, to_the_second
from nextpick.cli.status_file import current_status
from nextpick.cli.wiring import open_project
from nextpick.core.fields import FieldType
from nextpick.core.settings import Settings


def status_command(context: typer.Context, as_json: AsJson = False) -> None:
    """Show what the project holds, what is wrong with it, and what to do."""
    with open_project(context) as project, progress_bars() as progress:
        status = current_status(project, progress)
    if as_json:
        print_json(status)
        return
    kinds = sorted(status.event_types.items(), key=lambda entry: -entry[1])
    say(f"Preset  {project.settings.preset}")
    say(f"Events  {status.events:,}{_aside(f'{count:,} {name}' for name, count in kinds)}")
    built_in = Settings(preset=project.settings.preset).declared_types
    _say_fields(f"Items   {status.items:,}", status.item_fields, built_in("item"))
    _say_fields(f"Users   {status.users:,}", status.user_fields, built_in("user"))
    say(f"Model   {f'{status.model.name}, trained {to_the_second(status.model.created)}' if status.model else 'none'}")
    for sentence in status.model.notes if status.model else ():
        say(f"        {sentence}")
    for problem in status.problems:
        say(f"\nProblem {problem.problem}\nCure    {problem.cure}")


def _say_fields(heading: str, fields: Mapping[str, FieldType], built_in: Collection[str]) -> None:
    """Built-in fields are set apart, since every project has them whether or not its data does."""
    say(heading + _aside(f"{name}: {kind}" for name, kind in fields.items() if name not in built_in))
    say(f"        Built in, used or not: {', '.join(built_in)}")


def _aside(parts: Iterable[str]) -> str:
    joined = ", ".join(parts)
    return f" ({joined})" if joined else ""
