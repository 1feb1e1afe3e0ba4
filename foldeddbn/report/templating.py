"""Fills the files in `templates/`, each with the escapes that keep users' text as text."""

from typing import Any

from jinja2 import Environment, PackageLoader, select_autoescape

MARKDOWN = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "\n": " "}
MARKDOWN |= {char: "\\" + char for char in "\\`*_[]|~$"}
LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}"}
LATEX |= {char: "\\" + char for char in "&%$#_{}"}

_TEMPLATES = Environment(loader=PackageLoader(__package__), autoescape=select_autoescape())
_TEMPLATES.trim_blocks = _TEMPLATES.keep_trailing_newline = True
_TEMPLATES.filters["markdown"] = lambda text: text.translate(str.maketrans(MARKDOWN))
_TEMPLATES.filters["latex"] = lambda text: text.translate(str.maketrans(LATEX))


def filled(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(values)
