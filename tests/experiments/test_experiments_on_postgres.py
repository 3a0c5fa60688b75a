"""Attribution and A/B tests, again on PostgreSQL, where a fleet shares the ledger."""

# ruff: noqa: F401, F403
from contextlib import closing

from nextpick.cli.init import create_project
from nextpick.cli.wiring import project_in
from nextpick.control.erasure import erase_user
from nextpick.experiments.ledger import LEDGER_FILE, Series, hashed
from tests.backends.on_postgres import machine, root_on_postgres
from tests.experiments.conftest import Shop
from tests.experiments.test_attribution import *
from tests.experiments.test_keeping import (
    test_an_export_has_the_lists_and_tests_of_a_user_and_their_guests,
    test_old_lists_go_and_their_totals_stay_longer,
    test_the_oldest_lists_make_room_when_the_size_is_reached,
)
from tests.experiments.test_running import *

# These never reach the ledger.
del test_a_bad_definition_is_refused_with_its_cause, test_a_bad_span_is_refused  # noqa: F821


def test_a_test_counts_the_lists_of_every_machine_and_each_event_once(shop, postgres_url, tmp_path):
    shop.start()
    with project_in(machine(tmp_path / "other", postgres_url)) as project:
        other = Shop(project)
        shop.show("ann", "a")
        other.show("ann", "b")
        other.show("bob", "b")
        project.attribution.recorder.flush()
        shop.wait(0.01)
        shop.do("bob", "purchase", "b", price=5)
        other.wait(0.02)
        for each in (shop, other):
            arms, total = each.findings().variants, each.report().total
            assert (sum(arm.users for arm in arms), sum(arm.lists for arm in arms), total.revenue) == (2, 3, 5)


def test_absurd_amounts_stop_neither_joining_nor_reports(shop):
    shop.start()
    shop.show("ann", "a")
    shop.show("bob", "a")
    shop.do("ann", "purchase", "a", price=1e-300)
    for _ in range(2):
        shop.do("bob", "purchase", "a", value=1.7e308)
    shop.do("bob", "refund", "a", value=1e-320)
    assert sum(arm.users for arm in shop.findings().variants) == shop.report().total.converted == 2


def test_an_erased_user_leaves_every_table(shop):
    def rows_of(user):
        tables = {"lists": "user", "credits": "user", "members": "user", "guests": "guest"}
        query = shop.project.attribution.ledger.query
        return [len(query(f"SELECT 1 FROM {name} WHERE {key} = ?", [hashed(user)])) for name, key in tables.items()]

    shop.start()
    shop.show("guest", "a")
    shop.do("guest", "purchase", "a", price=2)
    shop.log_in("guest", "ann")
    shop.report()
    assert rows_of("guest") == [1] * 4
    erase_user(shop.project, "ann", shop.now)
    assert (rows_of("guest"), shop.report().total.revenue) == ([0] * 4, 2)


def test_a_copied_ledger_reports_the_same_and_goes_on(postgres_url, tmp_path):
    from nextpick.backends.postgres.ledger import PostgresLedger, copy_ledger, destroy_ledger
    from nextpick.experiments.performance import ReportQuery, performance
    from nextpick.experiments.recorder import Recorder
    from nextpick.experiments.served_lists import ServedList
    from nextpick.experiments.tallies import tallies

    create_project(tmp_path / "embedded", "shop")
    with project_in(tmp_path / "embedded") as project, closing(PostgresLedger(postgres_url, "shop")) as ledger:
        (shop := Shop(project)).start()
        for user in ("ann", "bob", "cy"):
            shop.show(user, "a", "b")
            shop.do(user, "purchase", "a", price=0.5)
        shop.log_in("cy", "ann")
        report, query = shop.report(by="variant"), ReportQuery(since="100d", by="variant")
        for _ in range(2):
            counts = copy_ledger(project.folder / LEDGER_FILE, postgres_url, "shop")
        assert (counts["lists"], counts["credits"], counts["guests"]) == (3, 3, 1)
        assert performance(ledger, query, shop.now) == report
        assert tallies(ledger, 1, 2, shop.now) == tallies(project.attribution.ledger, 1, 2, shop.now)
        with closing(Recorder(ledger)) as recorder:
            recorder.add(ServedList("id\0", "ann", ["a"], False, Series("new", 1, "", "http"), shop.now, shop.now))
        assert ledger.query("SELECT id FROM lists WHERE number > 3") == [("id\0",)]
    destroy_ledger(postgres_url, "shop")
    with closing(PostgresLedger(postgres_url, "shop")) as ledger:
        assert ledger.query("SELECT count(*) FROM lists") == [(0,)]
