"""Before it measures, a run describes the machine, its plan, the expected time and any warning."""

from ..backends import open_backend
from ..data import paper
from ..data.published import PARTS
from ..errors import UnavailableError
from ..harness import machine
from ..harness.driver import Driver
from ..harness.groups import Group
from ..harness.live import minutes
from ..host import binding, cards, conditions, revision
from ..measure.checks import check_clock
from ..records import labels
from ..report.machines import NO_GPU_HERE
from ..report.terminal import describe
from ..report.wording import IN_A_SENTENCE, counted, listed
from .own_process import gpu_problem


def has_card() -> bool:
    """Return whether there is a GPU. An unusable one counts, so that its cells record why."""
    return bool(cards.gpus() or cards.problem())


def cpu_gflops() -> float:
    """Estimate the CPU's rate in float64 from a fraction of a second of matrix products."""
    backend = open_backend("cpu", "float64", "plain")
    with backend.using_library():
        return max(check_clock(backend) for _ in range(3)) / 1e9


def _plan(todo: list[Group], quick: bool) -> str:
    steps = list(dict.fromkeys(PARTS[group.part] for group in todo if group.part))
    if others := [group.title for group in todo if not group.part]:
        steps += others if len(todo) <= 2 else [counted(len(others), "further step")]
    plan = f"{listed(steps)}, in {minutes(sum(group.cost for group in todo))}"
    return f"Plan: estimates of {plan}." if quick else f"Plan: {plan}."


def introduce(driver: Driver, todo: list[Group], label: str | None) -> None:
    described = machine.describe()
    facts = described | conditions.facts() | open_backend("cpu").describe()
    label = label or labels.chosen(driver.results / described["machine"])
    driver.live.say(describe(label or labels.default(described, facts["core"]), facts))
    card = has_card()
    if not card:
        driver.live.say(NO_GPU_HERE)
    driver.live.say(_plan(todo, driver.options.quick))
    if card:
        driver.live.say("Opening the GPU and compiling its kernels.")
        if problem := gpu_problem(driver.log):
            driver.live.warn(f"The GPU benchmarks will be skipped. {problem}")
    for warning in conditions.current_warnings(facts):
        driver.live.warn(warning)
    if getattr(revision.current(), "dirty", False):
        driver.live.warn("The code has uncommitted changes, so these results get no verdict.")
    if binding.SET_ASIDE:
        driver.live.say(
            f"The run ignores {listed(binding.SET_ASIDE)}, so that it has all its cores."
        )


def prepare_data(offline: bool) -> None:
    """Download the paper's data sets if that is allowed, and warn of any that are missing."""
    if not offline:
        try:
            paper.fetch()
        except UnavailableError as error:
            print(f"Warning: {error}", flush=True)
    if missing := [IN_A_SENTENCE[n] for n in paper.EXPERIMENTS if paper.source(n) != "real"]:
        print(f"Warning: Noise replaces {listed(missing)}, because the data is not in")
        print(f"  {paper.folder()}", flush=True)
