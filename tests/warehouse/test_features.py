import threading

import pytest

from nextpick.control.erasure import erase_user, purge
from nextpick.core.errors import Conflict, InvalidInput
from nextpick.core.records import Declaration, Deletion, Edit
from nextpick.core.requests import Request
from nextpick.warehouse.following import copy_log
from nextpick.warehouse.rounds import compute_feature, round_from_log
from tests.warehouse.archives import (
    DAY,
    HOUR,
    THEN,
    configured,
    event,
    expected_hours,
    expected_replies,
    history,
    ids,
    local_archive,
)


@pytest.fixture
def compute(project, root):
    """Runs a shipped feature, or SQL of the user's own."""

    def run(feature, *, sync=True, name="own.sql", listed=(), **options):
        if " " in feature:
            (root / name).write_text(feature)
            feature = name
        with (archive := local_archive(project, root / "odd [name]=1")).locked():
            if sync:
                copy_log(project, archive, THEN)
            return compute_feature(configured(project, features=listed), archive, feature, root, THEN, **options)

    return run


def browse(project, **request):
    return [item.id for item in project.recommend(Request(scenario="browse", **request), THEN).items]


@pytest.mark.parametrize("seed", range(3))
def test_the_shipped_features_agree_with_a_plain_computation(project, compute, seed):
    project.log.append(records := history(seed))
    compute("active_hours")
    compute("reply_time")
    hours, replies = expected_hours(records), expected_replies(records)
    assert len(hours) == len(replies) == 9
    for user, expected in hours.items():
        fields = project.follower.document("user", user)
        assert {name: fields[name] for name in expected} == expected
        assert fields["reply_seconds"] == pytest.approx(replies[user])


@pytest.mark.parametrize("preset", ["people"])
def test_people_are_filtered_by_their_hours_and_ranked_by_how_soon_they_reply(project, compute):
    project.log.append([Edit("user", name, {}, THEN) for name in ("ann", "quick", "slow", "owl")])
    noon = THEN // DAY * DAY - 12 * HOUR
    for name, wait in {"quick": 60, "slow": 1800, "owl": 11 * HOUR, "undescribed": 1}.items():
        project.log.append([event(f"to {name}", "ann", name, "message", noon)])
        project.log.append([event(f"again to {name}", "ann", name, "message", noon + 0.5)])
        project.log.append([event(f"from {name}", name, "ann", "message", noon + wait)])
    assert compute("active_hours").skipped == compute("reply_time").skipped == 1
    assert project.follower.document("user", "slow") == {"active_hours": ["12"], "peak_hour": 12, "reply_seconds": 1800}
    asked = {"user": "ann", "filter": "overlap(active_hours, user.active_hours)"}
    assert browse(project, **asked, score="1 / reply_seconds") == ["quick", "slow"]
    assert browse(project, **asked, score="reply_seconds") == ["slow", "quick"]


SPEND = "SELECT user_id, SUM(price) AS spend FROM user_events GROUP BY user_id;"


def test_only_changes_are_written_and_other_fields_stay(project, compute):
    project.log.append([Edit("user", "ann", {"city": "Oslo"}, THEN), event(1, price=2.0), event(2, "bob", price=1.0)])
    assert compute(SPEND).changed == 2
    position = project.log.last_position()
    assert (compute(SPEND).changed, project.log.last_position()) == (0, position)
    project.log.append([event(3, price=0.5)])
    assert compute(SPEND).changed == 1
    assert project.follower.document("user", "ann") == {"city": "Oslo", "spend": 2.5}
    assert compute(SPEND.replace("GROUP", "WHERE user_id = 'bob' GROUP")).changed == 1
    assert project.follower.document("user", "ann") == {"city": "Oslo"}


@pytest.mark.parametrize("preset", ["shop", "people"])
def test_an_erased_user_is_not_revived_by_an_archive_that_is_behind(project, compute):
    project.log.append([Edit("user", "ann", {}, THEN), event(1, price=2.0)])
    compute("reply_time")
    erase_user(project, "ann", THEN)
    purge(project)
    assert compute(SPEND, sync=False).skipped == 1
    assert project.log.records_of("ann").records == []


