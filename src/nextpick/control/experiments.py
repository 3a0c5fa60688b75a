"""A project's A/B tests: started, served, reported on and ended."""

import secrets
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

import msgspec
from msgspec.structs import replace
from sqlalchemy import func, insert, select, update

from nextpick.control.database import Cached
from nextpick.control.experiment_rows import ROWS, running_on
from nextpick.control.scenario_documents import as_document, read_scenario
from nextpick.control.scenarios import MOST_SCENARIOS
from nextpick.control.variants import variant_scenario
from nextpick.core.errors import Conflict, InvalidInput, NotFound, did_you_mean
from nextpick.core.progress import Progress, silently
from nextpick.core.times import format_time
from nextpick.experiments.definition import Definition, Experiment, Variant, arm_of, shares_of
from nextpick.experiments.findings import Findings, judge
from nextpick.experiments.tallies import tallies
from nextpick.ranking.scenario import Scenario

if TYPE_CHECKING:
    from nextpick.control.project import Project
    from nextpick.experiments.replay import Replayed


class Serving(NamedTuple):
    """The scenario that one user gets. `test` is the experiment's number, or 0 for a user who is in none."""

    name: str
    version: int
    scenario: Scenario
    test: int = 0
    experiment: str = ""
    arm: int = 0
    variant: str = ""


class _Split(NamedTuple):
    salt: str
    shares: list[float]
    arms: list[Serving]


class _Stored(NamedTuple):
    number: int
    experiment: Experiment
    findings: Findings | None


