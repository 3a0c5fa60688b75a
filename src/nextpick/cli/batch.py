"""`nextpick batch`."""

import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from itertools import chain
from pathlib import Path
from typing import Annotated

import typer

from nextpick.cli.engines import EngineOption, MasterOption, with_engine
from nextpick.cli.output import note, progress_bars, say
from nextpick.cli.wiring import open_project
from nextpick.core import limits
from nextpick.core.errors import NotFound
from nextpick.core.times import parse_duration


def batch_command(
    context: typer.Context,
    file: Annotated[
        Path | None, typer.Argument(help="A .csv, .jsonl or .parquet file to write. Unset, the lists are stored.")
    ] = None,
    scenario: Annotated[str | None, typer.Option(metavar="NAME", help="Unset, for-you.")] = None,
    count: Annotated[int, typer.Option(min=1, max=limits.COUNT, help="How many items a list has.")] = 50,
    active: Annotated[
        str | None, typer.Option(metavar="DURATION", help="Only users with an event in this time, such as 30d.")
    ] = None,
    engine: EngineOption = None,
    master: MasterOption = None,
) -> None:
    """Compute a list for every user, for a file or for the offline route. Nothing counts as served."""
    from nextpick.connectors.files.lists import write_lists
    from nextpick.connectors.files.report import counted
    from nextpick.control import list_making

    within, now, users = None if active is None else parse_duration(active), time.time(), 0

    def tallied(lists: Iterable[list_making.Computed]) -> Iterator[list_making.Computed]:
        nonlocal users
        for each in lists:
            users += 1
            yield each

    with open_project(context) as project, progress_bars() as progress, ExitStack() as running:
        settings, name = (
            with_engine(project.settings, engine, master),
            list_making.scenario_for_lists(project, scenario),
        )
        project.follower.catch_up(progress)
        profiles = list_making.profiles_of(project, now, within)
        if not (first := next(profiles, None)):
            cause = f"No user was active in the last {active}" if active else "The project has no users"
            raise NotFound(f"{cause}, so there is nothing to compute. `nextpick status` shows what it holds.")
        profiles = chain([first], profiles)
        if settings.spark.engine == "spark":
            on_spark = list_making.compute_on_spark(project, settings, profiles, name, count, now, progress)
            computed = tallied(running.enter_context(closing(on_spark)))
        else:
            ids = sorted(user for user, _ in profiles)
            computed = tallied(list_making.compute(project, ids, name, count, now, progress))
        if file:
            rows = write_lists(file, name, computed)
            result = f"Wrote {counted(rows, 'row')} for {counted(users, 'user')} to {file}."
        else:
            stored = list_making.store_computed(project, computed, name, now)
            result = f'Stored {counted(stored, "list")} for "{name}".'
            if stored < users:
                note(f"Users who keep their uploaded list: {users - stored:,}. `nextpick lists clear` removes it.")
    say(result)
