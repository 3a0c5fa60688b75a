import re
import shlex
from itertools import takewhile

import pytest
from typer.main import get_command

from nextpick.cli.main import app
from tests.docs.pages import PAGES, with_linked_pages

NEXTPICK = get_command(app)
_CALL = re.compile(r"(?:^|\$\()nextpick (.*)", re.MULTILINE)
_OPTION = re.compile(r"(?<![\w-])--[a-z][a-z-]*")


def subcommands(command):
    return getattr(command, "commands", {})


def leaves(command=NEXTPICK, path=()):
    if not subcommands(command):
        yield path, command
    for name, each in subcommands(command).items():
        yield from leaves(each, (*path, name))


def options_of(command):
    return {name for parameter in command.params for name in parameter.opts if name.startswith("--")} | {"--help"}


def calls_in(page):
    """The arguments of each call in a block, up to a pipe, a redirection or a comment."""
    for block in page.blocks:
        for line in _CALL.findall(block.text.replace("\\\n", " ")) if block.language in ("sh", "") else ():
            words = shlex.shlex(line, posix=True, punctuation_chars=True)
            words.whitespace_split = True
            yield list(takewhile(lambda word: not re.fullmatch(r"[()|&;<>]+", word), words))


def parse(arguments, command=NEXTPICK):
    """Checks names, counts and types as a run would, and runs nothing."""
    if not subcommands(command):
        command.make_context(command.name, list(arguments))
    elif arguments[0] in ("--dir", "--project"):
        parse(arguments[2:], command)
    else:
        parse(arguments[1:], subcommands(command)[arguments[0]])


def faults_of_mention(words):
    """A sentence may leave out arguments or use placeholders, so only the names are checked."""
    command, rest = NEXTPICK, words.split()
    while subcommands(command) and rest and re.fullmatch(r"[a-z][a-z-]*", rest[0]):
        if (command := subcommands(command).get(rest.pop(0))) is None:
            return [words]
    known = set().union(*(options_of(leaf) for _, leaf in leaves(command)))
    return [f"{words}: {option}" for option in _OPTION.findall(words) if option not in known]


@pytest.mark.parametrize("name", PAGES)
def test_every_command_line_in_a_block_parses(name):
    faults = []
    for arguments in calls_in(PAGES[name]):
        try:
            parse(arguments)
        except Exception as error:  # noqa: BLE001 (it is the finding)
            faults.append(f"{shlex.join(arguments)}: {error!r}")
    assert faults == []


@pytest.mark.parametrize("name", PAGES)
def test_every_command_and_option_that_a_sentence_names_exists(name):
    spans = PAGES[name].spans
    mentions = [span.removeprefix("nextpick ") for span in spans if span.startswith("nextpick ")]
    mentions += [span for span in spans if span.partition(" ")[0] in subcommands(NEXTPICK)]
    assert [fault for words in mentions for fault in faults_of_mention(words)] == []


@pytest.mark.parametrize("line", ["trian", "train --engin spark", "keys create", "serve --port many", "keys make"])
def test_a_wrong_line_would_be_noticed(line):
    with pytest.raises(Exception, match=r"trian|--engin|role|integer|make"):
        parse(line.split())


def test_the_reference_lists_every_command():
    listed = {span.partition(" ")[0] for span in PAGES["docs/commands.md"].spans}
    assert subcommands(NEXTPICK).keys() - listed == set()


def test_every_subcommand_and_option_is_on_a_page_that_names_its_command():
    codes = [
        "\n".join((*page.spans, *(block.text for block in page.blocks)))
        for page in with_linked_pages("docs/commands.md")
    ]
    missing = []
    for path, command in leaves():
        about = [code for code in codes if all(re.search(rf"(?m)(^| ){word}( |$)", code) for word in path)]
        named = {"--help", "--dir", "--project", "--json", *_OPTION.findall("\n".join(about))}
        missing += [(*path, option) for option in sorted(options_of(command) - named)] if about else [path]
    assert not missing, str(missing)
