"""Makes stored lists: computes them ahead, or takes a team's own."""

from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from nextpick.control.lists import MOST_ITEMS, StoredList, StoredLists
from nextpick.control.project import Project
from nextpick.core.errors import InvalidInput, TooLarge
from nextpick.core.progress import Progress, silently
from nextpick.core.requests import Recommendation, Request
from nextpick.core.settings import Settings
from nextpick.core.times import format_time
from nextpick.engine.engine import DORMANT_AFTER
from nextpick.ranking.answer import answer
from nextpick.ranking.public import PublicRequest
from nextpick.ranking.scenario import Scenario
from nextpick.state.interest import RECEIVED
from nextpick.state.profile import Profile
from nextpick.state.served import NOTHING_SERVED
from nextpick.training.spark.cluster import cluster_for

_USERS_PER_WRITE = 500


class Computed(NamedTuple):
    user: str
    items: list[Recommendation]


class Uploaded(NamedTuple):
    """What is unknown is stored all the same, and is served once it arrives."""

    lists: int
    unknown_items: list[str]
    unknown_users: list[str]


def scenario_for_lists(project: Project, name: str | None) -> str:
    name, _, scenario = project.scenarios.live(name)
    if scenario.basis == "items":
        raise InvalidInput(f'The scenario "{name}" starts from items, and stored lists are for users. Choose another.')
    return name


def profiles_of(project: Project, now: float, active_within: float | None = None) -> Iterator[tuple[str, Profile]]:
    """In an old import, activity is measured from its last event."""
    with project.follower.reading() as engine:
        profiles, pending, newest = engine.state.profiles, engine.state.profiles.pending(), engine.state.newest_time
    end = float(newest) if now - newest > DORMANT_AFTER else now
    for user, profile in profiles.scan(pending):
        times = profile.events["time"][profile.events["type"] < RECEIVED]
        if active_within is None:
            wanted = profile.fields is not None or len(times) > 0
        else:
            wanted = len(times) > 0 and times[-1] >= end - active_within
        if wanted:
            yield user, profile


def compute(
    project: Project, users: Sequence[str], name: str, count: int, now: float, progress: Progress = silently
) -> Iterator[Computed]:
    """What each user would be offered now. Nothing is claimed, so nothing counts as served."""
    scenario, anyones = _question(project, name, count)
    for done, user in enumerate(users, start=1):
        request = replace(anyones, user=user)
        with project.follower.reading() as engine:
            items = answer(ranking := engine.recommend(request, now, scenario), request, "").items
            ranking.eligibility.release()
        if _is_known(project, user):
            yield Computed(user, items)
        progress("Computing lists", done, len(users))


def compute_on_spark(
    project: Project,
    settings: Settings,
    profiles: Iterable[tuple[str, Profile]],
    name: str,
    count: int,
    now: float,
    progress: Progress = silently,
) -> Generator[Computed, None, None]:
    """The lists of `compute`, with the catalog as it is at the start. Closing it ends the run."""
    if settings.retrieval.in_index:
        raise InvalidInput(
            'Spark cannot reach the fields that fields = "index" under [retrieval] keeps out of memory. '
            "Use --engine local."
        )
    scenario, request = _question(project, name, count)
    with cluster_for(settings, project.folder, "batch") as cluster:
        from nextpick.training.spark.lists import Snapshot, compute_lists

        with project.follower.reading() as engine:
            snapshot, memory = Snapshot(engine.state.save(), engine.model), engine.state.served
        users = (
            (user, profile, memory.get(user, name) if scenario.remembers_served else NOTHING_SERVED)
            for user, profile in profiles
        )
        for user, items in compute_lists(cluster, settings, snapshot, users, request, scenario, now, progress):
            if _is_known(project, user):
                yield Computed(user, items)


def store_computed(project: Project, computed: Iterable[Computed], name: str, now: float) -> int:
    """Returns how many were stored, which leaves out the users who have an uploaded list."""
    lists, remaining, stored, time = StoredLists(project.store), iter(computed), 0, format_time(int(now))
    while chunk := list(islice(remaining, _USERS_PER_WRITE)):
        stored += lists.put(StoredList(user, name, [item.id for item in items], "batch", time) for user, items in chunk)
        for user, _ in chunk:
            # Erased since their list was computed.
            if not _is_known(project, user):
                lists.forget(user)
    return stored


def upload(project: Project, lists: Mapping[tuple[str | None, str], Sequence[str]], now: float) -> Uploaded:
    """`lists` are by scenario and user. All are checked before any is stored."""
    names = {asked: scenario_for_lists(project, asked) for asked in {scenario for scenario, _ in lists}}
    time, checked = format_time(int(now)), []
    for (scenario, user), items in lists.items():
        if len(distinct := list(dict.fromkeys(items))) > MOST_ITEMS:
            raise TooLarge(
                f'The list of "{user}" has {len(distinct):,} items, and the limit is {MOST_ITEMS:,}. '
                "Nothing was stored. Keep the best of each list."
            )
        checked.append(StoredList(user, names[scenario], distinct, "upload", time))
    named = {item for each in checked for item in each.items}
    with project.follower.reading() as engine:
        unknown = [item for item in named if item not in engine.state.catalog.ids.codes]
    strangers = [user for user in dict.fromkeys(user for _, user in lists) if not _is_known(project, user)]
    return Uploaded(StoredLists(project.store).put(checked), sorted(unknown), strangers)


def _question(project: Project, name: str, count: int) -> tuple[Scenario, Request]:
    scenario = project.scenarios.live(name).scenario
    # A public key may be served these lists, so their order must not come from exact places and birthdays.
    kind = PublicRequest if project.settings.preset == "people" and scenario.public else Request
    return scenario, kind(scenario=name, count=count)


def _is_known(project: Project, user: str) -> bool:
    return project.follower.document("user", user) is not None
