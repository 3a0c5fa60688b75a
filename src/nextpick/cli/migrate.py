"""`nextpick migrate`."""

from typing import Annotated

import typer

from nextpick.cli.output import AsJson, note, print_json, print_table, progress_bars, say
from nextpick.cli.wiring import data_folder
from nextpick.core.backend_settings import expanded


def migrate_command(
    context: typer.Context,
    from_state: Annotated[
        str | None, typer.Option(metavar="URL", help="The former `state`, if that was Redis or HBase.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Move every project to the back ends that the settings name, and verify what arrived."""
    from nextpick.cli.migration import ORIGINALS, migrate

    root = data_folder(context)
    with progress_bars() as progress:
        moved = migrate(root, from_state and expanded(from_state), progress)
    rows = [(owner, what, f"{count:,}") for owner, counts in moved.items() for what, count in counts.items()]
    if as_json:
        print_json(moved)
    elif rows:
        print_table(["Project", "Moved and verified", "Count"], rows)
    else:
        say("There was nothing to move. The folder uses the back ends that its settings name.")
    if (root / ORIGINALS).exists():
        note(f"The old files are in {root / ORIGINALS}. Erasure does not reach them: delete them once all is well.")
