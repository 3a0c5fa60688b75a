"""The contributor's examples are added to a copy of the package as the page says, and their tests are run."""

import os
import re
import shutil
import subprocess
import sys

from tests.docs.pages import PAGES, REPOSITORY

PAGE = PAGES["docs/contributing.md"]
SOURCE = REPOSITORY / "src" / "nextpick"
_RUNNER = """
from pathlib import Path
from nextpick.backends.opening import open_store
from tests.world import World
{tests}
test_the_most_rated_film_comes_first(Path("source"))
test_a_floor_drops_what_is_far_behind(Path("rule"))
test_of_two_workers_that_read_the_same_version_one_wins(open_store(None, "default", Path()))
"""


def add_to(path, new_import, pattern, replacement):
    """The import goes after the file's own, and so before the line that uses it."""
    text, found = re.subn(pattern, rf"{new_import}\n\g<0>{replacement}", path.read_text(), flags=re.MULTILINE)
    assert found == 1
    path.write_text(text)


def test_the_examples_work_once_they_are_listed(tmp_path):
    # The copy takes the compiled kernels with it.
    package = shutil.copytree(SOURCE, tmp_path / "nextpick")
    examples = [block for block in PAGE.blocks if block.language == "python"]
    for block in examples:
        if block.file:
            (package / block.file).write_text(block.text)
    source = "from nextpick.ranking.sources.most_rated import MOST_RATED"
    add_to(package / "ranking/sources/roster.py", source, r"^SOURCES = \{[^}]*for source in \(", "MOST_RATED, ")
    rule = "from nextpick.ranking.rules.floor import Floor"
    add_to(package / "ranking/scenario.py", rule, r"^AnyRule: TypeAlias = \(?", "Floor | ")

    tests = "\n".join(block.text for block in examples if not block.file)
    assert tests.count("def test_") == 3
    environment = os.environ | {"PYTHONPATH": str(REPOSITORY)}
    run = subprocess.run(
        [sys.executable, "-c", _RUNNER.format(tests=tests)],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr


def test_each_name_is_in_the_file_that_the_page_gives():
    places = re.findall(r"`(\w+)`,\s+(?:in|from)\s+`([\w/]+\.py)`", PAGE.text)
    assert len(places) >= 8
    for name, file in places:
        text = ((REPOSITORY if file.startswith("tests/") else SOURCE) / file).read_text()
        assert re.search(rf"^(class |def )?{name}\b", text, re.MULTILINE), (name, file)
