"""This module gives asv a history in a copy of the project that has no .git folder."""

from pathlib import Path
from typing import Any

from asv.repo import Repo
from asv.results import iter_results

from ..host import revision


class Stamped(Repo):
    """This history holds the code's own stamped commit and the commits in the results, by date."""

    dvcs = "stamped"

    def __init__(self, results: str, _: str) -> None:
        self.own = revision.current() or revision.Revision("0" * 40, 0, None)
        self.dates = {result.commit_hash: result.date for result in iter_results(results)}
        self.dates[self.own.commit] = 1000 * self.own.time
        self.commits = sorted(self.dates, key=self.dates.__getitem__)

    @classmethod
    def url_match(cls, url: str) -> bool:
        return False

    def pull(self) -> None:
        pass

    def get_hash_from_name(self, name: str) -> str:
        return next((c for c in self.commits if c.startswith(name)), self.own.commit)

    def get_name_from_hash(self, commit: str) -> None:
        return None

    def get_date(self, commit: str) -> int:
        return int(self.dates[commit])

    def get_tags(self) -> dict[str, str]:
        return {}

    def get_revisions(self, commits: set[str]) -> dict[str, int]:
        return {commit: self.commits.index(commit) for commit in commits}

    def get_branch_commits(self, branch: str) -> list[str]:
        return self.commits[::-1]

    def get_range_spec(self, after: str, last: str) -> slice:
        return slice(self.commits.index(after) + 1, self.commits.index(last) + 1)

    def get_hashes_from_range(self, span: slice) -> list[str]:
        return self.commits[span][::-1]


def without_git(conf: Any) -> bool:
    """Say whether the project has no git history. If so, switch asv's `conf` to `Stamped`."""
    if conf.dvcs != Stamped.dvcs and not Path(conf.repo, ".git").exists():
        conf.dvcs = Stamped.dvcs
        conf.repo = conf.results_dir
    return bool(conf.dvcs == Stamped.dvcs)
