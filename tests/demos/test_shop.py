"""The shop's own logic, on SQLite and on MariaDB, with nextpick down."""

import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from io import BytesIO
from threading import Barrier
from xml.etree import ElementTree

import pytest
from PIL import Image
from sqlalchemy import delete, func, select, update

from nextpick.demos.kit.accounts import add_sample
from nextpick.demos.kit.link import outbox
from nextpick.demos.shop import browsing, ordering
from nextpick.demos.shop.blueprint import SHOP
from nextpick.demos.shop.demo import stock_the_shop
from nextpick.demos.shop.foods import FOODS, OTHER, chinese_name
from nextpick.demos.shop.groceries import load_groceries
from nextpick.demos.shop.tables import carts, categories, orders, products
from tests.demos.databases import empty_database
from tests.demos.generated import write_small_shop
from tests.demos.sites import Visitor, check_out, site_alone, terms_shown, waiting

HOSTILE = '<b>"梨" 🍐 {0} {{ 7 }}'


@pytest.fixture(scope="module", params=["sqlite", "mariadb"])
def site(request, tmp_path_factory, server_url):
    write_small_shop(folder := tmp_path_factory.mktemp("shop"))
    with ExitStack() as stack:
        url = empty_database(server_url) if request.param == "mariadb" else f"sqlite:///{folder}/site.db"
        site = stack.enter_context(site_alone(SHOP, url))
        with site.database.begin() as db:
            stock_the_shop(db, load_groceries(time.time(), folder))
        yield site


@pytest.fixture
def enter(site):
    """Every product starts with five units. `enter(name)` gives a visitor who is logged in."""
    with site.database.begin() as db:
        db.execute(update(products).values(stock=5, price=250))
        db.execute(delete(carts))
        db.execute(delete(outbox))

    def enter(name):
        with site.database.begin() as db:
            add_sample(db, name, name)
        visitor = stack.enter_context(Visitor(site.wiring.origins[0]))
        visitor.submit("/login/sample", id=name)
        return visitor

    with ExitStack() as stack:
        yield enter


def value(site, query):
    with site.database.connect() as db:
        return db.scalar(query)


def stock(site, id):
    return value(site, select(products.c.stock).filter_by(id=id))


def order(visitor, id, quantity):
    visitor.submit(f"/cart/{id}", quantity=quantity)
    return re.search(r"Order (\d+) is placed", check_out(visitor).text)[1]


def at_once(monkeypatch, visitors):
    """Every checkout has read its cart, and the stock, before any of them writes."""
    all_have_read, terms_of = Barrier(len(visitors), timeout=30), ordering.terms_of
    monkeypatch.setattr(ordering, "terms_of", lambda lines: (all_have_read.wait(), terms_of(lines))[1])
    with ThreadPoolExecutor(len(visitors)) as threads:
        return [reply.raise_for_status().text for reply in threads.map(check_out, visitors)]


def test_only_one_buyer_gets_the_last_unit_and_nextpick_is_to_hear_of_it(site, enter, monkeypatch):
    buyers = [enter(name) for name in ("ann", "bob", "cy", "di")]
    with site.database.begin() as db:
        db.execute(update(products).filter_by(id="7").values(stock=1))
    for buyer in buyers:
        buyer.submit("/cart/2", quantity=1)
        buyer.submit("/cart/7", quantity=1)
    pages = at_once(monkeypatch, buyers)
    assert sum("is placed" in page for page in pages) == 1
    assert sum("Too little is left of Figs" in page for page in pages) == 3
    assert (stock(site, "2"), stock(site, "7"), value(site, select(func.count()).select_from(carts))) == (4, 0, 6)

    (_, [items]), (_, [events]) = waiting(site)[-2:]
    assert {item["id"]: item["available"] for item in items} == {"2": True, "7": False}
    assert {(event["type"], event["item"]) for event in events} == {("purchase", "2"), ("purchase", "7")}
    for path in ("/", "/search", "/search?q=figs", "/search?category=Figs"):
        assert 'data-nextpick-item="7"' not in buyers[0].get(path).text


