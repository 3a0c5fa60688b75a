"""/v1/user-data. Erasure is DELETE /v1/users/{id}."""

from typing import Any

from litestar import Router, get

from nextpick.api.http.access import HttpRequest
from nextpick.api.http.path_segments import id_in
from nextpick.api.http.writing import in_writer_thread
from nextpick.control.user_data import export_user

_PATH = "/v1/user-data"


@get("/{id:path}", summary="Export all that is kept about a user", needs="data")
async def export_user_data(request: HttpRequest) -> dict[str, Any]:
    """Their fields, events, stored lists and what they were served, with those of the guests merged into them."""
    user = id_in(request, _PATH)
    return await in_writer_thread(lambda: export_user(request.auth.project, user))


router = Router(_PATH, route_handlers=[export_user_data], tags=["Users"])
