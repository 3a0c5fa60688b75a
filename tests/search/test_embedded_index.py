import shutil

from nextpick.cli.wiring import project_in
from nextpick.control.upkeep import Upkeep
from tests.search.asking import add, ids


def test_the_index_costs_nothing_until_used_and_is_rebuilt_when_lost(project, root):
    add(project, {"id": "#cart", "title": "Garden cart"})
    folder = project.folder / "search"
    Upkeep(project).maintain()
    assert not folder.exists()
    assert ids(project, "garden") == ["#cart"]
    built = set(folder.glob("*/"))
    with project_in(root) as restarted:
        assert (ids(restarted, "garden"), set(folder.glob("*/"))) == (["#cart"], built)
    next(folder.glob("*/meta.json")).write_text("{")
    with project_in(root) as restarted:
        assert ids(restarted, "garden") == ["#cart"]
    shutil.rmtree(folder)
    add(project, {"id": "hose", "title": "Garden hose"})
    assert set(ids(project, "garden")) == {"#cart", "hose"}


def test_the_dictionary_is_loaded_ahead_of_queries_and_only_for_chinese_items(project, root, monkeypatch):
    add(project, {"id": "a", "title": "Pears"})
    segmented = []
    with monkeypatch.context() as patched:
        patched.setattr("nextpick.search.tokens.words", lambda text: segmented.append(text) or [])
        assert ids(project, "苹果") == []
        assert not segmented
        add(project, {"id": "b", "title": "苹果"})
        project.search_index.maintain()
        segmented.clear()
        with project_in(root) as worker:
            worker.search_index.maintain()
        assert segmented
