"""Sections on what ran the benchmarks, and on what did not run."""

from collections import defaultdict
from collections.abc import Iterator

from ..data.published import HARDWARE
from ..records.keeping import is_disturbed
from .latest import Latest, Outcome
from .section import Section
from .wording import listed

LOADED = {  # the facts that are shown, and their labels
    "blas": "matrix library", "blas_version": "version", "blas_kernel": "kernel",
    "threads": "threads", "usable_cores": "usable cores", "python": "Python", "numpy": "NumPy",
    "scipy": "SciPy", "numba": "Numba", "gpu_driver": "GPU driver", "cupy": "CuPy",
    "cublas": "cuBLAS", "nvrtc": "NVRTC",
}  # fmt: skip


def _description(latest: Latest, system: str) -> dict[str, str]:
    facts = latest.facts(system)
    row = {"Machine": latest.machine_of[system], "Setup": latest.setup_of[system]}
    row |= {"CPU": facts.get("cpu", ""), "GPU": facts.get("gpu", "none")}
    loaded = [f"{label} {facts[name]}" for name, label in LOADED.items() if facts.get(name)]
    return row | {"Loaded": ", ".join(loaded), "Last measured": latest.date(system)}


def _remarks(system: str, outcomes: list[Outcome]) -> Iterator[dict[str, str]]:
    concerned = defaultdict(list)
    for outcome in outcomes:
        said = {("warning", text) for text in outcome.notes.get("warnings", ())}
        if is_disturbed(outcome.notes):
            said.add(("warning", "Other work disturbed half of the samples or more, retakes too."))
        for row in outcome.rows.values():
            if isinstance(row.reason, str):
                said.add((row.status, row.reason))
            elif row.status == "failed":
                said.add((row.status, "No reason was recorded."))
        for remark in said:
            concerned[remark].append(outcome)
    for (kind, text), group in sorted(concerned.items()):
        what = listed(dict.fromkeys(outcome.title for outcome in group))
        what += f"\n{len(group)} settings" if group[1:] else f"\n{group[0].setting}"
        yield {"Machine": system, "Kind": kind, "Benchmarks": what, "Reason": text}


def machines(latest: Latest) -> Iterator[Section]:
    text = (
        "A setup is what a run loaded: the libraries, the matrix library's kernel and the threads. "
        "The paper used a {CPU} and a {GPU}."
    ).format(**HARDWARE)
    rows = [_description(latest, system) for system in latest.systems]
    yield Section("machines", "Machines and setups", text, rows)
    remarks = [row for system in latest.systems for row in _remarks(system, latest.of(system))]
    text = "Why a value is missing, and what may have spoiled one that is not."
    yield Section("remarks", "Skips, failures and warnings", text, remarks)
