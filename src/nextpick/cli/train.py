"""`nextpick train` and `nextpick models`."""

from typing import Annotated

import typer

from nextpick.cli.engines import EngineOption, MasterOption, with_engine
from nextpick.cli.output import AsJson, note, print_json, print_table, progress_bars, say, to_the_second
from nextpick.cli.status_file import remember_status
from nextpick.cli.wiring import open_project

models_app = typer.Typer(help="List trained models, or go back to an earlier one.", no_args_is_help=True)


def train_command(context: typer.Context, engine: EngineOption = None, master: MasterOption = None) -> None:
    """Train a model on all the events. A running server swaps it in."""
    with open_project(context) as project:
        settings = with_engine(project.settings, engine, master)
        from nextpick.cli.training_turn import train_in_turn

        with progress_bars() as progress:
            outcome = train_in_turn(project, settings, progress)
        say(f"Model {outcome.name} is live." if outcome.published else f"Model {outcome.name} was not published.")
        for sentence in outcome.notes:
            say(sentence)
        # It may have to replay the log, which is no work for Spark's driver.
        if settings.spark.engine == "local":
            remember_status(project)


@models_app.command("list")
def list_command(context: typer.Context, as_json: AsJson = False) -> None:
    """Show the models that are kept, newest first."""
    with open_project(context) as project:
        models = project.models.list()
    if as_json:
        print_json(models)
    elif models:
        rows = [
            (
                model.name,
                "live" if model.live else "",
                to_the_second(model.created),
                f"{model.events:,}",
                "learned" if model.ranker else "blend",
                None if model.ndcg is None else f"{model.ndcg:.4f}",
            )
            for model in models
        ]
        print_table(["Name", "", "Created", "Events", "Ranking", "NDCG"], rows)
    else:
        note("There are no models. Make one with `nextpick train`.")


@models_app.command("rollback")
def rollback_command(
    context: typer.Context,
    name: Annotated[str | None, typer.Argument(help="Unset, it is the one before the live model.")] = None,
) -> None:
    """Make an earlier model the live one. A running server swaps it in."""
    with open_project(context) as project:
        say(f"Model {project.models.roll_back(name).name} is live.")
