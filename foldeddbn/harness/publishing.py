"""This module makes `asv publish` write the report as a part of asv's own site."""

import json
import logging
from pathlib import Path
from typing import Any

from asv.commands.publish import Publish
from asv.console import log
from asv.repo import get_repo

from ..errors import UserError
from ..host import revision
from ..records import folders, index, locks
from . import machine
from .stamped import without_git
from .wrapping import Original, wrapping

SHALLOW = "This clone is shallow"


def require_replaceable(html: Path) -> None:
    """Refuse a folder that holds anything but asv's site, because `asv publish` deletes it."""
    if html.is_file() or (html.is_dir() and any(html.iterdir()) and not (html / "asv.js").exists()):
        raise UserError(f"{html} is not asv's site, and publishing would delete it: move it away.")


def _commits_to_draw(conf: Any, measured: set[str], span: str | None) -> set[str]:
    """Return the measured commits that the site can draw, and warn about the rest.

    asv itself would leave out the commits that it does not know, and exit as if all was well.
    """
    if not measured:
        raise UserError(
            f"There is nothing to draw: every cell in {conf.results_dir} failed, was skipped, or "
            "is from an earlier version of its benchmark. Measure again with `asv run`."
        )
    has_git = not without_git(conf)
    repo = get_repo(conf)
    known = {commit for branch in conf.branches for commit in repo.get_branch_commits(branch)}
    known |= set(repo.get_tags().values())
    missing = sorted(commit[:8] for commit in measured - known)
    if has_git and revision.git("rev-parse", "--is-shallow-repository") == "true\n":
        message = (
            f"{SHALLOW}, and lacks {len(missing)} of the {len(measured)} commits that have "
            "results: run `git fetch --unshallow`, and publish again."
        )
    else:
        listed = ", ".join(missing[:5]) + (f" and {len(missing) - 5} more" if missing[5:] else "")
        message = (
            f"The site cannot show the results of {listed}. It draws only tagged commits and the "
            f"first parents of {' and '.join(conf.branches)}, and an amended or rebased commit is "
            "neither. Tag the old commit, or measure again."
        )
    if len(missing) == len(measured):
        raise UserError(message)
    if missing:
        log.warning(message)
    if span:
        known &= set(repo.get_hashes_from_range(span))
        if known.isdisjoint(measured):
            raise UserError(f"No commit in {span} has results.")
    return measured & known


def _write_site(publish: Original, conf: Any, arguments: dict[str, Any]) -> str:
    """Write the site and the report, and say what the site holds."""
    from ..report import load_results
    from ..report.wording import counted
    from ..report.write import Report
    from . import pruning, site_history, site_pages

    results = Path(conf.results_dir)
    html = Path(conf.html_dir)
    everything = load_results(results)
    listed = index.read(results)
    frame = pruning.drawable(everything, listed)
    commits = _commits_to_draw(conf, set(frame["commit"]), arguments.get("range_spec"))
    frame = frame[frame["commit"].isin(commits)]
    with pruning.in_place_of_results(conf, frame, listed):
        publish(conf, **arguments)
        site = json.loads((html / "index.json").read_bytes())
        finding = site_history.rewrite(conf, site, frame)
    summary = f"The site shows {counted(len(commits), 'commit')}. {finding}"
    site_pages.adapt(html, site, frame, summary)
    # The driver turns this off, because its commands draw one report for the site and for plots/.
    if getattr(conf, "with_report", True):
        Report(everything, machine.describe()["machine"]).save_on_site(html)
    return summary


@wrapping(Publish, "run")
def _publish_with_report(publish: Original, conf: Any, **arguments: Any) -> None:
    html = Path(conf.html_dir)
    require_replaceable(html)
    conf.results_dir = str(folders.or_estimates(Path(conf.results_dir)))
    # asv would log each of its steps, and the plotting libraries would log each glyph of a font.
    quietly = log.set_level(logging.WARNING)
    with locks.running(Path(conf.env_dir).resolve().parent, log.warning), quietly:
        summary = _write_site(publish, conf, arguments)
    log.set_nitems(0)  # asv would otherwise put a percentage before each line.
    log.info(summary)
    log.info(f"The site is in {html}, and `asv preview` serves it.")
    log.info(f"Figure 4 and Tables III and IV are in {html / 'report/index.html'}")
