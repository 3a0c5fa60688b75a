import pytest

from nextpick.control.upkeep import Upkeep
from nextpick.evaluation.history import read_history
from nextpick.evaluation.replay import Moment, Replay
from nextpick.training.train import train
from tests.world import NOW, fans, films


@pytest.mark.parametrize("preset", ["shop", "media"])
def test_events_over_http_and_a_replay_of_the_log_give_identical_lists(api, project):
    events = fans(400, type="rate" if project.settings.preset == "media" else "purchase")
    # The server reads the real clock, and takes an event from its future as happening now.
    events = [event | {"time": event["time"] - NOW + 1e9} for event in events]
    catalog, (past, future) = {film["id"]: film for film in films()}, (events[:-150], events[-150:])

    def send(events):
        for event in events:
            if film := catalog.pop(event["item"], None):
                api.post("/v1/items", json=film).raise_for_status()
        api.post("/v1/events", json=events).raise_for_status()

    send(past)
    assert train(project.settings, project.log, project.folder).published
    Upkeep(project).maintain()
    live = []
    for event in future:
        answer = api.post("/v1/recommend", json={"user": event["user"], "now": event["time"]}).json()
        live.append([(item["id"], pytest.approx(item["score"], rel=1e-4)) for item in answer["items"]])
        send([event])

    replay = Replay(project.settings, history := read_history(project.settings, project.log))
    with project.follower.reading() as engine:
        replay.engine.model = engine.model
    for event, served in zip(future, live, strict=True):
        page = replay.ask(Moment(event["user"], event["time"], (), ())).page
        assert [(history.items.texts[item], score) for item, score, _ in zip(*page, strict=True)] == served
    assert len({tuple(id for id, _ in served) for served in live}) > 50
