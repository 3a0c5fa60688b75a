"""`nextpick recommend`."""

import time
from typing import Annotated

import typer

from nextpick.cli.explanations import explanation_lines
from nextpick.cli.output import AsJson, note, print_json, print_table, progress_bars, say
from nextpick.cli.request_options import (
    Count,
    FilterText,
    ItemsInView,
    Params,
    ScenarioName,
    ScoreText,
    checked_request,
)
from nextpick.cli.wiring import open_project
from nextpick.core.requests import Request


def recommend_command(
    context: typer.Context,
    user: Annotated[str | None, typer.Argument(help="A user's id. Leave it out for a visitor.")] = None,
    scenario: ScenarioName = None,
    item: ItemsInView = None,
    count: Count = 10,
    filter: FilterText = None,
    score: ScoreText = None,
    param: Params = None,
    explain: Annotated[bool, typer.Option("--explain", help="Show what put each item in its place.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show what a user would be offered now."""
    asked = {"user": user, "scenario": scenario, "items": item or [], "count": count, "filter": filter, "score": score}
    request = checked_request(Request, param, explain=explain, **asked)
    with open_project(context) as project:
        with progress_bars() as progress:
            project.follower.catch_up(progress)
        if as_json:
            print_json(project.recommend(request, time.time()))
            return
        # An operator's look must not use up what a feed may serve the user only once.
        live = project.experiments.scenario_for(request.scenario, request.user).scenario
        answer = (
            project.scenarios.preview(live, request, time.time())
            if live.remembers_served
            else project.recommend(request, time.time())
        )
        if user is not None and project.follower.document("user", user) is None:
            note(f'"{user}" is not a known user, so this is what a new one gets.')
        titles = [(project.follower.document("item", entry.id) or {}).get("title") for entry in answer.items]
    rows = [
        (rank, entry.id, title, f"{entry.score:.3f}", entry.reason)
        for rank, (entry, title) in enumerate(zip(answer.items, titles, strict=True), start=1)
    ]
    if rows:
        print_table(["#", "Item", "Title", "Score", "Reason"], rows)
    else:
        note("There is nothing to offer. `nextpick status` shows what the project holds.")
    for rank, (entry, title) in enumerate(zip(answer.items, titles, strict=True), start=1):
        if entry.explanation:
            say("\n  ".join((f"\n{rank}. {title or entry.id}", *explanation_lines(entry.explanation))))
    if answer.note:
        note(answer.note)
