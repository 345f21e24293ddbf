"""The manual's pages, and the examples in them."""

import re
import textwrap
from typing import NamedTuple

from tests.harness.programs import ROOT

PAGES = {page: page.read_text("utf-8") for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]}
BLOCK = re.compile(r"^ *```(\w*)(?: needs-(\w+))?\n(.*?)^ *```$", re.S | re.M)


class Example(NamedTuple):
    page: str
    language: str
    needs: str  # what keeps the tests from running it, from a fence such as ```sh needs-docker
    code: str


EXAMPLES = [
    Example(str(page.relative_to(ROOT)), language, needs, textwrap.dedent(code))
    for page, text in sorted(PAGES.items())
    for language, needs, code in BLOCK.findall(text)
]


def examples(*languages, page=None):
    return [each for each in EXAMPLES if each.language in languages and page in (None, each.page)]
