from concurrent.futures import ThreadPoolExecutor

import pytest

from nextpick.cli.wiring import control_in
from nextpick.control.database import migrate
from nextpick.core.errors import NewerFormat, Unavailable


def step(sql):
    return lambda connection: connection.exec_driver_sql(sql)


CREATE, ADD_ROW = step("CREATE TABLE notes (n INTEGER)"), step("INSERT INTO notes VALUES (1)")


@pytest.fixture
def database(root):
    with control_in(root) as opened:
        yield opened


def rows(database):
    with database.transaction(writing=False) as connection:
        return connection.exec_driver_sql("SELECT count(*) FROM notes").scalar()


def test_each_subject_has_its_own_version(database):
    migrate(database, "notes", [CREATE])
    migrate(database, "others", [step("CREATE TABLE others (n INTEGER)")])
    migrate(database, "notes", [CREATE, ADD_ROW])
    assert rows(database) == 1
    with pytest.raises(NewerFormat, match="notes in format 2"):
        migrate(database, "notes", [CREATE])


def test_a_failed_step_undoes_the_tables_made_before_it(database):
    with pytest.raises(Unavailable):
        migrate(database, "notes", [CREATE, ADD_ROW, step("DROP TABLE nonexistent")])
    migrate(database, "notes", [CREATE])
    assert rows(database) == 0


def test_workers_that_start_together_apply_each_step_once(root, database):
    def start(_):
        with control_in(root) as own:
            migrate(own, "notes", [CREATE, ADD_ROW])

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(start, range(8)))
    assert rows(database) == 1
