import json
import subprocess
import sys

import msgspec
import pytest

from nextpick.cli.status_file import STATUS_FILE, current_status
from nextpick.control.documents import write_documents
from nextpick.core.records import Edit, Event

NUMERIC = {"numpy", "numba", "scipy", "polars", "sklearn", "lightgbm"}


def status_and_imports(root):
    command = [sys.executable, "-X", "importtime", "-m", "nextpick.cli", "--dir", root, "status", "--json"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    return json.loads(done.stdout), imported


def test_status_imports_no_numeric_stack_after_init_or_an_import(root, nextpick, project, tmp_path):
    (tmp_path / "events.csv").write_text("user,item,type\nann,apple,view\nbob,pear,purchase\n")
    for step, events in ((["--help"], 0), (["import", "events", tmp_path / "events.csv"], 2)):
        assert nextpick(*step).exit_code == 0
        status, imported = status_and_imports(root)
        assert imported.isdisjoint(NUMERIC)
        assert (status["events"], status) == (events, msgspec.to_builtins(project.follower.status()))


def test_a_kept_status_is_not_given_after_a_change(project):
    project.log.append([Edit("item", "apple", {}, 1.0)])
    assert current_status(project).items == 1
    project.log.append([Edit("item", "pear", {}, 1.0)])
    assert current_status(project).items == 2
    (project.folder / "models/live").write_text("7")
    assert "manifest" in current_status(project).problems[-1].problem


def test_a_damaged_status_file_is_made_again(project):
    project.log.append([Edit("item", "apple", {}, 1.0)])
    (project.folder / STATUS_FILE).write_text('{"basis": 1')
    assert current_status(project).items == 1


@pytest.mark.parametrize("preset", ["people"])
def test_no_person_is_named_in_the_file(project):
    project.log.append([Edit("user", "ann", {}, 1.0), Event("e", "like", "ann", "bob", 1.0, 1.0)])
    assert any('"bob"' in each.problem for each in current_status(project).problems)
    assert not (project.folder / STATUS_FILE).exists()


def test_built_in_fields_are_not_shown_as_the_items_own(project, nextpick):
    write_documents(project, "item", [{"id": "apple", "brand": "Acme"}], 1.0, partial=False)
    assert "Items   1 (brand: text)\n        Built in, used or not: title, " in nextpick("status").stdout
