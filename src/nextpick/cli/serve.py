"""`nextpick serve`."""

from typing import Annotated

import typer

from nextpick.cli.console import console_invitation
from nextpick.cli.layout import project_names
from nextpick.cli.output import note
from nextpick.cli.wiring import data_folder, open_keys


def serve_command(
    context: typer.Context,
    host: Annotated[str, typer.Option(help="0.0.0.0 lets other machines in.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8700,
    workers: Annotated[int, typer.Option(min=1, max=256, help="Processes that answer requests.")] = 1,
    no_train: Annotated[bool, typer.Option("--no-train", help="Do not retrain in the background.")] = False,
    thrift_port: Annotated[int | None, typer.Option(min=1, max=65535, help="Also speak Thrift, on this port.")] = None,
) -> None:
    """Answer HTTP requests for every project in the folder, and retrain each as data arrives."""
    from nextpick.cli.serving.server import serve

    root = data_folder(context)
    with open_keys(context) as keys:
        has_key = any(key.revoked is None for name in project_names(root) for key in keys.list(name))

    def announce(url: str) -> None:
        note(f"Serving on {url} (try it at {url}/docs). Stop with Ctrl-C.")
        note(console_invitation(root, url))
        if not has_key:
            note("Requests need a key, and there is none. Make one with `nextpick keys create --role server`.")

    note("Starting...")
    serve(
        root,
        host,
        port,
        workers=workers,
        train=not no_train,
        on_ready=announce,
        thrift_port=thrift_port,
    )
