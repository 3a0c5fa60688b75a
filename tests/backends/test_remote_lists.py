"""Stored lists, from the command to the answer, with the state in each remote store."""

import json

import pytest

from nextpick.cli.wiring import project_in
from nextpick.control.erasure import erase_user, purge
from nextpick.control.list_answers import stored_answer
from nextpick.control.lists import StoredLists
from nextpick.core.records import Edit, Event
from nextpick.core.requests import Request


@pytest.fixture
def root(tmp_path):
    """Empty, since a folder that has state of its own must be migrated first."""
    return tmp_path


@pytest.mark.parametrize("name", ["redis", "hbase"])
def test_lists_are_computed_uploaded_served_and_erased(name, server_url, unique_name, root, nextpick):
    def run(*arguments):
        result = nextpick("--project", unique_name, *arguments)
        assert result.exit_code == 0, result.output
        return result.stdout

    (root / "nextpick.toml").write_text(f'[backends]\nstate = "{server_url(name)}"\n')
    created = nextpick("projects", "create", unique_name)
    assert created.exit_code == 0, created.output
    with project_in(root, name=unique_name) as project:
        assert type(project.store).__module__ == f"nextpick.backends.{name}.state"
        project.log.append([Edit("item", item, {}, 1.0) for item in ("007", "a", "b", "c")])
        project.log.append([Event(user, "view", user, "a", 9.0, 9.0) for user in ("ann", "an", "安/1")])
        (own := root / "own.csv").write_text("user,item\nann,c\nann,007\n")
        run("lists", "import", own)
        assert "Stored 2 lists" in run("batch")
        assert json.loads(run("lists", "show", "ann", "--json"))[0]["items"] == ["c", "007"]
        reply = stored_answer(project, Request(user="ann"), 10.0)
        assert ([item.id for item in reply.items], reply.fallback) == (["c", "007"], False)
        erase_user(project, "an", 10.0)
        assert purge(project) == 1
        assert {each.user for each in StoredLists(project.store).all()} == {"ann", "安/1"}
        assert run("lists", "clear", "for-you") == "Lists deleted: 2.\n"
