"""`nextpick search`."""

import time
from typing import Annotated

import typer

from nextpick.cli.output import AsJson, note, print_json, print_table, progress_bars
from nextpick.cli.request_options import Count, FilterText, Params, checked_request
from nextpick.cli.wiring import open_project
from nextpick.core.errors import InvalidInput
from nextpick.search.request import Search


def search_command(
    context: typer.Context,
    words: Annotated[list[str] | None, typer.Argument(help="What to look for.")] = None,
    user: Annotated[str | None, typer.Option(help="Reorder the matches for this user.")] = None,
    scenario: Annotated[str | None, typer.Option(help="A scenario whose filter and rules apply.")] = None,
    count: Count = 10,
    filter: FilterText = None,
    param: Params = None,
    rebuild: Annotated[bool, typer.Option("--rebuild", help="Make the index afresh first.")] = False,
    as_json: AsJson = False,
) -> None:
    """Find items by their words."""
    if not words and not rebuild:
        raise InvalidInput("Say what to look for, as in `nextpick search gala apples`.")
    asked = checked_request(
        Search, param, q=" ".join(words or ()), user=user, scenario=scenario, count=count, filter=filter
    )
    with open_project(context) as project:
        with progress_bars() as progress:
            project.follower.catch_up(progress)
            if rebuild:
                project.search_index.rebuild(progress)
            project.search_index.catch_up(progress)
        if not words:
            note("The search index is rebuilt.")
            return
        found = project.search(asked, asked.request(), time.time())
        titles = [(project.follower.document("item", hit.id) or {}).get("title") for hit in found.items]
    if as_json:
        print_json(found)
    elif found.items:
        rows = enumerate(zip(found.items, titles, strict=True), 1)
        print_table(
            ["#", "Item", "Title", "Score"], [(rank, hit.id, title, f"{hit.score:.3f}") for rank, (hit, title) in rows]
        )
        if found.note:
            note(found.note)
    else:
        note(f"No eligible item matches. {found.note or ''}".strip())
