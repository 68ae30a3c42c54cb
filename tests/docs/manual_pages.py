"""The manual as data: its pages, and their examples, links and sections."""

import re
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]


@dataclass(frozen=True)
class Example:
    language: str
    code: str
    line: int

    @property
    def file(self):
        """The name in a first line such as `# study.toml`."""
        return (named := re.match(r"# (\w+\.\w+)\n", self.code)) and named[1]


class Page:
    def __init__(self, path):
        self.path, self.text = path, path.read_text()
        self._tokens = MarkdownIt("commonmark").enable("table").parse(self.text)

    @property
    def examples(self):
        return [Example(t.info, t.content, t.map[0] + 1) for t in self._tokens if t.type == "fence"]

    @property
    def links(self):
        return [t.attrs.get("href") or t.attrs["src"] for t in self._inline("link_open", "image")]

    @property
    def code_spans(self):
        return [token.content for token in self._inline("code_inline")]

    @property
    def anchors(self):
        """As GitHub makes them."""
        titles = (self._tokens[i + 1].content for i, t in enumerate(self._tokens) if t.type == "heading_open")
        return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}

    def section(self, title):
        return self.text.split(f"\n## {title}\n")[1].split("\n## ")[0]

    def _inline(self, *types):
        return [child for token in self._tokens for child in token.children or () if child.type in types]


def first_cells(text):
    """The code spans in the first cell of each table row that has some."""
    rows = (re.findall(r"`([^`]+)`", cell) for cell in re.findall(r"^\| (.*?) \|", text, re.MULTILINE))
    return [names for names in rows if names]


PAGES = {
    p.stem: Page(p) for p in [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
}
