"""Puts the HTTP application together: our own routers, Gorse's, and any pages."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from litestar import Litestar, Router

from nextpick.api.gorse.routes import router as gorse_router
from nextpick.api.http import (
    apps,
    browsers,
    docs,
    documents,
    events,
    experiments,
    feeds,
    health,
    jobs,
    lists,
    matches,
    metrics,
    readers,
    recommend,
    scenarios,
    search,
    token,
    user_data,
    why,
)
from nextpick.api.http import keys as key_routes
from nextpick.api.http.access import check_guarded, key_guard
from nextpick.api.http.edge import Edge
from nextpick.api.http.exchange import Service
from nextpick.api.http.meters import Meters
from nextpick.api.http.overload import bound_other_threads
from nextpick.api.http.problems import problem_response
from nextpick.control.gate import Gate
from nextpick.control.keys import Keys
from nextpick.control.project import Project
from nextpick.core.access_settings import OperationsSettings


def create_app(
    projects: Mapping[str, Project],
    keys: Keys,
    on_shutdown: Sequence[Callable[[], object]] = (),
    *,
    pages: Sequence[Router] = (),
    operations: OperationsSettings | None = None,
    metrics_folder: Path | None = None,
    is_opening: Callable[[str], bool] = lambda name: False,
    is_draining: Callable[[], bool] = lambda: False,
) -> Litestar:
    """`projects` may change while the application runs. The workers of one server share a `metrics_folder`."""
    routers = [
        recommend.router,
        events.router,
        documents.router_for("item"),
        documents.router_for("user"),
        scenarios.router,
        experiments.router,
        search.router,
        matches.router,
        why.router,
        feeds.router,
        readers.router,
        lists.router,
        user_data.router,
        browsers.router,
        token.router,
        apps.router,
        key_routes.router,
        jobs.router,
        metrics.router,
        health.router,
    ]
    app = Edge(
        [*routers, *pages, gorse_router, docs.router_describing(routers)],
        before_request=key_guard,
        exception_handlers={Exception: problem_response},
        on_startup=[bound_other_threads],
        on_shutdown=on_shutdown,
        # Each route's limit is applied by read_body, whose refusal states it.
        request_max_body_size=None,
        openapi_config=None,
        logging_config=None,
    )
    check_guarded(app)
    meters = Meters(metrics_folder or keys.database.shared_folder / "metrics")
    operations = operations or OperationsSettings()
    app.service = Service(projects, Gate(keys.database), meters, operations, is_opening, is_draining)
    return app
