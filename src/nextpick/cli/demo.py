"""`nextpick demo`."""

import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from nextpick.cli.init import create_project
from nextpick.cli.layout import settings_path
from nextpick.cli.output import print_table, say
from nextpick.cli.serving.port import reserved
from nextpick.core.errors import Conflict, InvalidInput

if TYPE_CHECKING:
    from nextpick.demos.kit import Demo

HOST, _USUAL_PORT = "127.0.0.1", 8700
_COMPILE = "from nextpick.engine.warm_up import warm_up; warm_up(); import nextpick.api.app"


def demo_command(
    context: typer.Context,
    name: Annotated[Literal["shop", "films", "reader", "people"], typer.Argument(help="The site to run.")] = "shop",
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help=f"Unset, it is {_USUAL_PORT}, or a free one if that is taken.")
    ] = None,
    data: Annotated[
        Path | None,
        typer.Option(
            metavar="PATH",
            help="For shop, a folder with The Complete Journey as Parquet. For films, MovieLens as a folder or a zip. "
            "For reader, a folder of feeds or an OPML file.",
        ),
    ] = None,
    database: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            envvar="NEXTPICK_DEMO_DATABASE",
            help="The site's own database, as an SQLAlchemy URL. Unset, it is a temporary SQLite file.",
        ),
    ] = None,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Do not open the site.")] = False,
) -> None:
    """Run a working site with nextpick behind it, in a temporary folder. Your own project is not touched."""
    # Taken first, so that a port in use is refused before the training.
    with reserved(HOST, _usual_port() if port is None else port) as (_, port), _temporary_folder() as folder:
        root, database = folder / "nextpick", database or f"sqlite:///{folder / 'site.db'}"
        with _compiling_meanwhile(), _explaining():
            from nextpick.demos.kit import Terminal
            from nextpick.demos.kit.database import open_database

            prepare = import_module(f"nextpick.demos.{name}.demo").prepare
            demo: Demo = prepare(folder, data and data.expanduser(), Terminal(say, print_table))
            open_database(database, demo.blueprint.name, demo.blueprint.tables).dispose()
            _set_up(context, root, demo)
        from nextpick.cli.demo_servers import serve_both

        serve_both(demo, root, HOST, port, database, browser=not no_browser)


def _usual_port() -> int:
    try:
        with reserved(HOST, _USUAL_PORT):
            return _USUAL_PORT
    except Conflict:
        return 0


@contextmanager
def _temporary_folder() -> Iterator[Path]:
    # By default SIGTERM would end the process before the folder is removed.
    previous = signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    try:
        with TemporaryDirectory(prefix="nextpick-demo-") as folder:
            yield Path(folder)
    finally:
        signal.signal(signal.SIGTERM, previous)


@contextmanager
def _compiling_meanwhile() -> Iterator[None]:
    """After an install, a second process fills the caches of kernels and bytecode that this one is about to need."""
    # Its output is dropped, since whatever fails there fails again here.
    quiet = subprocess.DEVNULL
    with subprocess.Popen([sys.executable, "-P", "-c", _COMPILE], stdout=quiet, stderr=quiet) as compiler:
        try:
            yield
        except BaseException:
            compiler.terminate()
            raise


@contextmanager
def _explaining() -> Iterator[None]:
    from nextpick.demos.kit import DemoError

    try:
        yield
    except DemoError as error:
        raise InvalidInput(str(error)) from None


def _set_up(context: typer.Context, root: Path, demo: "Demo") -> None:
    import tomli_w

    create_project(root, demo.preset)
    settings_path(root).write_text(tomli_w.dumps({"preset": demo.preset, **demo.settings}), encoding="utf-8")
    nextpick = context.find_root().command
    for command in demo.commands:
        # Both options are given, so that neither comes from the user's environment.
        arguments = [*map(str, command), "--dir", str(root), "--project", "default"]
        with nextpick.make_context("nextpick", arguments) as step:
            nextpick.invoke(step)
