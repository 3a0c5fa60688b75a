"""What a worker does for a project beside answering."""

import time
from contextlib import suppress

from nextpick.control.erasure import purge, purge_when_due
from nextpick.control.post_copying import PostCopier
from nextpick.control.project import Project
from nextpick.core.errors import NextpickError, Unavailable
from nextpick.core.switching import patiently
from nextpick.search.request import Search

# Short, since a report or an erasure may be waiting for the ledger.
_JOIN_REST_SECONDS = 0.15


class Upkeep:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._post_copier = PostCopier(project, project.posts) if project.posts else None

    def warm_up(self) -> None:
        """Called before it answers."""
        project = self._project
        try:
            project.follower.warm_up()
        except Exception as error:
            if not (project.mend_after and project.mend_after(error)):
                raise
            project.follower.warm_up()
        project.scenarios.all()
        attribution = project.attribution
        # A full disk or a damaged ledger must not keep a worker from starting.
        with suppress(Unavailable):
            attribution.warm_up()
            attribution.recorder.flush()
        # Lists do not need the index, so a fault in it must not keep them from being served. `maintain` reports it.
        with suppress(NextpickError):
            if project.has_search_index:
                project.search(asked := Search(q="a"), asked.request(), 0.0)

    def maintain(self) -> None:
        """Called about once a second, off the request path."""
        project = self._project
        project.models.fetch(wait=0)
        project.follower.maintain()
        if self._post_copier:
            self._post_copier.maintain()
        purge_when_due(project, time.time())
        try:
            with patiently(_JOIN_REST_SECONDS):
                project.attribution.maintain(time.time())
        finally:
            if project.has_search_index:
                project.search_index.maintain()

    def wind_down(self) -> None:
        """Called after its last answer."""
        project = self._project
        project.attribution.recorder.close()
        project.follower.checkpoint()
        purge(project)
