"""The manual's pages, as GitHub reads them."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from markdown_it import MarkdownIt

REPOSITORY = Path(__file__).parents[2]


class Block(NamedTuple):
    """`before` is the paragraph that leads up to it."""

    language: str
    text: str
    before: str

    @property
    def file(self):
        """The file that a first line such as `# home.toml` names."""
        found = re.match(r"# (\S+\.\w+)\n", self.text)
        return found and found[1]


@dataclass(frozen=True)
class Page:
    name: str

    @property
    def path(self):
        return REPOSITORY / self.name

    @cached_property
    def text(self):
        return self.path.read_text(encoding="utf-8")

    @cached_property
    def blocks(self):
        found, before = [], ""
        for token in self._tokens:
            if token.type == "fence":
                found.append(Block(token.info, token.content, before))
            elif token.type == "inline":
                before = token.content
        return found

    @cached_property
    def spans(self):
        """The code within sentences and tables."""
        return [token.content for token in self._inline if token.type == "code_inline"]

    @cached_property
    def links(self):
        """Each link or picture within the repository, as a path and an anchor."""
        targets = [token.attrs.get("href") or token.attrs.get("src") for token in self._inline]
        parts = [unquote(target).partition("#") for target in targets if target and "://" not in target]
        return [((self.path.parent / file).resolve() if file else self.path, anchor) for file, _, anchor in parts]

    @cached_property
    def anchors(self):
        seen, found = Counter(), set()
        for opening, heading in zip(self._tokens, self._tokens[1:], strict=False):
            if opening.type == "heading_open":
                words = "".join(token.content for token in heading.children)
                anchor = re.sub(r"[^\w\- ]", "", words.lower()).replace(" ", "-")
                found.add(f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor)
                seen[anchor] += 1
        return found

    @cached_property
    def _tokens(self):
        return MarkdownIt("commonmark").enable("table").parse(self.text)

    @property
    def _inline(self):
        return [child for token in self._tokens for child in token.children or ()]


_PATHS = sorted((*REPOSITORY.glob("docs/**/*.md"), *REPOSITORY.glob("*.md")))
PAGES = {(name := str(path.relative_to(REPOSITORY))): Page(name) for path in _PATHS}


def page_at(path):
    return PAGES.get(str(path.relative_to(REPOSITORY)))


def with_linked_pages(name):
    """A reference page, and the pages that it leaves the details to."""
    return {PAGES[name], *filter(None, (page_at(path) for path, _ in PAGES[name].links))}
