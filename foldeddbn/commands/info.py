"""`foldeddbn info` prints the hardware, the libraries and the data that a run would use."""

import os
import sys

from ..backends import open_backend
from ..data import paper
from ..errors import UserError
from ..harness import machine
from ..host import cards, conditions, revision
from ..measure import setup
from ..records import identity


def info() -> None:
    os.environ.update(cards.SAME_ORDER)
    facts = conditions.facts() | open_backend("cpu").describe()
    name = identity.setup_name("py{}.{}".format(*sys.version_info), setup.loaded())
    shown = {"machine": machine.describe()["machine"], "setup": name} | facts
    try:
        shown |= open_backend("gpu").describe()
    except (UserError, RuntimeError) as error:  # CuPy reports CUDA's errors as RuntimeErrors.
        shown["gpu"] = error
    code = revision.current()
    shown |= {"commit": code and code.commit, "dirty": code and code.dirty, "data": paper.folder()}
    for name in paper.EXPERIMENTS:
        try:
            shown[name] = paper.source(name)
        except UserError as error:
            shown[name] = error
    for name, value in shown.items():
        print(f"{name:<14}{'none' if value is None else value}")
    for warning in conditions.current_warnings(facts):
        print(f"Warning: {warning}")
