"""`nextpick warehouse`."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nextpick.cli.layout import settings_in
from nextpick.cli.output import AsJson, note, print_json, print_table, progress_bars, say, to_the_second
from nextpick.cli.wiring import data_folder, open_project, project_name
from nextpick.control.project import Project
from nextpick.core.errors import InvalidInput, NotFound, did_you_mean

if TYPE_CHECKING:
    from nextpick.warehouse.archive import Archive

_ROWS_SHOWN = 50

warehouse_app = typer.Typer(help="Archive the log in Parquet, and turn SQL over it into fields.", no_args_is_help=True)


@contextmanager
def _writing(project: Project, root: Path) -> Iterator["Archive"]:
    from nextpick.warehouse.opening import open_archive

    with open_archive(project, root) as archive:
        with archive.locked(wait=0) as free:
            if not free:
                note("Waiting for the warehouse's other writer to finish its round...")
        with archive.locked():
            yield archive


@warehouse_app.command("sync")
def sync_command(context: typer.Context) -> None:
    """Add what the archive lacks of the log, carry out erasures, and write back the fields that are due."""
    from nextpick.warehouse.following import copy_log
    from nextpick.warehouse.rounds import finish_round

    root = data_folder(context)
    with open_project(context) as project, _writing(project, root) as archive:
        with progress_bars() as progress:
            records, removed = copy_log(project, archive, time.time(), progress)
        failures = finish_round(project, archive, root, time.time())
        say(f"{archive.files.url} is level with the log. Records read: {records:,}. Rows removed: {removed:,}.")
    if failures:
        raise InvalidInput("\n".join(failures))


@warehouse_app.command("stream")
def stream_command(
    context: typer.Context,
    once: Annotated[bool, typer.Option("--once", help="Stop after what the topic holds now.")] = False,
) -> None:
    """Archive the Kafka topic with Spark Structured Streaming, until stopped."""
    from nextpick.cli.warehouse_streaming import stream_once, stream_until_stopped

    with open_project(context) as project:
        if project.settings.warehouse.path and not project.settings.warehouse.uses_spark:
            raise InvalidInput('The servers write this archive. To stream it, set engine = "spark" under [warehouse].')
        (stream_once if once else stream_until_stopped)(project, data_folder(context))


@warehouse_app.command("features")
def features_command(
    context: typer.Context,
    names: Annotated[list[str] | None, typer.Argument(help="As the settings list them. Unset, all.")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Take over fields that hold other values.")] = False,
) -> None:
    """Run the features' SQL over the archive now, and write the changes to users and items."""
    from nextpick.warehouse.archive import STREAM
    from nextpick.warehouse.features import feature_names
    from nextpick.warehouse.following import copy_log, follow_log
    from nextpick.warehouse.rounds import compute_feature

    root = data_folder(context)
    with open_project(context) as project:
        if not (listed := feature_names(project.settings)):
            raise InvalidInput('There are no features. Under [warehouse], set features = ["active_hours"], for one.')
        for name in names or ():
            if name not in listed:
                raise NotFound(
                    f'"{name}" is not among the features under [warehouse].{did_you_mean(name, listed)} '
                    f"They are: {', '.join(listed)}."
                )
        with _writing(project, root) as archive:
            streamed = project.settings.warehouse.uses_spark and STREAM in archive.state.done
            (follow_log if streamed else copy_log)(project, archive, time.time())
            for name in names or listed:
                done = compute_feature(project, archive, name, root, time.time(), overwrite=overwrite)
                skipped = f" Unknown or deleted, and skipped: {done.skipped:,}." if done.skipped else ""
                fields, whom = ", ".join(done.fields), f"{done.subject.title()}s"
                say(f"{name} ({fields}). Rows: {done.rows:,}. {whom} changed: {done.changed:,}.{skipped}")


@warehouse_app.command("sql")
def sql_command(
    context: typer.Context,
    query: Annotated[str, typer.Argument(help="A query, or a .sql file.")],
    as_json: AsJson = False,
) -> None:
    """Show a query's result, and write nothing back."""
    from nextpick.warehouse.features import read_sql, run_query

    sql = read_sql(Path(query)) if query.lower().endswith(".sql") else query
    with open_project(context) as project, _writing(project, data_folder(context)) as archive:
        result = run_query(archive, sql, time.time())
    if as_json:
        print_json(result.to_dicts())
        return
    print_table(result.columns, result.head(_ROWS_SHOWN).rows())
    if len(result) > _ROWS_SHOWN:
        note(f"These are the first {_ROWS_SHOWN} of {len(result):,} rows. --json prints them all.")


@warehouse_app.command("ddl")
def ddl_command(context: typer.Context) -> None:
    """Print the statements that make the archive's tables in Hive or Spark SQL."""
    from nextpick.warehouse.opening import location_of, url_of
    from nextpick.warehouse.tables import hive_statements

    root, name = data_folder(context), project_name(context)
    url = url_of(location_of(settings_in(root, name).warehouse, root, name))
    say("\n".join(f"{statement};" for statement in hive_statements(url, f"nextpick_{name.replace('-', '_')}")))


@warehouse_app.command("status")
def status_command(context: typer.Context, as_json: AsJson = False) -> None:
    """Show when the archive was last written, and whether any erasure has yet to reach it."""
    from nextpick.warehouse.archive import State, read_state
    from nextpick.warehouse.following import removals_waiting
    from nextpick.warehouse.opening import open_archive

    with open_project(context) as project, open_archive(project, data_folder(context), rows=False) as archive:
        state = read_state(archive.files) or State()
        waiting = removals_waiting(project.log, state.followed)
    done = {work: to_the_second(at) for work, at in state.done.items()}
    if as_json:
        print_json({"url": archive.files.url, "removals_waiting": waiting, "done": done})
    else:
        say(f"{archive.files.url}\nErasures and retractions waiting: {waiting:,}.")
        print_table(["Work", "Last done"], done.items())


def erase_from_archive(project: Project, root: Path) -> None:
    """For `users erase` and `users purge`, which cannot count on a running writer."""
    if project.settings.warehouse.path is None:
        return
    if project.settings.warehouse.uses_spark:
        note("The warehouse follows at the streaming job's next round, or at `nextpick warehouse sync`.")
        return
    from nextpick.warehouse.following import copy_log

    with _writing(project, root) as archive:
        copy_log(project, archive, time.time())


def delete_archive(project: Project, root: Path) -> None:
    """For `projects delete`. It leaves whatever else is in the archive's folder."""
    if project.settings.warehouse.path is not None:
        from nextpick.warehouse.opening import open_archive

        with open_archive(project, root, rows=False) as archive:
            archive.destroy()
