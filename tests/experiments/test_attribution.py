"""Which list an event is credited to, and what the report makes of it."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from nextpick.cli.wiring import project_in
from nextpick.core.errors import InvalidInput
from nextpick.core.records import Event
from nextpick.experiments.joining import joined_position
from nextpick.experiments.performance import ReportQuery


def clicks(shop):
    return {name: figures.clicked for name, figures in shop.figures().items() if figures.clicked}


def test_an_id_beats_a_later_list_and_the_window(shop):
    first = shop.show("ann", "a", "b", scenario="popular")
    shop.wait(3)
    shop.show("ann", "a", scenario="new")
    shop.do("ann", "view", "a", recommendation=first)
    assert clicks(shop) == {"popular": 1}


def test_with_no_id_the_last_list_that_showed_the_item_is_credited(shop):
    shop.show("ann", "a", scenario="popular")
    shop.show("ann", "a", scenario="new")
    shop.show("ann", "b", scenario="trending")
    shop.show("bob", "a", scenario="top-rated")
    shop.do("ann", "view", "a")
    shop.show("ann", "a", scenario="browse")
    assert clicks(shop) == {"new": 1}


def test_what_no_list_led_to_is_credited_to_none(shop):
    shop.do("ann", "view", "a")
    shown = shop.show("ann", "a", "b")
    shop.do("ann", "view", "b", time=shop.now - 30)
    shop.do("ann", "view", "other", recommendation=shown)
    shop.do("bob", "view", "a", recommendation=shown)
    for kind in ("impression", "dislike", "pass", "block", "refund"):
        shop.do("ann", kind, "a", recommendation=shown)
    shop.wait(1)
    shop.do("ann", "view", "a")
    assert (shop.report().total.lists, clicks(shop)) == (1, {})


def test_an_unknown_id_falls_back_and_an_anonymous_list_takes_anyones_click(shop):
    shop.show("ann", "a", scenario="new")
    shop.do("ann", "view", "a", recommendation="from-a-search")
    shop.do("bob", "view", "a", recommendation=shop.show(None, "a", scenario="popular"))
    assert clicks(shop) == {"new": 1, "popular": 1}


def test_a_time_in_whole_seconds_may_follow_a_list_of_the_same_second(shop):
    shop.now += 0.5
    shop.show("ann", "a")
    shop.do("ann", "view", "a", time=shop.now - 0.5)
    assert clicks(shop) == {"for-you": 1}


def test_rates_count_a_list_once_and_a_liked_item_once(shop):
    shop.show("ann", "a", "b", "c", "d")
    shop.show("bob", "a", "b", "c", "d")
    for kind, item, value in [("view", "a", None), ("like", "a", None), ("favorite", "a", None), ("rate", "b", 5)]:
        shop.do("ann", kind, item, value=value)
    shop.do("ann", "rate", "c", value=2)
    shop.do("ann", "purchase", "a", value=2, price=3)
    shop.do("ann", "purchase", "b", price=4)
    total = shop.report().total
    assert (total.click_rate, total.like_rate, total.conversion, total.revenue) == (0.5, 0.25, 0.5, 10)


def test_a_basket_converts_each_list_that_it_drew_on_once(shop):
    shop.show("ann", "a", "b")
    shop.show("ann", "c")
    shop.project.log.append([Event(item, "purchase", "ann", item, shop.now, shop.now, price=2.0) for item in "abcd"])
    figures = shop.figures()["for-you"]
    assert (figures.clicked, figures.converted, figures.revenue) == (2, 2, 6)


def test_a_refund_comes_off_the_list_that_made_the_sale_and_never_exceeds_it(shop):
    shop.show("ann", "a", scenario="popular")
    shop.do("ann", "purchase", "a", value=4, price=5)
    shop.wait(10)
    shop.show("ann", "a", scenario="new")
    shop.do("ann", "refund", "a")
    assert [(f.revenue, f.refunds, f.clicked) for f in shop.figures().values()] == [(0, 0, 0), (15, 5, 1)]
    shop.do("ann", "purchase", "a", value=-1, price=2)
    assert shop.report().total.revenue == 13
    shop.do("ann", "refund", "a", value=50)
    shop.do("ann", "refund", "a", value=50)
    assert (shop.report().total.revenue, shop.report().total.refunds) == (0, 20)


def test_another_size_counts_at_the_catalogs_price_and_a_missing_price_is_reported(shop):
    shop.stock({"id": "small", "group": "shirt", "price": 8}, {"id": "large", "group": "shirt", "price": 9})
    shop.show("ann", "small", "free")
    shop.do("ann", "purchase", "large")
    shop.do("ann", "purchase", "free")
    report = shop.report()
    assert report.total.revenue == 9
    assert report.notes == ['Purchases that add no revenue, since neither event nor item has a "price": 1.']


def test_an_absurd_sale_cannot_overflow_the_revenue(shop):
    shop.show("ann", "a")
    shop.do("ann", "purchase", "a", price=1e300, value=1e30)
    shop.do("ann", "purchase", "a", price=2)
    assert shop.report().total.revenue == 2


def test_a_guest_who_logs_in_to_buy_converts_the_list_that_they_saw(shop):
    shop.show("guest", "a")
    shop.log_in("guest", "ann")
    shop.do("ann", "purchase", "a", price=7)
    assert (shop.report().total.converted, shop.report().total.revenue) == (1, 7)


def test_an_event_waits_for_another_workers_lists(shop, root):
    shop.show("ann", "a")
    shop.do("ann", "view", "a")
    with project_in(root) as other:
        other.attribution.maintain(shop.now + 1)
    assert clicks(shop) == {"for-you": 1}


def test_a_command_that_began_long_before_an_event_leaves_it_to_settle(shop, root, monkeypatch):
    monkeypatch.setattr("nextpick.experiments.recorder.FLUSH_SECONDS", 3600)
    began = shop.now
    shop.show("ann", "a")
    shop.do("ann", "view", "a")
    with project_in(root) as command:
        command.attribution.catch_up(began)
    assert clicks(shop) == {"for-you": 1}


def test_an_event_from_before_the_clock_was_set_back_holds_up_no_other(shop):
    shop.wait(1)
    shop.do("bob", "view", "b")
    shop.wait(-1)
    shop.show("ann", "a")
    shop.do("ann", "view", "a")
    assert clicks(shop) == {"for-you": 1}


def test_workers_that_join_at_once_count_each_event_once(shop, root):
    shop.show("ann", "a")
    shop.project.attribution.recorder.flush()
    now = shop.now + 1
    shop.project.log.append([Event(f"p{n}", "purchase", "ann", "a", now, now, price=1) for n in range(2500)])
    with ExitStack() as stack, ThreadPoolExecutor(3) as pool:
        workers = [stack.enter_context(project_in(root)).attribution for _ in range(3)]
        list(pool.map(lambda worker: worker.catch_up(now + 60), workers))
    report = shop.report()
    assert (report.total.revenue, sum(period.events for period in report.timeline)) == (2500, 2500)


def test_the_timeline_has_every_step_and_puts_a_sale_on_the_day_of_its_list(shop):
    shown = shop.show("ann", "a")
    shop.wait(2)
    shop.do("ann", "purchase", "a", price=3, recommendation=shown)
    shop.show("ann", "a", scenario="new")
    days = [
        (day.start[:10], day.events, day.figures.lists, day.figures.revenue) for day in shop.report(since="2d").timeline
    ]
    assert days == [("2023-11-15", 0, 1, 3), ("2023-11-16", 0, 0, 0), ("2023-11-17", 1, 1, 0)]
    assert [week.start[:10] for week in shop.report(since="2023-11-10", step="week").timeline] == [
        "2023-11-10",
        "2023-11-13",
    ]
    assert shop.report(scenario="new").total.lists == shop.report(until="2023-11-17").total.lists == 1
    assert shop.report(scenario="").total.lists == 2


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ({"since": "lately"}, '"since" cannot be'),
        ({"since": "30", "step": "week"}, "bare number"),
        ({"until": "20231101"}, "bare number"),
        ({"until": "9d"}, "earlier than"),
        ({"since": "5y", "step": "hour"}, "longer step"),
    ],
)
def test_a_bad_span_is_refused(shop, query, cause):
    with pytest.raises(InvalidInput, match=cause):
        shop.project.attribution.report(ReportQuery(**query), shop.now)


def test_history_from_before_the_first_list_is_not_read(shop):
    def backlog_after_an_import():
        last = project.log.last_position()
        project.log.append([Event(f"{last}-{n}", "view", "old", "a", 1.0, 1.0) for n in range(3000)])
        project.attribution.warm_up()
        return project.log.last_position() - joined_position(project.attribution.ledger)

    project = shop.project
    assert backlog_after_an_import() == 1000
    shop.show("ann", "a", scenario="popular")
    shop.do("ann", "view", "a")
    project.attribution.recorder.flush()
    assert backlog_after_an_import() == 4001
    assert clicks(shop) == {"popular": 1}