def test_a_checkout_sent_twice_is_one_order(site, enter, monkeypatch):
    (ann := enter("ann")).submit("/cart/1", quantity=2)
    assert sum("is placed" in page for page in at_once(monkeypatch, [ann, enter("ann")])) == 1
    assert stock(site, "1") == 3


def test_a_price_that_changed_is_not_charged_unseen(site, enter):
    (ann := enter("ann")).submit("/cart/1", quantity=1)
    terms = terms_shown(ann)
    with site.database.begin() as db:
        db.execute(update(products).values(price=299))
    assert "a price has changed" in check_out(ann, terms).text
    assert stock(site, "1") == 5


def test_other_goods_of_the_same_total_are_not_ordered_unseen(site, enter):
    (ann := enter("ann")).submit("/cart/1", quantity=1)
    terms = terms_shown(ann)
    ann.submit("/cart/1", quantity=0)
    ann.submit("/cart/2", quantity=1)
    assert "Your cart or a price has changed" in check_out(ann, terms).text
    assert stock(site, "2") == 5


def test_a_chinese_checkout_order_and_reason_name_the_food_in_chinese(site, enter):
    (ann := enter("ann")).submit("/cart/0", quantity=1)
    ann.submit("/language", language="zh")
    assert re.search(r"1 × 苹果", ann.get("/checkout").text)
    assert re.search(r"1 × <a [^>]+>苹果", check_out(ann).text)
    assert site.phrases.reason("zh", "Often bought with Apples gala", chinese_name) == "常与苹果一起购买"


def test_the_last_page_of_a_search_does_not_lead_back_to_the_first(enter, monkeypatch):
    monkeypatch.setattr(browsing, "PAGE", 1)
    monkeypatch.setattr(browsing, "_LAST_SEARCH_PAGE", 2)
    ann = enter("ann")
    assert ['rel="next"' in ann.get(f"/search?q=e&page={page}").text for page in (1, 2)] == [True, False]


def test_a_cart_takes_no_more_than_there_is(site, enter):
    ann = enter("ann")
    assert "Only 5 left" in ann.submit("/cart/1", quantity=9, next="/cart").text
    for quantity in ("-1", "1.5", "²", "9" * 30):
        assert "Choose a quantity" in ann.submit("/cart/1", quantity=quantity).text
    assert value(site, select(carts.c.quantity)) == 5


def test_a_guests_cart_joins_the_accounts(site, enter):
    enter("ann").submit("/cart/1", quantity=1)
    with Visitor(site.wiring.origins[0]) as guest:
        for id in "12":
            guest.submit(f"/cart/{id}", quantity=2)
        assert guest.get("/checkout").url.path == "/login"
        assert "$10.00" in guest.submit("/login/sample", id="ann", next="/checkout").text


def test_cancelling_restores_stock_once_and_a_shipped_order_stays(site, enter):
    ann, admin = enter("ann"), enter("administrator")
    first, second = order(ann, "3", 2), order(ann, "3", 1)
    assert enter("bob").submit(f"/orders/{first}/cancel").status_code == 404
    ann.submit(f"/orders/{first}/pay")
    admin.submit(f"/admin/orders/{second}", state="Shipped")
    for number in (first, first, second):
        ann.submit(f"/orders/{number}/cancel")
    admin.submit(f"/admin/orders/{first}", state="Preparing")
    state = select(orders.c.payment + " " + orders.c.shipping)
    assert value(site, state.filter_by(id=first)) == "Refunded Cancelled"
    assert value(site, state.filter_by(id=second)) == "Unpaid Shipped"
    assert stock(site, "3") == 4
    assert f"Order {second}<" in admin.get("/admin/orders?state=Shipped").text


def test_every_admin_route_refuses_a_shopper(enter):
    ann = enter("ann")
    routes = [(path, *route.http_methods) for route in SHOP.routes for path in route.paths if path.startswith("/admin")]
    assert len(routes) > 10
    for path, method in routes:
        send = ann.get if method == "GET" else ann.submit
        assert send(re.sub("{.*}", "1", path)).status_code == 403, path


