"""`foldeddbn info`."""

import time

from ..backends import open_backend
from ..data import paper
from ..errors import UnavailableError, UserError
from ..harness import hardware, revision
from ..measure import machine


def info() -> None:
    facts = machine.facts() | open_backend("cpu").describe()
    shown = {"machine": hardware.describe()["machine"]} | facts
    try:
        shown |= open_backend("gpu").describe()
    except UnavailableError as error:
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
    load = machine.Load()
    time.sleep(0.5)
    for warning in machine.warnings(facts, load.cores()):
        print(f"Warning: {warning}")
