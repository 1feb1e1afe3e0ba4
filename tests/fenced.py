"""Read the fenced blocks of the manual, so that tests can run them."""

import re
import textwrap

from conftest import ROOT

FENCED = re.compile(r"^ *```(\S*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)


def blocks(page: str) -> list[tuple[str, str]]:
    """Return the language and the text of each fenced block of a page, in order.

    `page` is a path from the root of the repository, such as "docs/api.md". The
    language is "" for a block that names none.
    """
    found = FENCED.findall((ROOT / page).read_text(encoding="utf-8"))
    return [(language, textwrap.dedent(text)) for language, text in found]
