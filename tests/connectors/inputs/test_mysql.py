import random
from threading import Event as Flag
from threading import Thread
from urllib.parse import urlsplit

import pymysql
import pytest
from pymysql.constants import CLIENT

from nextpick.core.errors import InvalidInput
from nextpick.core.records import Event
from tests.cli.servers import eventually

PRODUCTS = "CREATE TABLE products (id INT PRIMARY KEY, name VARCHAR(50), price INT, cost INT)"
ITEMS = {"products": {"holds": "items", "only": ["name", "price"]}}
USERS = {"members": {"holds": "users", "only": ["city"]}}


class Database:
    def __init__(self, server, name):
        self.name, self.url, self._server = name, f"{server}/{name}", urlsplit(server)
        with self.connect(None) as connection:
            connection.query(f"CREATE DATABASE {name} CHARACTER SET utf8mb4")

    def connect(self, database):
        address = {"host": self._server.hostname, "port": self._server.port, "user": "root", "database": database}
        return pymysql.connect(**address, autocommit=True, client_flag=CLIENT.MULTI_STATEMENTS)

    def __call__(self, *statements):
        with self.connect(self.name) as connection, connection.cursor() as cursor:
            for statement in statements:
                cursor.execute(statement)
                while cursor.nextset():
                    pass
            return cursor.fetchall()

    def purge_binlog(self):
        self("FLUSH BINARY LOGS")
        newest = self("SHOW BINARY LOGS")[-1][0]
        eventually(lambda: len(self(f"PURGE BINARY LOGS TO '{newest}'", "SHOW BINARY LOGS")) == 1)

    def products(self):
        rows = self("SELECT id, name, price FROM products")
        return {str(id): {"title": name, "price": price} for id, name, price in rows}


def rows(ids, rest):
    return ", ".join(f"({id}, {rest})" for id in ids)


@pytest.fixture
def sql(server_url, unique_name):
    return Database(server_url("mariadb"), unique_name)


@pytest.fixture
def shop(declare, sql):
    sql(PRODUCTS, "INSERT INTO products VALUES (1, 'Pear', 2, 1), (2, 'Fig', 3, 1)")
    return declare("mysql", url=sql.url, tables=ITEMS).run()


@pytest.fixture
def club(declare, sql):
    """Thirty members, who have each seen an item."""
    sql("CREATE TABLE members (id INT PRIMARY KEY, city TEXT, password TEXT)")
    sql("INSERT INTO members VALUES " + rows(range(30), "'Oslo', 'hunter2'"))
    source = declare("mysql", url=sql.url, tables=USERS).run()
    source.project.log.append([Event(f"e{id}", "view", str(id), "x", 1, 1) for id in range(30)])
    return source


def with_history(source):
    return {int(event.user) for event in source.events()}


def test_inserts_updates_key_changes_and_deletes_follow_the_snapshot(shop, sql):
    assert shop.items() == {"1": {"title": "Pear", "price": 2}, "2": {"title": "Fig", "price": 3}}
    sql(
        "INSERT INTO products VALUES (3, '梨 🍐', 4, 1)",
        "UPDATE products SET id = 10, price = NULL WHERE id = 1",
        "FLUSH BINARY LOGS",
        "DELETE FROM products WHERE id = 2",
        "BEGIN; DELETE FROM products; ROLLBACK",
    )
    assert shop.run().items() == {"3": {"title": "梨 🍐", "price": 4}, "10": {"title": "Pear"}}
    sql("INSERT INTO products VALUES (2, 'Fig', 3, 1)")
    assert shop.run().items()["2"] == {"title": "Fig", "price": 3}
    assert (shop.standing().last_fault, shop.faults()) == (None, [])


def test_a_change_to_another_column_stores_nothing_and_fields_from_elsewhere_stay(shop, sql):
    from nextpick.control.documents import write_documents

    write_documents(shop.project, "item", [{"id": "1", "available": False}], 0.0, partial=True)
    before = shop.project.log.last_position()
    sql("UPDATE products SET cost = 9", "ALTER TABLE products ADD COLUMN note TEXT FIRST")
    assert shop.run().project.log.last_position() == before
    sql("UPDATE products SET price = 5")
    assert shop.run().items()["1"] == {"title": "Pear", "price": 5, "available": False}


