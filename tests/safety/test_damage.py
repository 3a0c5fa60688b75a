"""Whatever the log can make again is made again unaided. Damage to the log is named."""

import shutil
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from threading import Event

import numpy as np
import pytest

from nextpick.backends.sql.soundness import state_damage
from nextpick.cli import mending
from nextpick.cli.layout import settings_in
from nextpick.cli.mending import mend_state
from nextpick.cli.serving.auditing import Auditor
from nextpick.cli.wiring import project_in
from nextpick.control.lists import StoredLists
from nextpick.control.upkeep import Upkeep
from nextpick.core.errors import NewerFormat, Unavailable
from nextpick.core.requests import Request
from nextpick.core.times import HOUR
from nextpick.experiments.ledger import Series
from nextpick.experiments.served_lists import ServedList
from nextpick.models.model import Model, numbering
from nextpick.models.registry import About, ModelRegistry
from nextpick.storage.array_folders import read_folder, write_folder
from nextpick.storage.manifests import Damaged
from nextpick.training.schedule import is_due
from tests.cli.servers import eventually
from tests.safety.files import DAMAGES, contents, flip, overwrite, truncate
from tests.search.asking import add, ids

PAGE = 4096


def known(project):
    with project.follower.reading() as engine:
        profiles = engine.state.profiles.get_many([f"u{user}" for user in range(60)])
        documents = engine.state.documents.get_many([f"i{item}" for item in range(20)])
        return [rows.tobytes() for _, rows in profiles], documents, engine.state.counters.tallies[:20].tolist()


def known_at_start(root):
    with project_in(root) as project:
        project.follower.catch_up()
        return known(project)


def flip_a_title(path):
    flip(path, path.read_bytes().index(b"Garden tool 7"))


@pytest.mark.filterwarnings("ignore")
def test_no_flipped_bit_changes_a_model_or_a_checkpoint_unnoticed(tmp_path):
    def read():
        about, arrays = read_folder(tmp_path / "1", 1)
        return about, {name: (array.dtype, array.tolist()) for name, array in arrays.items()}

    write_folder(tmp_path / "1", 1, {"events": 12}, {"counts": np.arange(6.0).reshape(3, 2)})
    whole = read()
    for path in (tmp_path / "1").iterdir():
        for place in range(path.stat().st_size):
            for bits in (0x01, 0x0F, 0x80):
                flip(path, place, bits)
                with suppress(Damaged, NewerFormat):
                    assert read() == whole
                flip(path, place, bits)


@pytest.fixture
def registry(root, folder):
    """With two models, of which the second is live."""
    registry = ModelRegistry(folder)
    with project_in(root) as project, project.follower.reading() as engine:
        about = About(created=time.time(), position=10**6, items=20, numbering=numbering(engine.state.catalog, 20))
    for name in "12":
        Model(about=about, parts={"some": {"numbers": np.arange(100)}}).save(registry.folder / name)
        registry.publish(name)
    return registry


@pytest.mark.parametrize(
    ("file", "damage", "stand_in"),
    [
        *(("2/some.numbers.npy", damage, "1") for damage in DAMAGES),
        ("2/manifest.json", "truncated", "1"),
        ("live", "flipped", "2"),
        ("live", "missing", "2"),
    ],
)
def test_a_damaged_model_gives_way_to_the_last_sound_one_and_training_is_due(root, registry, file, damage, stand_in):
    with project_in(root) as project:
        assert not is_due(project.settings, project.log, project.folder, time.time())
        DAMAGES[damage](registry.folder / file)
        project.follower.maintain()
        assert project.follower.model_name == stand_in
        assert is_due(project.settings, project.log, project.folder, time.time())
    assert registry.next_name() == "3"


def test_a_model_is_kept_when_the_machine_fails_to_read_it(root, registry, monkeypatch):
    def load(*arguments, **options):
        raise OSError(24, "Too many open files")

    before = contents(registry.folder)
    monkeypatch.setattr("nextpick.storage.array_folders._mapped", load)
    with project_in(root) as project:
        assert any("Too many open files" in each.problem for each in project.follower.status().problems)
    assert contents(registry.folder) == before


@pytest.mark.parametrize(
    ("pattern", "damage"),
    [
        ("index.json", "flipped"),
        ("*/meta.json", "flipped"),
        ("*/*.term", "flipped"),
        ("*/*.idx", "truncated"),
        ("*/*.pos", "missing"),
        ("*/*.del", "flipped"),
    ],
)
def test_a_damaged_search_index_is_built_again(root, pattern, damage):
    with project_in(root) as project:
        add(project, {"id": "cart", "title": "Garden cart"}, {"id": "hose", "title": "Garden hose"})
        ids(project, "garden")
        add(project, {"id": "hose", "title": "Fire hose"})
        ids(project, "garden")
    built = set(project.folder.glob("search/*/"))
    DAMAGES[damage](next(project.folder.glob(f"search/{pattern}")))
    with project_in(root) as project:
        assert ids(project, "garden") == ["cart"]
    assert built.isdisjoint(project.folder.glob("search/*/"))


@pytest.mark.parametrize(
    "damage", [*(DAMAGES[name] for name in ("truncated", "emptied", "missing")), lambda path: flip(path, 3)]
)
def test_a_state_store_that_cannot_be_opened_is_made_again(root, folder, damage):
    before = known_at_start(root)
    damage(folder / "state.db")
    assert known_at_start(root) == before
    assert state_damage(folder / "state.db") is None


