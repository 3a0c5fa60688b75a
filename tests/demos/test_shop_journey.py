"""`nextpick demo shop`, in a real browser."""

import time

import pytest
from playwright.sync_api import expect
from sqlalchemy import update

from nextpick.demos.kit import link
from nextpick.demos.shop.blueprint import SHOP
from nextpick.demos.shop.demo import stock_the_shop
from nextpick.demos.shop.groceries import load_groceries
from nextpick.demos.shop.tables import products
from tests.cli.servers import eventually
from tests.demos.databases import empty_database
from tests.demos.generated import write_small_shop
from tests.demos.sites import Visitor, check_out, running_demo, site_alone, waiting

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def shop(chromium, tmp_path_factory, server_url):
    write_small_shop(folder := tmp_path_factory.mktemp("journey"))
    with (
        running_demo("shop", folder, "--data", folder, "--database", empty_database(server_url)) as shop,
    ):
        yield shop


def test_a_guest_finds_the_last_unit_registers_and_buys_it(shop, tab):
    with Visitor(shop.url) as admin:
        admin.submit("/login/sample", id="administrator")
        admin.submit("/admin/products/new", title="Quince", category=1, price="3", stock=1, origin="Kent")
    tab.goto(shop.url)
    expect(tab.locator("#buy-again")).to_have_count(0)
    tab.get_by_role("searchbox").fill("quinse")
    tab.keyboard.press("Enter")
    tab.get_by_role("link", name="Quince").click()
    expect(tab.locator("#product")).to_contain_text("Kent")
    id = tab.url.split("/")[-1]
    tab.get_by_role("button", name="Favourite: Quince").click()
    expect(tab.get_by_role("button", name="Favourite: Quince")).to_have_attribute("aria-pressed", "true")
    tab.get_by_role("button", name="Add to cart", exact=True).press("Enter")
    expect(tab.get_by_role("button", name="One more: Quince")).to_be_focused()
    tab.get_by_role("link", name="Cart 1").click()
    tab.get_by_role("link", name="Check out").click()

    tab.get_by_role("link", name="Create an account").click()
    tab.get_by_label("User name").fill("ann")
    tab.get_by_label("Password").fill("correct horse")
    tab.get_by_role("button", name="Create an account").click()
    tab.get_by_label("Address").fill("1 Orchard Lane")
    tab.get_by_role("button", name="Place order").click()
    tab.get_by_role("button", name="Pay (simulated)").click()
    expect(tab.locator(".order .badge")).to_have_text(["Paid", "Preparing"])

    user = tab.locator("script[data-user]").get_attribute("data-user")
    history = shop.client.export_user(user)["events"]
    assert {event["type"] for event in history if event["item"] == id} >= {"view", "favorite", "cart", "purchase"}
    assert shop.client.search("quince").items == []
    for scenario in ("for-you", "buy-again", "trending", "new"):
        assert id not in shop.client.recommend(user, scenario=scenario).ids
    tab.get_by_role("link", name="Favourites").click()
    expect(tab.locator("#saved")).to_contain_text("Sold out")


def test_the_sample_shopper_has_every_row_on_a_phone_in_chinese(shop, tab):
    tab.set_viewport_size({"width": 360, "height": 740})
    tab.goto(shop.url)
    tab.get_by_role("button", name="中文").click()
    tab.get_by_role("button", name="示例顾客").click()
    expect(tab.locator("#buy-again .reason").first).to_contain_text("买过")
    assert tab.evaluate("document.documentElement.scrollWidth") == 360
    expect(tab.locator("#for-you .card").first).to_be_visible()
    tab.locator("#best-sellers").get_by_role("link", name="Apples").click()
    expect(tab.locator("#together .card").first).to_be_visible()
    expect(tab.locator("#similar h3").first).to_have_text("梨 Pears")
    assert tab.evaluate("document.documentElement.scrollWidth") == 360
    tab.get_by_role("searchbox").fill("玉米")
    tab.keyboard.press("Enter")
    expect(tab.locator("#results h3")).to_have_text(["玉米 Corn"])


def test_nextpick_hears_later_of_what_sold_out_while_it_was_down(shop, tmp_path, monkeypatch):
    monkeypatch.setattr(link, "REST_SECONDS", 0)
    write_small_shop(tmp_path)
    with site_alone(SHOP, f"sqlite:///{tmp_path}/site.db") as site, Visitor(site.wiring.origins[0]) as buyer:
        with site.database.begin() as db:
            stock_the_shop(db, load_groceries(time.time(), tmp_path))
            db.execute(update(products).values(stock=1))
        buyer.submit("/register", login="bob", password="correct horse")
        buyer.submit("/cart/3", quantity=1)
        assert "is placed" in check_out(buyer).text
        assert "3" in shop.client.recommend(scenario="popular", count=20).ids

        unreachable, site.nextpick.client = site.nextpick.client, shop.client
        eventually(lambda: not waiting(site), 30)
        site.nextpick.client = unreachable
    assert "3" not in shop.client.recommend(scenario="popular", count=20).ids