def test_a_snapshot_and_the_binlog_give_the_same_values(declare, sql):
    columns = {
        "price DECIMAL(10, 3)": ("1.234", 1.234),
        "weight FLOAT": ("0.1", 0.1),
        "stock INT UNSIGNED": ("4000000000", 4_000_000_000),
        "barcode BIGINT UNSIGNED": ("18446744073709551615", "18446744073709551615"),
        "zip VARCHAR(9)": ("'01234'", "01234"),
        "maker VARCHAR(9) CHARACTER SET latin1": ("'Müller €'", "Müller €"),
        "available TINYINT(1)": ("0", False),
        "organic BIT(1)": ("1", True),
        "flags BIT(10)": ("513", 513),
        "size ENUM('s', 'm')": ("'m'", "m"),
        "tags SET('x', 'a', 'b')": ("'b,x'", ["x", "b"]),
        "colours JSON": ("""'["red", "红"]'""", ["red", "红"]),
        "made DATE": ("'2026-01-31'", "2026-01-31"),
        "packed DATETIME(3)": ("'2026-01-31 10:00:00.250'", "2026-01-31T09:00:00.250000Z"),
        "changed TIMESTAMP NULL": ("'2026-01-31 17:00:00'", "2026-01-31T09:00:00Z"),
        "opens TIME": ("'-25:30:00'", "-25:30:00"),
        "vintage YEAR": ("1999", 1999),
        "depot POINT": ("POINT(121.5, 31.2)", {"lat": 31.2, "lon": 121.5}),
        "never DATE": ("'0000-00-00'", None),
        "nor TIMESTAMP NULL": ("0", None),
        "latitude DECIMAL(9, 6)": ("59.9", None),
        "longitude DOUBLE": ("10.75", None),
    }
    names = [column.split()[0] for column in columns]
    sql(f"CREATE TABLE `odd %s` (sku VARCHAR(9) PRIMARY KEY, attrs JSON, photo BLOB, {', '.join(columns)})")
    values = """'{"brand": {"name": "Acme"}}', x'ff00', """ + ", ".join(value for value, _ in columns.values())

    def insert(sku):
        sql("SET sql_mode = '', time_zone = '+08:00'", f"INSERT INTO `odd %s` VALUES ('{sku}', {values})")

    insert("007")
    table = {"holds": "items", "only": names, "map": {"brand": "attrs.brand.name"}}
    source = declare("mysql", url=sql.url, timezone="Europe/Berlin", tables={"odd %s": table}).run()
    insert("梨")
    wanted = {name: value for name, (_, value) in zip(names, columns.values(), strict=True) if value is not None}
    wanted |= {"brand": "Acme", "location": {"lat": 59.9, "lon": 10.75}}
    assert source.run().items() == {"007": wanted, "梨": wanted}


@pytest.mark.parametrize(
    ("kind", "written", "id"),
    [
        ("BIGINT UNSIGNED", "18446744073709551615", "18446744073709551615"),
        ("CHAR(9) CHARACTER SET latin1", "'€ü'", "€ü"),
        ("BINARY(3)", "x'ff1000'", "ff1000"),
        ("UUID", "'123e4567-e89b-12d3-a456-426614174000'", "123e4567-e89b-12d3-a456-426614174000"),
    ],
)
def test_ids_of_each_type_are_found_in_the_binlog(declare, sql, kind, written, id):
    sql(f"CREATE TABLE things (made YEAR, flags BIT(3), code {kind} PRIMARY KEY, Name TEXT, margin INT)")
    source = declare("mysql", url=sql.url, tables={"things": {"holds": "items"}}).run()
    sql(f"INSERT INTO things VALUES (2020, 1, {written}, 'Pear', 3)")
    assert source.run().items() == {id: {"title": "Pear"}}
    sql("DELETE FROM things")
    assert source.run().items() == {}


def test_a_table_may_be_altered_swapped_and_truncated(shop, sql):
    sql("UPDATE products SET price = 7", "ALTER TABLE products DROP price, ADD price INT DEFAULT 9 FIRST")
    assert shop.run().items() == sql.products()
    sql("CREATE TABLE next LIKE products", "INSERT INTO next (id, name) VALUES (2, 'Date'), (5, 'Plum')")
    sql("RENAME TABLE products TO old, next TO products")
    assert shop.run().items() == sql.products()
    sql("TRUNCATE products", "INSERT INTO products (id, name) VALUES (6, 'Kiwi')")
    assert shop.run().items() == {"6": {"title": "Kiwi", "price": 9}}


def test_a_dropped_column_stops_the_input_until_the_settings_follow(shop, sql, declare):
    sql("ALTER TABLE products DROP price")
    with pytest.raises(InvalidInput, match='no column "price"'):
        shop.run()
    corrected = declare("mysql", url=sql.url, tables={"products": {"holds": "items", "only": ["name"]}})
    assert corrected.run().items() == {"1": {"title": "Pear"}, "2": {"title": "Fig"}}


