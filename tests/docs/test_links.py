import re

import pytest

from tests.docs.pages import PAGES, REPOSITORY, page_at, with_linked_pages

SOURCE = REPOSITORY / "src" / "nextpick"
_CODE_PATH = re.compile(r"[\w/]+/(\w+\.(py|toml|html))?")
_FOLDERS_OF_CODE = {path.name for path in SOURCE.iterdir() if path.is_dir()} | {"src", "tests", "testbed", "benchmarks"}


@pytest.mark.parametrize("name", PAGES)
def test_every_link_and_anchor_resolves(name):
    broken = [
        f"{path}#{anchor}"
        for path, anchor in PAGES[name].links
        if not path.exists() or (anchor and anchor not in page_at(path).anchors)
    ]
    assert broken == []


def test_the_readme_reaches_every_page():
    reached = {page.name for page in with_linked_pages("README.md")}
    assert {name for name in PAGES if name.startswith("docs/")} - reached == set()


@pytest.mark.parametrize("name", PAGES)
def test_the_code_that_a_page_points_to_exists(name):
    paths = [span for span in PAGES[name].spans if _CODE_PATH.fullmatch(span)]
    paths += re.findall(r"python (benchmarks/\w+\.py)", PAGES[name].text)
    ours = [path for path in paths if path.partition("/")[0] in _FOLDERS_OF_CODE]
    assert [path for path in ours if not (SOURCE / path).exists() and not (REPOSITORY / path).exists()] == []


def test_no_page_installs_the_package_by_its_bare_name():
    """It is on no index, so that name could be anybody's."""
    bare = re.compile(r"install (?:--\S+ (?:[\d.]+ )?)*['\"]?nextpick(?:\[[\w,]+\])?+(?! @)")
    assert bare.search("pip install 'nextpick[redis]'")
    assert [name for name, page in PAGES.items() if bare.search(page.text)] == []


def test_no_page_has_a_gap_left_for_later():
    assert [name for name, page in PAGES.items() if re.search(r"^[A-Z_]{4,}$|\bTODO\b", page.text, re.MULTILINE)] == []
