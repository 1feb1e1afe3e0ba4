"""Put the report together and write its files."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import pandas as pd

from ..data.published import CITATION, TABLES
from ..errors import UserError
from ..files import replacing
from ..records.load import load_results
from . import complexity, learning, machines, peers, phases, settings, tables
from .claims import claims
from .conclusion import conclusion
from .drawing import rendered, styled
from .fused import fused_mode
from .latest import Latest
from .others import other_machines
from .products import products
from .section import Section
from .templating import filled, rows_as_csv
from .wording import listed

WHOSE = {True: "your results", False: "the project's own results"}
WRITTEN = ".written"  # This file lists what the last report wrote in its folder.


def machines_named(frame: pd.DataFrame, name: str) -> list[str]:
    """List the machines that have this folder name or label."""
    found = frame.loc[(frame["machine"] == name) | (frame["label"] == name), "machine"]
    return list(found.unique())


def _chosen(frame: pd.DataFrame, names: Sequence[str]) -> list[str]:
    for name in names:
        if not machines_named(frame, name):
            known = ", ".join(sorted(frame["machine"].unique()))
            raise UserError(f"These results have no machine {name}, only {known}.")
    return [machine for name in names for machine in machines_named(frame, name)]


def _whose(latest: Latest) -> str:
    first, *others = latest.systems
    last = f"{max(system.last_measured for system in latest.systems):%Y-%m-%d}"
    kinds = {system.own for system in latest.systems}
    whose = listed(WHOSE[own] for own in WHOSE if own in kinds)
    if not others:
        return f"These are {whose} from {first.label}, last measured on {last}."
    return (
        f"These are {whose} from {len(latest.systems)} machines or setups, last measured on "
        f'{last}. "{first.in_a_sentence.capitalize()}" below is {first.named_in_a_sentence}.'
    )


def _gpu_sentence(latest: Latest) -> str:
    missing = [machines.why_no_gpu(latest, system) for system in latest.systems]
    if not (missing[0] and all(missing)):
        return ""
    return (
        "None of them ran on a GPU, so there are no speedups."
        if missing[1:]
        else missing[0].sentence
    )


def _paper_sections(latest: Latest) -> list[Section]:
    custom = [name for name in latest.benchmarks if name.startswith("custom.")]
    return [
        products(latest),
        settings.table1(latest),
        settings.table2(latest),
        *(tables.paper_table(latest, network) for network in TABLES),
        *(tables.own_network(latest, benchmark) for benchmark in custom),
    ]


def _further_sections(latest: Latest) -> list[Section]:
    return [
        phases.phases(latest),
        *(tables.paper_table(latest, network, "float32") for network in TABLES),
        fused_mode(latest),
        peers.peers(latest),
        peers.peer_times(latest),
        phases.other_work(latest),
        phases.memory(latest),
        learning.replication(latest),
        learning.two_recipes(latest),
        learning.folding(latest),
        learning.best(latest),
        complexity.cost_models(latest),
        complexity.threads(latest),
        complexity.streaming(latest),
        complexity.ranks(latest),
        machines.skips(latest),
        settings.methods(latest),
    ]


def _mark_older_rows(latest: Latest, section: Section) -> None:
    """Remark on each row that comes from an earlier commit than others in its table."""
    rows = [row for row in section.rows if row.get("Commit")]
    remarks, commits = ([str(row[column]) for row in rows] for column in ("Remarks", "Commit"))
    for row, marked in zip(rows, latest.marked(remarks, commits), strict=True):
        row["Remarks"] = marked


def _files(
    latest: Latest, everything: Latest, frame: pd.DataFrame, invite: bool
) -> tuple[dict[str, bytes], Callable[..., bytes]]:
    """Return each file's content by its name, and a function that fills in the page itself.

    The page is about `latest`. Only the sections on other machines and on where the results are
    filed cover `everything` in `frame`.
    """
    verdicts = claims(latest)
    paper = [section for section in _paper_sections(latest) if section.rows]
    further = [other_machines(frame, everything), *_further_sections(latest)]
    further.append(machines.provenance(everything))
    further = [section for section in further if section.rows or section.files]
    files: dict[str, bytes] = {}
    for section in (verdicts, *paper, *further):
        _mark_older_rows(latest, section)
        files |= section.files
        if not section.files:  # This one is only for the page's download link.
            section.files[f"{section.name}.csv"] = rows_as_csv(section.rows)
        for name, figure in section.figures.items():
            section.files[f"{name}.png"] = files[f"{name}.png"] = rendered(figure, "png")
    first, *others = latest.systems
    warnings = [
        f"{system.name}: {text}" if others else text
        for system in latest.systems
        for text in machines.warnings(latest, system)
    ]
    page = partial(
        filled, "page.html", whose=_whose(latest), no_gpu=_gpu_sentence(latest), invite=invite,
        warnings=warnings,
        conclusion=conclusion(latest, first), verdicts=verdicts, paper=paper, further=further,
        citation=CITATION, implied=first.name if first.own and not others else "",
    )  # fmt: skip
    return files, page


def _save(out: Path, files: dict[str, bytes]) -> None:
    """Write the files, and remove those of the last report that this one does not have."""
    out.mkdir(parents=True, exist_ok=True)
    earlier = (out / WRITTEN).read_text("utf-8").splitlines() if (out / WRITTEN).exists() else []
    for name, content in (files | {WRITTEN: "\n".join([*sorted(files), ""]).encode()}).items():
        with replacing(out / name) as draft:
            draft.write_bytes(content)
    for path in out.iterdir():
        if path.name in earlier and path.name not in files:
            path.unlink()


class Report:
    """A report is drawn once, and can then be saved both in a folder and on asv's site.

    It shows the user's results in `frame`, or the project's if the user has none. The machine `own`
    comes first. If machines are `chosen`, the page shows those and no others.
    """

    def __init__(
        self, frame: pd.DataFrame, own: str | None = None, chosen: Sequence[str] = ()
    ) -> None:
        users = frame[frame["own"]]
        if first := _chosen(frame, chosen):
            frame = frame[frame["machine"].isin(first)]
        if own and own in set(users["machine"]):
            first.append(own)
        everything = Latest(frame, first)
        shows_all = chosen or len(users) in (0, len(frame))
        self.latest = everything if shows_all else Latest(users, first)
        with styled():
            self._files, self._page = _files(self.latest, everything, frame, invite=users.empty)

    def save(self, out: Path) -> None:
        _save(out, self._files | {"index.html": self._page(site=False)})

    def save_on_site(self, html: Path) -> None:
        """Save a copy that links to asv's site, if the folder `html` holds that site."""
        if (html / "asv.js").exists():
            _save(html / "report", self._files | {"index.html": self._page(site=True)})


def write_report(
    results: Path, out: Path, own: str | None = None, chosen: Sequence[str] = (),
    recorded: bool = False,
) -> Latest:  # fmt: skip
    """Write the `Report` of a results folder, and return what its page shows.

    With `recorded`, it has only the project's results.
    """
    frame = load_results(results)
    if recorded:
        frame = frame[~frame["own"]]
        if frame.empty:
            raise UserError(f"{results} holds none of the project's own results.")
    report = Report(frame, own, chosen)
    report.save(out)
    return report.latest
