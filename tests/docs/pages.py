"""Finds the manual's pages, and takes them apart."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", ROOT / "bench/README.md", *sorted(DOCS.rglob("*.md"))]
FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.DOTALL | re.MULTILINE)


def name_of(page):
    return str(page.relative_to(ROOT))


def blocks(page, language):
    """The page's examples in that language, in order."""
    return [text for marked, text in FENCED.findall(page.read_text("utf-8")) if marked == language]


def prose(page):
    """The page without its examples."""
    return FENCED.sub("", page.read_text("utf-8"))
