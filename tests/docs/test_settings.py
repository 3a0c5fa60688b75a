import re
import tomllib

import msgspec
import pytest
import tomli_w
from msgspec import inspect

from nextpick.cli.settings_file import load_settings
from nextpick.core.settings import Settings
from nextpick.experiments.definition import Definition
from nextpick.ranking.scenario import Scenario
from tests.docs.pages import PAGES, REPOSITORY, with_linked_pages
from tests.docs.terminal import merged


def keys_under(kind, path=()):
    """A table of named entries, such as [events], has the keys of an entry."""
    match kind:
        case inspect.StructType():
            for field in kind.fields:
                yield (*path, field.encode_name)
                yield from keys_under(field.type, (*path, field.encode_name))
        case inspect.DictType():
            yield from keys_under(kind.value_type, path)
        case inspect.UnionType():
            for each in kind.types:
                yield from keys_under(each, path)
        case inspect.Metadata():
            yield from keys_under(kind.type, path)


@pytest.mark.parametrize("name", [name for name, page in PAGES.items() if "```toml" in page.text])
def test_every_toml_block_loads(name, tmp_path):
    settings = {}
    for block in PAGES[name].blocks:
        if block.language != "toml":
            continue
        document = tomllib.loads(block.text)
        if document.keys() <= set(Settings.__struct_fields__):
            # A later block may add to a table of an earlier one.
            settings = merged(settings, document)
            (tmp_path / "nextpick.toml").write_text(tomli_w.dumps(settings), encoding="utf-8")
            load_settings(tmp_path / "nextpick.toml")
        elif "variants" in document:
            msgspec.convert(document, Definition)
        else:
            document.pop("name", None)
            msgspec.convert(msgspec.to_builtins(document), Scenario)


def test_the_reference_names_every_table():
    named = {span.strip("[]") for span in PAGES["docs/settings.md"].spans}
    assert set(Settings.__struct_fields__) - named == set()


def test_every_setting_is_on_a_page_that_names_its_table():
    words_of_pages = [
        set(re.findall(r"\w+", " ".join((*page.spans, *(b.text for b in page.blocks if b.language == "toml")))))
        for page in with_linked_pages("docs/settings.md")
    ]
    keys = list(keys_under(inspect.type_info(Settings)))
    assert ("inputs", "kafka", "dead_letters") in keys
    assert [key for key in keys if not any({key[0], key[-1]} <= words for words in words_of_pages)] == []


def test_every_extra_is_listed():
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    assert project["optional-dependencies"].keys() - set(PAGES["docs/install.md"].spans) == set()
