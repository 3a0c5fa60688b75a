"""What is done for each kind of job. This runs in the job's own process, and what it returns is the job's result."""

from typing import Any

from nextpick.control.job_kinds import Check, Evaluate, Import, Replay, Train, Work
from nextpick.control.project import Project
from nextpick.core.progress import Progress


def perform(project: Project, work: Work, progress: Progress) -> object:
    """The result is a dict or a struct. Each kind imports only what it needs, since the process starts afresh."""
    match work:
        case Train():
            from nextpick.cli.training_turn import train_in_turn

            return train_in_turn(project, project.settings, progress)._asdict()
        case Evaluate():
            return _evaluate(project, progress)
        case Replay():
            from nextpick.control.scenario_documents import read_scenario

            return project.experiments.replay(work.scenario, read_scenario(work.draft), progress)
        case Import():
            from nextpick.cli.serving.job_imports import import_upload

            return import_upload(project, work, progress)
        case Check():
            from nextpick.cli.serving.job_imports import check_upload

            return check_upload(project, work, progress)


def _evaluate(project: Project, progress: Progress) -> dict[str, Any]:
    from nextpick.evaluation.result import load_evaluation, save_evaluation
    from nextpick.training.assessment import assess

    # A result from a later release is refused before minutes of work.
    load_evaluation(project.folder)
    evaluation = assess(project.settings, project.log, progress)
    save_evaluation(project.folder, evaluation)
    return {"evaluation": evaluation}
