"""`nextpick expire`."""

import time
from typing import Annotated

import typer

from nextpick.cli.layout import settings_path
from nextpick.cli.output import AsJson, print_json, print_table, progress_bars
from nextpick.cli.wiring import data_folder, open_project
from nextpick.control.retention_schedule import expiry_turn
from nextpick.core.errors import InvalidInput


def expire_command(
    context: typer.Context,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count what would go.")] = False,
    as_json: AsJson = False,
) -> None:
    """Remove what is older than the retention settings allow. A running server does this daily."""
    from nextpick.control.retention import expire

    with open_project(context) as project, progress_bars() as progress:
        if not project.settings.retention.is_set:
            path = settings_path(data_folder(context), project.name)
            raise InvalidInput(f'Nothing expires yet. Under [retention] in {path}, set a period, as in events = "1y".')
        with expiry_turn(project):
            expired = expire(project, time.time(), progress, dry_run=dry_run)
    if as_json:
        print_json(expired)
    else:
        counts = {
            "Events": expired.events,
            "Edits that later ones replaced": expired.edits,
            "Memories of what was served": expired.served,
            "Computed lists": expired.lists,
        }
        print_table(["Would go" if dry_run else "Removed", "Count"], [(what, f"{n:,}") for what, n in counts.items()])
