"""/health."""

from litestar import Router, get, head
from msgspec import Struct

from nextpick.api.http.access import HttpRequest
from nextpick.api.http.exchange import exchange_of
from nextpick.api.http.overload import Threads
from nextpick.api.http.reading import is_remote
from nextpick.control.project import DEFAULT_PROJECT
from nextpick.core.errors import Unavailable

# Of its own, so that the check waits behind no other work.
_checkers = Threads("health", 2)


class Health(Struct):
    status: str


@get(summary="Check that the server is ready", needs=None)
async def health(request: HttpRequest) -> Health:
    """A worker listens only once it has loaded its state and its model.

    The reply is 503 while storage cannot be read, and once the server has been told to stop. It is 200 under overload.
    """
    service = exchange_of(request).service
    if service.is_draining():
        raise Unavailable("This server is stopping. Use another.")
    control, project = service.gate.keys.database, service.projects.get(DEFAULT_PROJECT)

    def check() -> Health:
        control.revision()
        if project:
            project.log.last_position()
        return Health("ready")

    return await _checkers.run(check) if control.is_shared or (project and is_remote(project)) else check()


@head(needs=None, include_in_schema=False)
async def health_status(request: HttpRequest) -> None:
    """Uptime monitors ask this way."""
    await health.fn(request)


router = Router("/health", route_handlers=[health, health_status], tags=["Health"])
