"""`nextpick inputs`."""

import time
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nextpick.cli.failures import explained
from nextpick.cli.output import AsJson, note, print_json, print_table, say, to_the_second
from nextpick.cli.wiring import open_project
from nextpick.control.project import Project
from nextpick.core.errors import NotFound, did_you_mean

if TYPE_CHECKING:
    from nextpick.connectors.inputs.bookmark import Standing

inputs_app = typer.Typer(help="Follow Kafka topics, log files and MySQL tables.", no_args_is_help=True)

_NONE = "No input is declared. Add one under [inputs] in nextpick.toml."


@inputs_app.command("run")
def run_command(
    context: typer.Context,
    names: Annotated[list[str] | None, typer.Argument(metavar="[NAME]...", help="Unset, all of them.")] = None,
    once: Annotated[bool, typer.Option("--once", help="Store what the inputs hold now, and end.")] = False,
) -> None:
    """Follow inputs until interrupted. A running server does this by itself."""
    from nextpick.cli.serving.logs import log_to_standard_error
    from nextpick.control.erasure import purge_everything

    with open_project(context) as project:
        chosen = _chosen(project, names or [])
        log_to_standard_error(project.settings.operations)
        failed = [name for name in chosen if not _catch_up(project, name)] if once else _follow(project, chosen)
        if project.log.erasures().positions:
            purge_everything(project, time.time())
    if failed:
        raise typer.Exit(1)


@inputs_app.command("list")
def list_command(context: typer.Context, as_json: AsJson = False) -> None:
    """Show each input's position, lag, counts and last fault."""
    from nextpick.connectors.inputs.bookmark import Bookmark

    with open_project(context) as project:
        bookmarks = [Bookmark(project, name) for name in project.settings.inputs.by_name()]
        rows = [{"name": each.name, "kind": each.kind, **_described(each.standing())} for each in bookmarks]
    if as_json:
        print_json(rows)
    elif not rows:
        note(_NONE)
    else:
        shown = ("name", "kind", "state", "position", "lag", "stored", "duplicates", "rejected", "heard")
        print_table([name.capitalize() for name in shown], ([row[name] for name in shown] for row in rows))
        for row in rows:
            if fault := row["last_fault"]:
                say(f"{row['name']}, {fault['time']}: {fault['text']}")


@inputs_app.command("rewind")
def rewind_command(context: typer.Context, name: Annotated[str, typer.Argument(help="The input.")]) -> None:
    """Read an input again from its start, as after correcting its mapping. What is stored already counts once."""
    from nextpick.connectors.inputs.bookmark import Bookmark

    with open_project(context) as project:
        Bookmark(project, _chosen(project, [name])[0]).rewind()
    say(f'"{name}" will be read from its start.')


def _chosen(project: Project, names: list[str]) -> list[str]:
    if not (declared := project.settings.inputs.by_name()):
        raise NotFound(_NONE)
    for name in names:
        if name not in declared:
            raise NotFound(f'There is no input "{name}".{did_you_mean(name, declared)} See `nextpick inputs list`.')
    return [name for name in declared if not names or name in names]


def _catch_up(project: Project, name: str) -> bool:
    from nextpick.connectors.inputs.bookmark import Bookmark
    from nextpick.connectors.inputs.running import catch_up

    before = (bookmark := Bookmark(project, name)).standing()
    try:
        catch_up(project, name, explained)
    except Exception as error:  # noqa: BLE001 (the other inputs still get their turn)
        note(f'Error: Input "{name}" failed. {explained(error)}')
        return False
    after = bookmark.standing()
    say(
        f"{name}: stored {after.stored - before.stored:,}, already stored {after.duplicates - before.duplicates:,}, "
        f"rejected {after.rejected - before.rejected:,}. Lag: {after.lag}."
    )
    return True


def _follow(project: Project, names: list[str]) -> list[str]:
    import signal
    from threading import Event, Thread

    from nextpick.connectors.inputs.running import follow

    stopping = Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    threads = [Thread(target=follow, args=(project, name, stopping, explained), name=name) for name in names]
    for thread in threads:
        thread.start()
    note(f"Following {', '.join(names)}. Press Ctrl-C to stop.")
    for thread in threads:
        thread.join()
    return []


def _described(standing: "Standing") -> dict[str, Any]:
    from nextpick.connectors.inputs.bookmark import BEAT

    fault, heard = standing.last_fault, standing.heard
    is_alive = heard is not None and time.time() - heard < 6 * BEAT
    return {
        "state": "new" if heard is None else "failing" if standing.failing else "active" if is_alive else "silent",
        "position": standing.place,
        "lag": standing.lag,
        "stored": standing.stored,
        "duplicates": standing.duplicates,
        "rejected": standing.rejected,
        "heard": None if heard is None else to_the_second(heard),
        "last_fault": fault and {"time": to_the_second(fault.time), "text": fault.text},
    }
