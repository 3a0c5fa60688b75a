"""The `nextpick` command. Its modules import the numeric stack only inside the commands that need it."""

import os
import sys
from functools import cache
from typing import Any

import typer
from typer.core import TyperGroup
from typer.main import get_command

from nextpick.cli.apps import apps_app
from nextpick.cli.attribution import attribution_command
from nextpick.cli.backup import backup_command, restore_command
from nextpick.cli.batch import batch_command
from nextpick.cli.console import console_app
from nextpick.cli.demo import demo_command
from nextpick.cli.doctor import doctor_command
from nextpick.cli.embed import embed_command
from nextpick.cli.evaluate import evaluate_command
from nextpick.cli.experiments import experiments_app
from nextpick.cli.expire import expire_command
from nextpick.cli.failures import explained
from nextpick.cli.feeds import feeds_app
from nextpick.cli.init import init_command
from nextpick.cli.inputs import inputs_app
from nextpick.cli.keys import keys_app
from nextpick.cli.lists import lists_app
from nextpick.cli.migrate import migrate_command
from nextpick.cli.output import note
from nextpick.cli.projects import projects_app
from nextpick.cli.readers import readers_app
from nextpick.cli.recommend import recommend_command
from nextpick.cli.scenarios import scenarios_app
from nextpick.cli.search import search_command
from nextpick.cli.serve import serve_command
from nextpick.cli.status import status_command
from nextpick.cli.thrift_idl import thrift_idl_command
from nextpick.cli.train import models_app, train_command
from nextpick.cli.transfer import export_command, import_command
from nextpick.cli.users import users_app
from nextpick.cli.warehouse import warehouse_app
from nextpick.cli.why import why_command
from nextpick.cli.wiring import DIR_OPTION, PROJECT_OPTION


class Commands(TyperGroup):
    """Gives every command `--dir` and `--project`, and turns every failure into a message."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        _add_options(self)

    def main(self, *arguments: Any, **settings: Any) -> Any:
        try:
            return super().main(*arguments, **settings)
        except Exception as error:  # noqa: BLE001
            note(f"Error: {explained(error)}")
            raise SystemExit(1) from None


def _add_options(command: Any) -> None:
    command.params += [
        _option(DIR_OPTION, "dir", "The data folder. Unset, it is NEXTPICK_DIR, or else ./nextpick-data."),
        _option(PROJECT_OPTION, "project", "A project in that folder. Unset, it is NEXTPICK_PROJECT, or else default."),
    ]
    for subcommand in getattr(command, "commands", {}).values():
        _add_options(subcommand)


@cache
def _option(key: str, name: str, description: str) -> Any:
    def remember(context: typer.Context, value: str | None) -> None:
        if value == "":
            # Most likely an unset shell variable, which must not send the command to another project.
            raise typer.BadParameter("it is empty. Give it a value, or leave it out.")
        if value is not None:
            context.meta[key] = value

    # Typer makes options only from a function's signature.
    option = typer.Option(
        None, f"--{name}", metavar=name.upper(), help=description, expose_value=False, callback=remember
    )

    def command(value: str | None = option) -> None: ...

    carrier = typer.Typer(add_completion=False)
    carrier.command()(command)
    parameter = get_command(carrier).params[0]
    # Names must differ among a command's parameters.
    parameter.name = key.replace(".", "_")
    return parameter


app = typer.Typer(
    cls=Commands,
    help="A self-hosted, real-time recommendation server.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command("demo")(demo_command)
app.command("init")(init_command)
app.command("import")(import_command)
app.command("export")(export_command)
app.command("train")(train_command)
app.command("recommend")(recommend_command)
app.command("serve")(serve_command)
app.command("status")(status_command)
app.command("evaluate")(evaluate_command)
app.command("why")(why_command)
app.command("search")(search_command)
app.command("batch")(batch_command)
app.command("embed")(embed_command)
app.command("thrift-idl")(thrift_idl_command)
app.command("attribution")(attribution_command)
app.command("doctor")(doctor_command)
app.command("migrate")(migrate_command)
app.command("backup")(backup_command)
app.command("restore")(restore_command)
app.command("expire")(expire_command)
app.add_typer(inputs_app, name="inputs")
app.add_typer(warehouse_app, name="warehouse")
app.add_typer(scenarios_app, name="scenarios")
app.add_typer(experiments_app, name="experiments")
app.add_typer(feeds_app, name="feeds")
app.add_typer(readers_app, name="readers")
app.add_typer(lists_app, name="lists")
app.add_typer(users_app, name="users")
app.add_typer(keys_app, name="keys")
app.add_typer(apps_app, name="apps")
app.add_typer(projects_app, name="projects")
app.add_typer(console_app, name="console")
app.add_typer(models_app, name="models")


def main() -> None:
    # Whatever a command writes, from models to exports, holds users' data.
    os.umask(0o077)
    # OpenMP's threads spin while they wait, which makes training several times slower where cores are shared.
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    app(prog_name="nextpick")
