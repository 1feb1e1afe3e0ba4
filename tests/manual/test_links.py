"""Every relative link in the manual leads to a file, and every anchor to a heading."""

import re

import pytest
from markdown_it import MarkdownIt

from conftest import ROOT

PAGES = [ROOT / name for name in ("README.md", "CONTRIBUTING.md", "CHANGELOG.md")]
PAGES += sorted((ROOT / "docs").glob("*.md"))


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))


def links(page):
    inline = [child for token in tokens(page) for child in token.children or ()]
    addresses = [token.attrGet("href") or token.attrGet("src") for token in inline]
    return [address for address in addresses if address and "://" not in address]


def anchors(page):
    """Return the anchors that GitHub gives to the page's headings."""
    found = tokens(page)
    titles = [found[i + 1].content for i, token in enumerate(found) if token.type == "heading_open"]
    return [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]


def resolves(page, link):
    name, _, anchor = link.partition("#")
    target = page.parent / name if name else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_resolves(page):
    assert [link for link in links(page) if not resolves(page, link)] == []


def test_a_missing_file_or_heading_is_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# asv's `site`\n\n[a](#asvs-site) [b\nc](page.md#other) [d](https://example.org/x)\n\n"
        "| x |\n|---|\n| ![e](lost.png) |\n\n```sh\n# other\n```\n"
    )
    found = {link: resolves(page, link) for link in links(page)}
    assert found == {"#asvs-site": True, "page.md#other": False, "lost.png": False}
