"""`nextpick experiments`."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeAlias

import typer

from nextpick.cli.output import AsJson, note, print_json, print_table, progress_bars, say
from nextpick.cli.scenario_files import load_document, load_scenario
from nextpick.cli.wiring import open_project
from nextpick.core.errors import InvalidInput, refusals_about

if TYPE_CHECKING:
    from nextpick.control.experiments import Experiments
    from nextpick.experiments.findings import Findings

experiments_app = typer.Typer(
    help="Replay a draft scenario, test it on users, and act on the result.", no_args_is_help=True
)

Name: TypeAlias = Annotated[str, typer.Argument(help="An experiment's name.")]


@experiments_app.command("replay")
def replay_command(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(help="A .toml or .json file that holds the draft scenario.")],
    scenario: Annotated[
        str | None, typer.Option(help="The live one. Unset, the file's `name` key, or else the file's own name.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Compare a draft with the live scenario on past events. Nothing changes."""
    own_name, draft = load_scenario(file)
    with open_project(context) as project, progress_bars() as progress:
        if scenario is None and project.scenarios.find(own_name) is None:
            raise InvalidInput(f'There is no scenario "{own_name}" to compare {file} with. Name one with --scenario.')
        project.follower.catch_up(progress)
        with refusals_about(file):
            project.scenarios.check(draft, time.time())
        replayed = project.experiments.replay(scenario or own_name, draft, progress)
    if as_json:
        print_json(replayed)
        return
    say(f"{replayed.moments:,} choices by {replayed.users:,} users since {replayed.cutoff}, with 95% intervals:")
    rows = [
        (
            name,
            *(f"{e.value:.3f} ({e.low:.3f} to {e.high:.3f})" for e in (side.ndcg, side.hit_rate, side.coverage)),
            f"{side.empty:.1%}",
        )
        for name, side in (("live", replayed.live), ("draft", replayed.draft))
    ]
    print_table(["", "NDCG", "Hit rate", "Coverage", "Empty"], rows)
    say(f"\n{replayed.verdict} {replayed.overlap:.0%} of their items are the same.")
    say("\n".join(replayed.notes))


@experiments_app.command("start")
def start_command(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(help="A .toml or .json file that defines the test.")],
    as_json: AsJson = False,
) -> None:
    """Start an A/B test, at once. Without a `name` key, it takes the file's own name."""
    from nextpick.experiments.definition import read_definition

    document = {"name": file.stem} | load_document(file, "an experiment")
    with refusals_about(file):
        definition = read_definition(document)
    with open_project(context) as project:
        with progress_bars() as progress:
            project.follower.catch_up(progress)
        with refusals_about(file):
            started = project.experiments.start(definition, time.time())
    if as_json:
        print_json(started)
    else:
        split = ", ".join(f"{variant.name} {variant.share:.0%}" for variant in started.variants)
        say(f'"{started.name}" is running on "{started.scenario}": {split}.')


@experiments_app.command("list")
def list_command(context: typer.Context, as_json: AsJson = False) -> None:
    """Show the experiments, newest first."""
    with open_project(context) as project:
        found = project.experiments.all()
    if as_json:
        print_json(found)
    else:
        rows = [(each.name, each.scenario, each.state, each.winner, each.started, each.ended) for each in found]
        print_table(["Name", "Scenario", "State", "Promoted", "Started", "Ended"], rows)


@experiments_app.command("report")
def report_command(context: typer.Context, name: Name, as_json: AsJson = False) -> None:
    """Show what a test has found. It is safe to look as often as you like."""
    with _up_to_date(context, name) as experiments:
        findings = experiments.report(name, time.time())
    (print_json if as_json else _print_findings)(findings)


@experiments_app.command("promote")
def promote_command(
    context: typer.Context,
    name: Name,
    variant: Annotated[str | None, typer.Argument(help="Unset, the one that has won.")] = None,
) -> None:
    """End a test, and make one of its variants the live scenario."""
    with _up_to_date(context, name) as experiments:
        findings = experiments.promote(name, variant, time.time())
    ended = findings.experiment
    say(f'"{ended.scenario}" is now the variant "{ended.winner}" for everyone.')
    if findings.best != ended.winner:
        note(f"It had not won. {findings.verdict}")


@experiments_app.command("rollback")
def rollback_command(context: typer.Context, name: Name) -> None:
    """End a test, and give everyone the live scenario again."""
    with _up_to_date(context, name) as experiments:
        ended = experiments.roll_back(name, time.time()).experiment
    say(f'"{ended.scenario}" is version {ended.version} again for everyone.')


@contextmanager
def _up_to_date(context: typer.Context, name: str) -> Iterator["Experiments"]:
    with open_project(context) as project:
        if project.experiments.get(name).state == "running":
            with progress_bars() as progress:
                project.attribution.catch_up(time.time(), progress)
        yield project.experiments


def _print_findings(findings: "Findings") -> None:
    from nextpick.experiments.findings import LABELS, shown

    test, arms = findings.experiment, findings.variants
    state = f"{test.state} at {test.ended}" if test.ended else f"running since {test.started}"
    say(f'"{test.name}" on "{test.scenario}", {state}\n')
    rows = [["Users", *(f"{arm.users:,}" for arm in arms)], ["Lists", *(f"{arm.lists:,}" for arm in arms)]]
    for metric, label in LABELS.items():
        rows.append([label + " (goal)" * (metric == test.goal)])
        for measure in (arm.metrics[metric] for arm in arms):
            cell = shown(metric, measure.value)
            if gap := measure.difference:
                cell += f" ({shown(metric, gap.low, '+')} to {shown(metric, gap.high, '+')}) {measure.finding}"
            rows[-1].append(cell)
    print_table(["", *(f"{arm.name} ({arm.share:.0%})" for arm in arms)], rows)
    if any(measure.difference for arm in arms for measure in arm.metrics.values()):
        say("In brackets: the difference from the control, as a 95% interval that holds at every look.")
    say("\n".join(["", findings.verdict, *findings.warnings]))
