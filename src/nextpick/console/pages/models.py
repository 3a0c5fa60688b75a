"""Models: training, the evaluation, what was learned, and going back."""

from nextpick.console.cards import cards
from nextpick.console.routes import Routes
from nextpick.console.visit import Page, Redirect, Visit, show
from nextpick.control.job_kinds import Evaluate, Train
from nextpick.evaluation import findings
from nextpick.evaluation.result import load_evaluation
from nextpick.models.clusters import descriptions
from nextpick.models.registry import ModelRegistry

routes = Routes()


@routes.page("/models")
def models_page(visit: Visit) -> Page:
    project = visit.project
    models, jobs = project.models.list(), visit.jobs.list(project.name)
    live = next((model for model in models if model.live), None)
    with project.follower.reading() as engine:
        model = engine.model
    clusters = descriptions(model.parts["clusters"]) if "clusters" in model.parts else []
    evaluation = load_evaluation(project.folder)
    groups = findings.shown_groups(evaluation) if evaluation else []
    metrics = {metric.field: metric for metric in findings.METRICS}
    return show(
        "models",
        models=models,
        live=live,
        # A worker takes a model up within a second or so. Until then its clusters are the last model's.
        is_swapping=bool(live and live.name != model.name and visit.now - _published(visit) < 30),
        training=next((job for job in jobs if isinstance(job.work, Train)), None),
        evaluating=next((job for job in jobs if isinstance(job.work, Evaluate)), None),
        clusters=clusters,
        titles=cards(project, [item for cluster in clusters for item in cluster.items]),
        evaluation=evaluation,
        groups=groups,
        group=next((group for group in groups if group.name == visit.text("group")), groups[0] if groups else None),
        metric=metrics.get(visit.text("metric"), findings.METRICS[0]),
        metric_tabs=[(metric.field, visit.say.name(metric.label)) for metric in findings.METRICS],
        group_tabs=[(group.name, visit.say.name(findings.GROUP_TITLES[group.name])) for group in groups],
        findings=findings,
    )


@routes.action("/models/train")
def train(visit: Visit) -> Redirect:
    visit.jobs.start(visit.project.name, Train(), visit.now)
    return Redirect(visit.url("/models"))


@routes.action("/models/evaluate")
def evaluate(visit: Visit) -> Redirect:
    visit.jobs.start(visit.project.name, Evaluate(), visit.now)
    return Redirect(visit.url("/models"))


@routes.action("/models/rollback")
def roll_back(visit: Visit) -> Redirect:
    model = visit.project.models.roll_back(visit.text("name"))
    return Redirect(visit.url("/models"), visit.say("Model {name} is live.", name=model.name))


@routes.action("/jobs/cancel")
def cancel(visit: Visit) -> Redirect:
    job = visit.jobs.cancel(visit.project.name, visit.text("job"), visit.now)
    if job.work.lane == "files":
        return Redirect(visit.url("/import/file", job=job.id))
    return Redirect(
        visit.url("/models") if isinstance(job.work, Train | Evaluate) else visit.url("/replay", job=job.id)
    )


def _published(visit: Visit) -> float:
    return (ModelRegistry(visit.project.folder).folder / "live").stat().st_mtime