def save(site, admin, id, files=None, **fields):
    category = value(site, select(products.c.category_id).filter_by(id="4"))
    form = {"title": "Kale", "category": category, "price": "2.50", "stock": 5, "stock_shown": 5}
    return admin.submit(f"/admin/products/{id}", files, **form | fields)


def test_an_old_product_form_does_not_put_sold_units_back(site, enter):
    admin = enter("administrator")
    order(enter("ann"), "4", 2)
    assert save(site, admin, "4", origin="Kent").status_code == 200
    assert "meanwhile become 3" in save(site, admin, "4", stock=9).text
    assert stock(site, "4") == 3
    save(site, admin, "4", stock=9, stock_shown=3)
    assert stock(site, "4") == 9


def test_a_new_product_keeps_its_text_and_only_the_pixels_of_its_picture(site, enter):
    admin, exif = enter("administrator"), Image.Exif()
    exif[0x0112], exif[0x010E] = 6, "taken at home"
    Image.new("RGB", (2000, 1000), "green").save(photo := BytesIO(), "JPEG", exif=exif)
    saved = save(site, admin, "new", {"picture": ("a.jpg", photo.getvalue())}, title=HOSTILE, price="19.99")
    id = saved.url.path.split("/")[-1]
    page = admin.get(f"/products/{id}").text
    assert "&lt;b&gt;&#34;梨&#34; 🍐 {0} {{ 7 }}" in page
    assert '<b>"梨' not in page + admin.get("/admin").text
    assert "$19.99" in page
    picture = admin.get(re.search(r'/pictures/[^"]+', page)[0])
    assert (picture.headers["Content-Type"], Image.open(BytesIO(picture.content)).size) == ("image/webp", (480, 960))
    assert b"at home" not in picture.content

    admin.submit(f"/admin/products/{id}/delete")
    assert admin.get(f"/pictures/{id}").status_code == 404
    assert waiting(site)[-1] == ("delete_item", [id])


@pytest.mark.parametrize("content", [b"<svg xmlns='http://www.w3.org/2000/svg'><script/></svg>", b"\xff\xd8\xff\xe0"])
def test_a_file_that_is_no_photograph_is_refused_and_the_form_is_kept(site, enter, content):
    reply = save(
        site, enter("administrator"), "4", {"picture": ("a.png", content, "image/png")}, origin="Fife", price="1,5"
    )
    assert reply.status_code == 422
    assert re.findall(r'id="note-(\w+)" class="error"', reply.text) == ["price", "picture"]
    assert 'value="Fife"' in reply.text


def test_a_category_is_renamed_in_nextpick_too_and_deleted_only_when_empty(site, enter):
    admin, id = enter("administrator"), value(site, select(categories.c.id).filter_by(name="Peas"))
    assert "is taken" in admin.submit("/admin/categories", name="Peas").text
    admin.submit("/admin/categories", id=id, name="豆类")
    assert [item["category"] for item in waiting(site)[-1].arguments[0]] == ["豆类"]
    assert "products first" in admin.submit(f"/admin/categories/{id}/delete").text


def test_a_disabled_user_is_logged_out_and_an_admin_cannot_lock_themselves_out(enter):
    eve, admin = enter("eve"), enter("administrator")
    for id in ("eve", "administrator"):
        admin.submit("/admin/users", id=id, disabled="yes")
    assert eve.get("/orders").url.path == "/login"
    assert eve.submit("/login/sample", id="eve").status_code == 404
    assert "Disabled" in admin.get("/admin/users").text


@pytest.mark.parametrize(
    "path", ["/products/%00", "/admin/categories/" + "9" * 30 + "/delete", f"/orders/{'9' * 30}/pay"]
)
def test_an_impossible_id_is_not_found(enter, path):
    admin = enter("administrator")
    assert (admin.get if path.startswith("/products") else admin.submit)(path).status_code == 404


def test_every_food_has_a_drawing(site):
    template = site.templates.get_template("drawing.svg")
    blank = len(ElementTree.fromstring(template.render(shape="none", colour="000000")))
    for _, shape, colour in (*FOODS.values(), OTHER):
        assert len(ElementTree.fromstring(template.render(shape=shape, colour=colour))) > blank, shape