def test_an_erasure_between_the_check_and_the_write_still_holds(project, compute, monkeypatch):
    project.log.append([event(1, price=2.0)])
    eraser, append = threading.Thread(target=erase_user, args=(project, "ann", THEN)), project.log.append

    def erasing_first(records):
        if type(records[0]) is Edit:
            eraser.start()
            eraser.join(1)
        return append(records)

    monkeypatch.setattr(project.log, "append", erasing_first)
    compute(SPEND)
    eraser.join()
    assert project.follower.document("user", "ann") is None


def test_a_deleted_item_is_not_revived(project, compute):
    project.log.append([event(1), event(2, item="eggs"), Deletion("item", "milk", THEN)])
    assert compute("SELECT item_id, COUNT(*) AS seen FROM events GROUP BY item_id")[2:] == (2, 1, 1)
    assert browse(project, filter="seen = 1") == ["eggs"]


def test_columns_become_fields_of_their_own_types(project, compute):
    project.log.append([event(1)])
    compute(
        "SELECT user_id, MAX(date) AS last_day, COUNT(*) > 0 AS seen, '007' AS code, "
        "CAST(1.5 AS DECIMAL(4, 1)) AS part, SUM(price) / 0.0 AS undefined, MAX(text) AS nothing "
        "FROM events WHERE date >= ${today-1} AND unix_time <= ${now} GROUP BY user_id"
    )
    assert project.follower.document("user", "ann") == {
        "last_day": "2023-11-14",
        "seen": True,
        "code": "007",
        "part": 1.5,
    }
    types = project.follower.field_types("user")
    assert [types[name] for name in ("last_day", "seen", "code", "undefined")] == ["date", "boolean", "text", "number"]


@pytest.mark.parametrize(
    ("sql", "cause"),
    [
        ("SELECT user_id, MAX(item_id) AS size FROM events GROUP BY user_id", '"size" of "bob".*not a finite number'),
        ("SELECT user_id, price AS paid FROM events", 'several rows for "ann"'),
        ("SELECT type, COUNT(*) AS n FROM events GROUP BY type", "first column must be user_id or item_id"),
        ("SELECT user_id, prise FROM events", 'own.sql failed.*"prise"'),
        ("SELEKT 1", "SELEKT"),
    ],
)
def test_a_bad_result_is_refused_whole(project, compute, sql, cause):
    project.log.append(
        [Declaration("user", {"size": "number"}), event(1, item="5"), event(2, item="6"), event(3, "bob")]
    )
    with pytest.raises(InvalidInput, match=cause):
        compute(sql)
    assert project.log.last_position() == 4


def test_a_feature_takes_no_field_that_is_not_its_own(project, compute):
    project.log.append([Edit("user", "bob", {"spend": 9}, THEN), event(1, price=2.0)])
    with pytest.raises(Conflict, match="--overwrite"):
        compute(SPEND)
    assert project.follower.document("user", "bob") == {"spend": 9}
    assert compute(SPEND, overwrite=True).changed == 2
    with pytest.raises(Conflict, match=r"written by own\.sql"):
        compute(SPEND, name="other.sql", listed=["own.sql", "other.sql"])


def test_counts_slide_with_their_window_and_a_broken_feature_holds_up_nothing(project, root, caplog):
    counts = {"views_1h": {"type": "click", "window": "1h"}, "sold_2d": {"type": "purchase", "window": "2d"}}
    project = configured(project, counts=counts, features=["missing.sql", "active_hours"])
    archive = local_archive(project, root / "archive")
    project.log.append([event(n, time=THEN - n * 1000) for n in range(6)])
    project.log.append([event("e", item="eggs"), event("p", type="purchase", time=THEN - 1.5 * DAY)])
    round_from_log(project, archive, root, THEN)
    assert project.follower.document("item", "milk") == {"views_1h": 4, "sold_2d": 1}
    assert browse(project, score="coalesce(views_1h, 0)") == ["milk", "eggs"]
    assert "missing.sql cannot be read" in caplog.text
    assert "active_hours" in project.follower.document("user", "ann")
    round_from_log(project, archive, root, THEN + 2 * HOUR)
    assert project.follower.document("item", "milk") == {"sold_2d": 1}
    assert project.follower.document("item", "eggs") == {}
    assert len(ids(root / "archive")) == 8
