"""Say what did not run, what may have spoiled a value, and where each result is filed."""

from collections import defaultdict
from typing import NamedTuple

from ..data.published import PARTS, part_of_paper
from .latest import Latest, Outcome, System
from .section import Section, TableRow
from .wording import counted, why_failed

# A cell that was skipped for lack of a GPU has one of these phrases in its reason.
NO_CARD = ("no NVIDIA GPU", "This host has 0 GPUs")
NO_GPU_HERE = "No NVIDIA GPU was found, so there are no speedups."
LOADED = {  # The page shows these facts, under these labels.
    "blas": "matrix library", "blas_version": "version", "blas_kernel": "kernel",
    "threads": "threads", "usable_cores": "usable cores", "python": "Python", "numpy": "NumPy",
    "scipy": "SciPy", "numba": "Numba", "numba_settings": "with", "gpu_driver": "GPU driver",
    "cupy": "CuPy", "cublas": "cuBLAS", "nvrtc": "NVRTC",
}  # fmt: skip


class NoGpu(NamedTuple):
    reason: str  # This is the short form, which stands beside a verdict.
    sentence: str


def _is_for_no_card(reason: object) -> bool:
    return any(words in str(reason) for words in NO_CARD)


def why_no_gpu(latest: Latest, system: System) -> NoGpu | None:
    """Say why the system has no GPU times, or return None if it has a usable GPU."""
    tried = [outcome for outcome in latest.of(system) if outcome.params.get("device") == "gpu"]
    if any(outcome.measured or outcome.failed for outcome in tried):
        return None
    reasons = [outcome.notes["reason"] for outcome in tried if "reason" in outcome.notes]
    if reasons and not any(map(_is_for_no_card, reasons)):
        return NoGpu("the GPU could not be used", f"The GPU was skipped. {reasons[0]}")
    if system.facts["has_card"]:
        return None
    if system.own:
        return NoGpu("no GPU here", NO_GPU_HERE)
    return NoGpu("no GPU there", "That machine has no GPU, so there are no speedups.")


def _what(outcomes: list[Outcome]) -> str:
    """Name some outcomes, as in "Table III on the CPU" or "Encoding (CPU, float32)"."""
    parts = [part_of_paper(outcome.benchmark, outcome.params) for outcome in outcomes]
    titles = "; ".join(
        dict.fromkeys(PARTS.get(part, o.title) for part, o in zip(parts, outcomes, strict=True))
    )
    if outcomes[1:]:
        return f"{titles} ({counted(len(outcomes), 'setting')})"
    if parts[0].startswith("table"):
        return f"{titles} on the {outcomes[0].params['device'].upper()}"
    return f"{titles} ({outcomes[0].setting})"


def warnings(latest: Latest, system: System) -> list[str]:
    """Return sentences on what a reader should know before trusting this system's numbers."""
    passed_over = [outcome for outcome in latest.passed_over if outcome.system is system]
    failures = defaultdict(list)
    said = defaultdict(list)
    for outcome in latest.of(system) + passed_over:
        failed = [row for row in outcome.rows.values() if row.status == "failed"]
        for reason in dict.fromkeys(map(why_failed, failed)):
            failures[reason].append(outcome)
    for outcome in latest.of(system):
        for text in outcome.notes.get("warnings", ()):
            said[text.partition(":")[0]].append(text)  # Those of one kind differ only in a number.
    found = [f"{_what(outcomes)} failed. {reason}" for reason, outcomes in failures.items()]
    if disturbed := [outcome for outcome in latest.of(system) if "disturbed" in outcome.remarks]:
        found.append(f"Other work disturbed {_what(disturbed)}. Run it again on a quiet machine.")
    if passed_over:
        found.append(
            f"An earlier commit's values are shown for {_what(passed_over)}, because the newest "
            "are partial or flawed."
        )
    return found + [texts[0] for texts in said.values()]


def skips(latest: Latest) -> Section:
    rows = []
    count = 0
    for system in latest.systems:
        concerned = defaultdict(list)
        for outcome in latest.of(system):
            skipped = (row for row in outcome.rows.values() if row.status == "skipped")
            for reason in dict.fromkeys(row.reason for row in skipped):
                if isinstance(reason, str) and not _is_for_no_card(reason):
                    concerned[reason].append(outcome)
        for reason, outcomes in sorted(concerned.items()):
            rows.append(system.row({"Benchmarks": _what(outcomes), "Reason": reason}))
            count += len(outcomes)
    lead = f"The run left out {counted(count, 'setting')}, each for a reason that is given here."
    return Section("skips", "What was skipped", lead, "", rows)


def provenance(latest: Latest) -> Section:
    rows = []
    for system in latest.systems:
        loaded = [
            f"{name} {system.facts[key]}" for key, name in LOADED.items() if system.facts.get(key)
        ]
        commits = [outcome.commit or "" for outcome in latest.of(system) if outcome.measured]
        row: TableRow = {"Name": system.name, "Whose": "yours" if system.own else "the project's"}
        row |= {"Folder": system.machine, "Setup": system.setup}
        row["Commits"] = ", ".join(dict.fromkeys(commit[:8] for commit in commits))
        rows.append(
            row | {"Loaded": ", ".join(loaded), "Measured": f"{system.last_measured:%Y-%m-%d}"}
        )
    lead = "Each value comes from one machine, one setup and one commit of foldeddbn."
    text = (
        "A setup is what a run loaded: the libraries, the matrix library's kernel and the threads."
    )
    return Section("provenance", "Where the results are filed", lead, text, rows)
