"""Read the report's page and files as their readers would."""

import base64
import csv
import html
import io
import re

HASH = re.compile(r"\b(?=[0-9a-f]*\d)(?=[0-9a-f]*[a-f])[0-9a-f]{6,40}\b|-\d+cpu")


def source(plots):
    return (plots / "index.html").read_text("utf-8")


def _text(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


def text(plots, name=None):
    """Return all that the page says, or all that one of its parts says."""
    return _text(part(plots, name) if name else source(plots).partition("<body>")[2])


def parts(plots):
    return re.findall(r'<(?:section|details class="part") id="(.*?)"', source(plots))


def part(plots, name):
    rest = source(plots).partition(f' id="{name}">')[2]
    assert rest, f"the page has no part {name}"
    return re.split(r'<section|<details class="part"|<aside|<p id="background"|<div id=', rest)[0]


def table(plots, name):
    found = []
    for row in re.findall(r"(?s)<tr>(<td.*?)</tr>", part(plots, name)):
        fields = re.findall(r'(?s)<td data-column="(.*?)".*?>(.*?)</td>', row)
        found.append({html.unescape(column): _text(value) for column, value in fields})
    return found


def read_csv(content):
    return list(csv.DictReader(io.StringIO(content)))


def file(plots, name):
    return read_csv((plots / name).read_text("utf-8"))


def download(plots, name):
    (encoded,) = re.findall(rf'download="{name}" href="[^"]*base64,(.*?)"', source(plots))
    return read_csv(base64.b64decode(encoded).decode())
