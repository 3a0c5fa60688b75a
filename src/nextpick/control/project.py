"""One project's parts, whichever back ends hold them.

Each part is imported when it is first used, so that commands with no use for the numeric stack start quickly.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from nextpick.core.errors import Unavailable
from nextpick.core.requests import Answer, Request, Verdict
from nextpick.core.settings import Settings
from nextpick.experiments import ledger
from nextpick.search.request import SEARCH_SCENARIO, Found, Search
from nextpick.storage.details import DetailCache
from nextpick.storage.log import EventLog
from nextpick.storage.posts import PostStore
from nextpick.storage.state import StateStore

if TYPE_CHECKING:
    from nextpick.control.database import ControlDatabase
    from nextpick.control.experiments import Experiments
    from nextpick.control.models import Models
    from nextpick.control.scenarios import Scenarios
    from nextpick.engine.follower import Follower
    from nextpick.experiments.attribution import Attribution
    from nextpick.ranking.scenario import Scenario
    from nextpick.search.interface import IndexServer, TextIndex
    from nextpick.search.retrieval import Retrieval

DEFAULT_PROJECT = "default"
SEARCH_FOLDER = "search"


@dataclass
class Project:
    name: str
    settings: Settings
    folder: Path
    log: EventLog
    store: StateStore
    control: "ControlDatabase"
    open_database: ledger.OpenLedger
    index_server: "IndexServer | None" = None
    posts: PostStore | None = None
    details: DetailCache | None = None
    # Given a failure, rebuilds the state store if that is damaged, and says whether it did.
    mend_after: Callable[[Exception], bool] | None = None

    @cached_property
    def follower(self) -> "Follower":
        from nextpick.engine.follower import Follower

        self.models.fetch()
        lock = partial(self.control.lock, f"profiles-{self.name}") if self.control.is_shared else None
        follower = Follower(self.settings, self.log, self.store, self.folder, lock)
        if self.settings.retrieval.in_index:
            follower.sieve = lambda condition, scope: self.retrieval.sieve(condition, scope)
        return follower

    @cached_property
    def models(self) -> "Models":
        from nextpick.control.models import Models

        return Models(self.control, self.name, self.folder, self.settings.training.keep_models)

    @cached_property
    def scenarios(self) -> "Scenarios":
        from nextpick.control.scenarios import Scenarios

        return Scenarios(self.control, self.name, self.follower, self.settings.preset)

    @cached_property
    def experiments(self) -> "Experiments":
        from nextpick.control.experiments import Experiments

        return Experiments(self)

    @cached_property
    def attribution(self) -> "Attribution":
        from nextpick.experiments.attribution import Attribution

        tests, opened = self.experiments.running, self.open_database(self.folder / ledger.LEDGER_FILE, ledger.STEPS)
        return Attribution(self.settings, self.log, self.follower, opened, tests)

    @cached_property
    def search_index(self) -> "TextIndex":
        if self.index_server:
            from nextpick.search.shared.index import SharedIndex

            return SharedIndex(self.settings, self.log, self.follower, self.folder, self.index_server)
        from nextpick.search.index import SearchIndex

        return SearchIndex(self.settings, self.log, self.follower, self.folder / SEARCH_FOLDER)

    @property
    def has_search_index(self) -> bool:
        return self.index_server is not None or (self.folder / SEARCH_FOLDER).exists()

    @cached_property
    def retrieval(self) -> "Retrieval":
        from nextpick.search.retrieval import Retrieval

        assert self.index_server
        return Retrieval(self.settings, self.log, self.follower, self.index_server)

    def recommend(self, request: Request, now: float) -> Answer:
        """From the user's variant, if a test is running. The list is not logged as served."""
        return self.answer(request, now, self.experiments.scenario_for(request.scenario, request.user).scenario)

    def answer(self, request: Request, now: float, scenario: "Scenario") -> Answer:
        try:
            return (self.retrieval if self.settings.retrieval.in_index else self.follower).recommend(
                request, now, scenario
            )
        except Unavailable as error:
            from nextpick.control.degraded import degraded_answer

            if reply := degraded_answer(error, self.follower, self.log, request, now, scenario):
                return reply
            raise

    def why(self, request: Request, item: str, now: float) -> Verdict:
        scenario = self.experiments.scenario_for(request.scenario, request.user).scenario
        return self.follower.why(request, item, now, scenario)

    def search(self, asked: Search, request: Request, now: float) -> Found:
        """`request` is `asked.request()`, after any check of what its sender may see."""
        from nextpick.search.searching import PLAIN_SEARCH, search

        named = asked.scenario not in (None, "", SEARCH_SCENARIO)
        found = self.scenarios.live(asked.scenario) if named else self.scenarios.find(SEARCH_SCENARIO)
        scenario = found.scenario if found else PLAIN_SEARCH
        try:
            return search(self.search_index, self.follower, asked, request, scenario, now)
        except Unavailable as error:
            from nextpick.control.degraded import degraded_search

            if reply := degraded_search(error, self, asked, request, scenario, now):
                return reply
            raise

    def purge_search(self) -> None:
        """Takes erased people's words out of the search index now, where no worker is running to do it."""
        if self.has_search_index:
            self.search_index.maintain(patient=False)

    def close(self) -> None:
        """Closes what the project opened itself."""
        if "attribution" in vars(self):
            self.attribution.close()