class Experiments:
    def __init__(self, project: "Project") -> None:
        self._project, self._scenarios, self._database = project, project.scenarios, project.control
        self._own = ROWS.c.project == project.name
        self._numbers = Cached(self._database, self._load_numbers)
        # Each scenario asked for since the last change, with the number of its test.
        self._known: Cached[dict[str | None, tuple[Serving, int | None]]] = Cached(self._database, dict)
        # The engine's caches know a scenario by its identity.
        self._split = lru_cache(MOST_SCENARIOS)(self._load_split)

    def scenario_for(self, name: str | None, user: object) -> Serving:
        """A request with no user gets the live scenario, and is in no test: nothing would keep it in one variant."""
        if (found := (known := self._known.get()).get(name)) is None:
            live = self._scenarios.live(name)
            found = known[name] = Serving(*live), self._numbers.get()[0].get(live.name)
        serving, number = found
        if user is None or not number:
            return serving
        salt, shares, arms = self._split(number)
        return arms[arm_of(str(user), salt, shares)]

    def running(self) -> dict[int, bool]:
        """For each experiment's number, whether it runs."""
        return self._numbers.get()[1]

    def all(self) -> list[Experiment]:
        """Newest first."""
        with self._database.transaction(writing=False) as connection:
            found = connection.scalars(select(ROWS.c.experiment).where(self._own).order_by(ROWS.c.number.desc())).all()
        return [msgspec.json.decode(each, type=Experiment) for each in found]

    def get(self, name: str) -> Experiment:
        return self._stored(name).experiment

    def start(self, definition: Definition, now: float, salt: str | None = None) -> Experiment:
        """It applies to the next request on every worker. Only a simulation should choose the `salt`."""
        scenario, version, live = self._scenarios.live(definition.scenario)
        variants = [
            Variant(variant.name, share, as_document(variant_scenario(self._scenarios, live, variant, now)))
            for variant, share in zip(definition.variants, shares_of(definition), strict=True)
        ]
        experiment = Experiment(
            name=definition.name,
            scenario=scenario,
            version=version,
            goal=definition.goal,
            description=definition.description,
            variants=variants,
            started=format_time(int(now)),
        )
        with self._database.transaction(writing=True) as connection:
            if other := running_on(connection, self._project.name, scenario):
                raise Conflict(
                    f'The test "{other}" is running on "{scenario}", and a scenario takes one test at a time. '
                    "Promote a variant of it, or roll it back, first."
                )
            if connection.scalar(select(ROWS.c.number).where(self._own, ROWS.c.name == experiment.name)):
                raise Conflict(f'There is an experiment called "{experiment.name}" already. Choose another name.')
            self._scenarios.require_version(connection, scenario, version)
            row = {
                "number": (connection.scalar(select(func.max(ROWS.c.number)).where(self._own)) or 0) + 1,
                "salt": salt or secrets.token_hex(8),
                "experiment": msgspec.json.encode(experiment).decode(),
            }
            connection.execute(
                insert(ROWS).values(project=self._project.name, name=experiment.name, scenario=scenario, **row)
            )
        return experiment

    def report(self, name: str, now: float) -> Findings:
        number, experiment, final = self._stored(name)
        if final:
            return final
        notes = (attribution := self._project.attribution).refresh(now)
        findings = judge(experiment, tallies(attribution.ledger, number, len(experiment.variants), now))
        findings.warnings.extend(notes)
        return findings

    def promote(self, name: str, variant: str | None, now: float) -> Findings:
        """Ends the test, and makes a variant the scenario's next version. Unnamed, it is the one that has won."""
        findings = self._last_report(name, now)
        control, *rivals = findings.experiment.variants
        documents = {rival.name: rival.document for rival in rivals}
        if not (variant := variant or findings.best):
            raise Conflict(
                f"No variant has won, so name the one to promote: {', '.join(documents)}. {findings.verdict}"
            )
        if variant == control.name:
            raise InvalidInput(f'"{variant}" is the control. To keep it, roll the test back.')
        if variant not in documents:
            raise NotFound(f'The test "{name}" has no variant "{variant[:64]}". It has {", ".join(documents)}.')
        return self._end(findings, now, variant, read_scenario(documents[variant]))

    def roll_back(self, name: str, now: float) -> Findings:
        """Ends the test, and gives every user the live scenario again."""
        return self._end(self._last_report(name, now), now, None, None)

    def replay(self, scenario: str, draft: Scenario, progress: Progress = silently) -> "Replayed":
        """Long work: it trains a model."""
        from nextpick.experiments.replay import replay_draft

        live = self._scenarios.live(scenario).scenario
        self._scenarios.check(draft, 0.0)
        return replay_draft(self._project.settings, self._project.log, live, draft, progress)

    def _last_report(self, name: str, now: float) -> Findings:
        if (findings := self.report(name, now)).experiment.state == "running":
            return findings
        ended = findings.experiment
        undo = f' To undo that, roll the scenario "{ended.scenario}" back to version {ended.version}.'
        raise Conflict(f'The test "{name}" is over: it was {ended.state} at {ended.ended}.{undo * bool(ended.winner)}')

    def _end(self, findings: Findings, now: float, winner: str | None, scenario: Scenario | None) -> Findings:
        state = "promoted" if winner else "rolled back"
        ended = replace(findings.experiment, state=state, ended=format_time(int(now)), winner=winner)
        findings = replace(findings, experiment=ended)
        row = {"experiment": msgspec.json.encode(ended).decode(), "findings": msgspec.json.encode(findings).decode()}
        with self._database.transaction(writing=True) as connection:
            still_running = update(ROWS).where(self._own).filter_by(name=ended.name, findings=None)
            if not connection.execute(still_running.values(row)).rowcount:
                raise Conflict(f'The test "{ended.name}" has just been ended by someone else.')
            if scenario:
                change = f'Promoted "{winner}" from the test "{ended.name}"'
                self._scenarios.add_version(connection, ended.scenario, now, change, scenario)
        return findings

    def _stored(self, name: str) -> _Stored:
        query = select(*ROWS.c["number", "experiment", "findings"]).where(self._own, ROWS.c.name == name)
        with self._database.transaction(writing=False) as connection:
            row = connection.execute(query).first()
        if row is None:
            hint = did_you_mean(name, [experiment.name for experiment in self.all()])
            raise NotFound(f'There is no experiment "{name[:64]}".{hint}')
        findings = msgspec.json.decode(row.findings, type=Findings) if row.findings else None
        return _Stored(row.number, msgspec.json.decode(row.experiment, type=Experiment), findings)

    def _load_numbers(self) -> tuple[dict[str, int], dict[int, bool]]:
        query = select(ROWS.c.number, ROWS.c.scenario, ROWS.c.findings.is_(None)).where(self._own)
        with self._database.transaction(writing=False) as connection:
            rows = connection.execute(query).all()
        return {name: number for number, name, runs in rows if runs}, {number: runs for number, _, runs in rows}

    def _load_split(self, number: int) -> _Split:
        query = select(ROWS.c.salt, ROWS.c.experiment).where(self._own, ROWS.c.number == number)
        with self._database.transaction(writing=False) as connection:
            salt, stored = connection.execute(query).one()
        test = msgspec.json.decode(stored, type=Experiment)
        arms = [
            Serving(test.scenario, test.version, read_scenario(variant.document), number, test.name, arm, variant.name)
            for arm, variant in enumerate(test.variants)
        ]
        return _Split(salt, [variant.share for variant in test.variants], arms)