def test_changes_that_name_no_rows_or_commit_late_are_noticed(shop, sql):
    sql("SET binlog_format = STATEMENT", "UPDATE products SET price = 8")
    assert shop.run().items() == sql.products()
    sql(f"XA START '{sql.name}'", "UPDATE products SET price = 6", f"XA END '{sql.name}'", f"XA PREPARE '{sql.name}'")
    assert shop.run().items()["1"]["price"] == 8
    sql(f"XA COMMIT '{sql.name}'")
    assert shop.run().items()["1"]["price"] == 6


def test_after_a_purged_binlog_a_snapshot_notices_what_went_and_spares_items_from_elsewhere(shop, sql):
    from nextpick.control.documents import write_documents

    write_documents(shop.project, "item", [{"id": "other"}], 0.0, partial=False)
    sql("DELETE FROM products WHERE id = 1", "UPDATE products SET price = 4")
    sql.purge_binlog()
    assert shop.run().items() == sql.products() | {"other": {}}
    assert "new snapshot" in shop.standing().last_fault.text


def test_a_bad_row_is_kept_and_is_stored_once_it_is_corrected(declare, sql):
    sql("CREATE TABLE shops (id INT PRIMARY KEY, lat INT, lon INT)", "INSERT INTO shops VALUES (1, 95, 0), (2, 5, 0)")
    source = declare("mysql", url=sql.url, tables={"shops": {"holds": "items"}}).run()
    assert (list(source.items()), source.rejected()[0]["place"]) == (["2"], "shops, id 1")
    sql("UPDATE shops SET lat = 59")
    assert source.run().items()["1"] == {"location": {"lat": 59, "lon": 0}}


@pytest.mark.parametrize(
    ("definition", "cause"),
    [
        ("TABLE other (id INT)", "has no table"),
        ("TABLE products (id INT, size INT, PRIMARY KEY (id, size))", "unique index"),
        ("TABLE products (id INT PRIMARY KEY) WITH SYSTEM VERSIONING", "not a plain table"),
        ("VIEW products AS SELECT 1 AS id", "not a plain table"),
        ("TABLE products (id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES products (id) ON DELETE CASCADE)", "cascade"),
    ],
)
def test_doctor_names_a_table_whose_changes_would_be_missed(declare, sql, definition, cause):
    sql(f"CREATE {definition}")
    assert cause in declare("mysql", url=sql.url, tables={"products": {"holds": "items"}}).faults()[0].found


def test_no_column_of_a_user_is_read_unasked(declare, sql):
    sql("CREATE TABLE members (n INT PRIMARY KEY, email VARCHAR(50) UNIQUE, password TEXT, lat INT, lon INT)")
    sql("INSERT INTO members VALUES (1, 'hunter2@example.com', 'hunter2', 1, 1)")
    source = declare("mysql", url=sql.url, tables={"members": {"holds": "users"}}).run()
    sql("INSERT INTO members VALUES (2, 'hunter2@example.org', 'hunter2', 1, 1)")
    assert source.run().users() == {"1": {}, "2": {}}
    assert not [path for path in source.root.rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()]


def test_a_delete_erases_a_user_but_a_reload_in_one_transaction_does_not(club, sql):
    sql("DELETE FROM members WHERE id = 1")
    sql("BEGIN; DELETE FROM members WHERE id = 2; INSERT INTO members VALUES (2, 'Bergen', ''); COMMIT")
    assert with_history(club.run()) == set(range(30)) - {1}
    assert ("1" in club.users(), club.users()["2"]) == (False, {"city": "Bergen"})


def test_history_follows_a_changed_id_and_is_erased_with_it(club, sql):
    sql("UPDATE members SET id = 100 WHERE id = 1")
    assert "e1" in [getattr(record, "id", None) for record in club.run().project.log.records_of("100").records]
    sql("DELETE FROM members WHERE id = 100")
    assert with_history(club.run()) == set(range(30)) - {1}


def test_truncating_users_erases_nobody_and_lists_them(club, sql):
    sql("UPDATE members SET city = 'Bergen'", "TRUNCATE members")
    assert (with_history(club.run()), any(club.users().values())) == (set(range(30)), False)
    assert {int(kept["content"]) for kept in club.rejected()} == set(range(30))
    sql("INSERT INTO members VALUES (1, 'Oslo', '')")
    assert club.run().users()["1"] == {"city": "Oslo"}


@pytest.mark.parametrize("preset", ["people"])
def test_people_are_not_offered_between_a_truncate_and_their_reload(club, sql):
    sql("TRUNCATE members")
    assert club.run().items()["1"] == {"available": False}
    sql("INSERT INTO members VALUES (1, 'Oslo', '')")
    assert club.run().items()["1"] == {"city": "Oslo"}


