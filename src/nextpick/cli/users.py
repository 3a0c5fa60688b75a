"""`nextpick users`."""

import time
from typing import Annotated

import typer

from nextpick.cli.output import note, print_json, progress_bars, say
from nextpick.cli.warehouse import erase_from_archive
from nextpick.cli.wiring import data_folder, open_project
from nextpick.core.errors import NotFound
from nextpick.core.intake import checked_id

users_app = typer.Typer(help="Export or erase what is kept about a user.", no_args_is_help=True)


@users_app.command("export")
def export_command(context: typer.Context, user: Annotated[str, typer.Argument(help="A user's id.")]) -> None:
    """Print, as JSON, all that is kept about a user and the guests merged into them."""
    from nextpick.control.user_data import export_user

    with open_project(context) as project:
        print_json(export_user(project, checked_id(user)))


@users_app.command("erase")
def erase_command(context: typer.Context, users: Annotated[list[str], typer.Argument(help="Users' ids.")]) -> None:
    """Erase users, and the guests merged into them, from every answer and file. This cannot be undone."""
    from nextpick.control.erasure import erase_user, purge_everything
    from nextpick.control.user_data import export_user

    ids, unknown = list(dict.fromkeys(map(checked_id, users))), []
    with open_project(context) as project, progress_bars() as progress:
        project.follower.catch_up(progress)
        for user in ids:
            try:
                export_user(project, user)
            except NotFound:
                unknown.append(user)
        for user in ids:
            erase_user(project, user, time.time())
        purge_everything(project, time.time())
        erase_from_archive(project, data_folder(context))
    for user in unknown:
        note(f'Nothing was kept about "{user}". Check the id, unless they were erased before.')
    say(f"Users erased: {len(ids) - len(unknown):,}. Models forget them at the next training.")


@users_app.command("purge")
def purge_command(context: typer.Context) -> None:
    """Finish the erasures that a crashed server left waiting. A running server does this by itself."""
    from nextpick.control.erasure import purge_everything

    with open_project(context) as project:
        finished = purge_everything(project, time.time())
        erase_from_archive(project, data_folder(context))
    say(f"Erasures finished: {finished:,}.")