def test_whichever_page_of_the_state_store_is_lost_it_is_made_again(root, folder):
    before, whole = known_at_start(root), (path := folder / "state.db").read_bytes()
    for page in (0, 1, 2, 3, len(whole) // PAGE - 1):
        path.write_bytes(whole)
        overwrite(path, page * PAGE, b"\xff" * PAGE)
        assert mend_state(folder, settings_in(root))
        assert known_at_start(root) == before


def test_a_command_that_meets_a_damaged_page_mends_the_store(root, folder, nextpick):
    # One that holds only profiles.
    overwrite(folder / "state.db", 6 * PAGE, bytes(PAGE))
    assert "has been made again" in nextpick("export", "users", root.parent / "users.jsonl").output
    assert nextpick("export", "users", root.parent / "users.jsonl").exit_code == 0


def test_a_server_finds_a_changed_value_and_mends_it_under_its_workers(root, folder):
    before = known_at_start(root)
    flip_a_title(folder / "state.db")
    with project_in(root) as worker, closing(Auditor(root, worker.settings)) as auditor:
        assert known(worker) != before
        for now in (0, HOUR):
            auditor.check(now, Event())
        eventually(lambda: known(worker) == before)
        assert StoredLists(worker.store).get("u1", "picks").items == ["i3"]


def test_a_write_that_is_under_way_when_mending_begins_is_kept(root, folder, monkeypatch):
    flip_a_title(folder / "state.db")
    overwriting, overwrite_store = Event(), mending.overwrite
    monkeypatch.setattr(mending, "overwrite", lambda *paths: (overwriting.set(), overwrite_store(*paths)))
    with ThreadPoolExecutor() as pool, closing(sqlite3.connect(folder / "state.db")) as writer:
        slot = writer.execute("INSERT INTO slots (bytes) VALUES (?)", (b"row 7".ljust(64, b"\0"),)).lastrowid
        writer.execute("INSERT INTO state VALUES ('input/clicks', 1, 5, ?)", (slot,))
        mended = pool.submit(mend_state, folder, settings_in(root))
        eventually(lambda: any(folder.glob("checkpoints/mending/checkpoints/*/[0-9]*")) or mended.done())
        overwriting.wait(0.5)
        writer.commit()
    assert mended.result()
    with project_in(root) as project:
        assert project.store.get(["input/clicks"]) == [(1, b"row 7")]


def test_lists_go_on_without_a_damaged_ledger_and_are_logged_once_it_is_deleted(root, folder):
    (ledger := folder / "attribution.db").write_bytes(b"rubbish" * 1000)
    with project_in(root) as project:
        (upkeep := Upkeep(project)).warm_up()
        now, series = time.time(), Series("for-you", 1, "", "live")
        assert project.recommend(Request(user="new"), now).items
        project.attribution.recorder.add(ServedList("r-1", "new", ["i1"], False, series, now, now))
        with pytest.raises(Unavailable, match=r"attribution\.db cannot be used"):
            upkeep.maintain()
        ledger.unlink()
        upkeep.maintain()
        assert [each["id"] for each in project.attribution.lists_of("new")] == ["r-1"]


def test_a_sound_state_store_is_left_alone(root, folder):
    with closing(sqlite3.connect(folder / "state.db", isolation_level=None)) as database:
        # As a release that made no seals wrote it.
        slot, length, content = database.execute(
            "SELECT slot, length, bytes FROM state JOIN slots USING (slot)"
        ).fetchone()
        database.execute(
            "UPDATE slots SET bytes = ? WHERE slot = ?", (content[:length].ljust(len(content), b"\0"), slot)
        )
    assert not mend_state(folder, settings_in(root))


@pytest.mark.parametrize("damage", ["truncated", "emptied", "missing"])
def test_a_damaged_log_is_named_and_nothing_is_made_from_it(folder, nextpick, damage):
    DAMAGES[damage](folder / "log.db")
    before = contents(folder)
    result = nextpick("recommend", "u1")
    assert (result.exit_code, "log.db" in result.output, "backup" in result.output) == (1, True, True)
    assert {
        path: held for path, held in contents(folder).items() if path.suffix not in (".db-wal", ".db-shm")
    } == before


def test_a_log_that_has_lost_its_end_is_refused(root, folder):
    shutil.copy(folder / "log.db", root.parent / "old.db")
    with project_in(root) as project:
        add(project, {"id": "new"})
        project.follower.checkpoint()
    shutil.copy(root.parent / "old.db", folder / "log.db")
    with pytest.raises(Unavailable, match="The log has lost records"):
        known_at_start(root)
    (folder / "state.db").unlink()
    assert known_at_start(root)[1][0] == {"title": "Garden tool 0"}


def test_rows_that_a_damaged_page_hides_are_reported_and_never_rebuilt_from(root, folder, caplog):
    # The low byte of a page's count of rows.
    place = (path := folder / "log.db").read_bytes().index(b"event300view") // PAGE * PAGE + 4
    overwrite(path, place, b"\x01")
    auditor = Auditor(root, settings_in(root))
    for now in (0, HOUR):
        auditor.check(now, Event())
    assert "log.db is damaged" in caplog.text
    truncate(folder / "state.db")
    with pytest.raises(Unavailable, match=r"log\.db is damaged"):
        known_at_start(root)
