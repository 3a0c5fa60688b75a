"""`nextpick backup` and `nextpick restore`."""

from pathlib import Path
from typing import Annotated

import typer

from nextpick.cli.output import note, progress_bars, say, to_the_second
from nextpick.cli.wiring import PROJECT_OPTION, data_folder
from nextpick.core.errors import InvalidInput


def backup_command(
    context: typer.Context, file: Annotated[Path, typer.Argument(help="The file to write, such as nextpick.zip.")]
) -> None:
    """Write every project in the folder to one file. A server may go on running."""
    from nextpick.cli.backups.taking import back_up

    file = file.expanduser()
    with progress_bars() as progress:
        contents = back_up(data_folder(context), file, progress)
    say(f"Backed up {', '.join(contents.projects)} to {file} ({file.stat().st_size / 1e6:,.1f} MB).")


def restore_command(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(help="A file that `nextpick backup` wrote.")],
    replace: Annotated[
        bool, typer.Option("--replace", help="Set the folder's present projects aside, and take their place.")
    ] = False,
) -> None:
    """Check a backup, and put its projects in the folder. No server may be running on that."""
    from nextpick.cli.backups.restoring import restore

    if PROJECT_OPTION in context.meta:
        raise InvalidInput("A restore covers every project in the folder. Leave --project out.")
    root = data_folder(context)
    with progress_bars() as progress:
        contents, notes = restore(file.expanduser(), root, progress, replace=replace)
    say(f"Restored {', '.join(contents.projects)} to {root}, as of {to_the_second(contents.created)}.")
    for text in notes:
        note(text)