@pytest.mark.parametrize(("gone", "erased"), [(3, 3), (20, 0)])
def test_users_who_went_during_a_gap_are_erased_only_if_few(club, sql, gone, erased):
    sql(f"DELETE FROM members WHERE id < {gone}")
    sql.purge_binlog()
    assert with_history(club.run()) == set(range(erased, 30))
    assert sum(map(bool, club.users().values())) == 30 - gone


def test_a_new_snapshot_does_not_bring_back_an_erased_user(club):
    from nextpick.control.erasure import erase_user

    erase_user(club.project, "1", 0.0)
    club.lose_position()
    assert set(club.run().users()) == set(map(str, range(30))) - {"1"}


@pytest.mark.parametrize("has_snapshots", [True, False])
def test_writes_during_the_snapshot_and_after_it_all_arrive(declare, sql, monkeypatch, has_snapshots):
    monkeypatch.setattr("nextpick.connectors.inputs.mysql.tables.PAGE_ROWS", 100)
    if not has_snapshots:
        monkeypatch.setattr("nextpick.connectors.inputs.mysql.server.Server._snapshot_status", lambda _: {})
    sql(PRODUCTS, "INSERT INTO products VALUES " + rows(range(1000), "'Pear', 1, 1"))
    chance, enough = random.Random(0), Flag()

    def write():
        with sql.connect(sql.name) as connection:
            while not enough.wait(0.002):
                connection.query(f"DELETE FROM products WHERE id = {chance.randrange(1200)}")
                connection.query(
                    f"REPLACE INTO products VALUES ({chance.randrange(1200)}, 'Fig', {chance.randrange(99)}, 1)"
                )

    source = declare("mysql", url=sql.url, tables=ITEMS)
    source.items()
    (writer := Thread(target=write)).start()
    try:
        source.run().run()
    finally:
        enough.set()
        writer.join()
    assert source.run().items() == sql.products()


@pytest.mark.parametrize("during", ["snapshot", "transaction"])
def test_a_kill_in_the_middle_loses_nothing(declare, sql, during):
    sql(PRODUCTS)
    source = declare("mysql", url=sql.url, tables=ITEMS)
    if during == "transaction":
        source.run()
    sql("INSERT INTO products VALUES " + rows(range(12_000), "'Pear', 1, 1"))
    with source.until_killed():
        eventually(source.project.log.last_position)
    assert source.project.log.last_position() < 12_000
    sql("DELETE FROM products WHERE id = 0")
    assert source.run().items() == sql.products()


def test_doctor_names_each_cure_and_an_outage_passes_unaided(declare, server_kind, monkeypatch):
    with server_kind("mariadb")() as server:
        sql = Database(server.url, "shop")
        sql(
            PRODUCTS,
            "CREATE USER reader@localhost IDENTIFIED BY 'hunter2/@'",
            "GRANT SELECT ON shop.* TO reader@localhost",
        )
        monkeypatch.setenv("PASSWORD", "hunter2%2F@")
        source = declare("mysql", url=sql.url.replace("root", "reader:${PASSWORD}"), tables=ITEMS)
        for grant in ("REPLICATION CLIENT", "REPLICATION SLAVE"):
            assert [fault.subject for fault in source.faults()] == ['input "source": grants']
            sql(f"GRANT {grant} ON *.* TO reader@localhost")
        sql("SET GLOBAL binlog_format = MIXED")
        sql("SET GLOBAL binlog_row_image = MINIMAL, GLOBAL binlog_row_metadata = NO_LOG, GLOBAL log_bin_compress = ON")
        assert len(source.faults()) == 4
        with source.following():
            assert "binlog_format = ROW" in eventually(lambda: source.standing().last_fault).text
            for id in (1, 2):
                server.kill()
                eventually(lambda: "cannot be used" in source.standing().last_fault.text and source.standing().failing)
                server.start()
                sql(f"INSERT INTO products VALUES ({id}, 'Pear', 1, 1)")
                eventually(lambda: source.items() == sql.products() and not source.standing().failing)
        assert source.faults() == []
        # The file that comes to have the saved position's name is another one.
        sql("RESET MASTER")
        source.run()
        sql("DO SLEEP(1)")
        sql("RESET MASTER", "SET sql_log_bin = 0", "DELETE FROM products WHERE id = 1")
        assert source.run().items() == sql.products()
        monkeypatch.setenv("PASSWORD", "hunter2/@")
        assert "percent-encoded" in source.faults()[0].found
        assert "hunter2" not in f"{source.faults()} {source.standing()}"
