"""asv's view of the code: an environment that runs a commit in place, and history without git."""

import hashlib
import os
import shutil
import sys
import tomllib
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

from asv import util
from asv.environment import Environment, ExistingEnvironment
from asv.repo import Repo
from asv.results import iter_results
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from ..host import revision
from ..host.cards import cuda_extras


def _missing_requirements() -> bool:
    def canonical(name: str) -> str:
        return "cupy" if name.startswith("cupy") else canonicalize_name(name)

    installed = {canonical(p.name or ""): p.version for p in reversed(list(distributions()))}
    for wanted in map(Requirement, requirements()):
        version = installed.get(canonical(wanted.name))
        if version is None or not wanted.specifier.contains(version, prereleases=True):
            return True
    return False


def requirements() -> list[str]:
    """The project's dependencies, with the CuPy for this driver if there is a GPU."""
    project = tomllib.loads((revision.SUITE / "pyproject.toml").read_text())["project"]
    extras = (project["optional-dependencies"][extra] for extra in cuda_extras())
    return [*project["dependencies"], *next(extras, [])]


def importing_from(folder: Path | str) -> dict[str, str]:
    """asv's runner drops PYTHONPATH from its own path unless ASV_PYTHONPATH is set too."""
    return dict.fromkeys(("PYTHONPATH", "ASV_PYTHONPATH"), str(folder))


class Checkout(Environment):
    """The project is pure Python, so a commit runs from asv's checkout of it, with no build.

    It uses the libraries installed beside asv, which needs no network and finds the user's CuPy
    and peers. If any is missing, it makes a virtual environment and installs them all there.
    """

    tool_name = "checkout"
    matches_python_fallback = False

    def __init__(self, conf: Any, python: str, wanted: Any, variables: Any) -> None:
        if python != "{}.{}".format(*sys.version_info):
            raise util.UserError(f"To benchmark on Python {python}, run asv with that Python.")
        self._requirements = wanted
        super().__init__(conf, python, wanted, variables)

    @property
    def name(self) -> str:
        return f"py{self.python}"

    @property
    def dir_name(self) -> str:
        made_for = (sys.prefix, _missing_requirements() and requirements())
        return hashlib.sha256(repr(made_for).encode()).hexdigest()[:16]

    def check_presence(self) -> bool:
        return Path(self._path, "asv-env-info.json").exists()

    def _setup(self) -> None:
        Path(self._path).mkdir(parents=True)
        if _missing_requirements():
            util.check_call([sys.executable, "-m", "virtualenv", self._path])
            self.run(["-m", "pip", "install", *requirements()], timeout=3600)

    def install_project(self, conf: Any, repo: Any, commit_hash: str) -> None:
        if self.installed_commit_hash != commit_hash:
            self._set_installed_commit_hash(None)
            self.checkout_project(repo, commit_hash)
            self._set_installed_commit_hash(commit_hash)

    def find_executable(self, executable: str) -> str:
        own = (shutil.which(executable, path=Path(self._path, d)) for d in ("bin", "Scripts"))
        return next(filter(None, own), sys.executable)

    def run(self, args: list[str], **kwargs: Any) -> Any:
        variables = {**kwargs.pop("env", os.environ), **importing_from(self._build_root)}
        return util.check_output([self.find_executable("python"), *args], env=variables, **kwargs)


class Installed(ExistingEnvironment):
    """asv's `existing`, without the interpreter's path in a result's name: as in `Checkout`."""

    tool_name = "installed"

    def __init__(self, conf: Any, executable: str, wanted: Any, variables: Any) -> None:
        super().__init__(conf, executable, wanted, variables)
        self._python = self.run(["-c", "import sys; print(*sys.version_info[:2], sep='.')"]).strip()

    @staticmethod
    def instead_of(spec: str) -> str:
        """`spec` is a value of asv's -E."""
        kind, _, python = spec.partition(":")
        return f"installed:{python or 'same'}" if kind == "existing" else spec

    @property
    def name(self) -> str:
        return f"py{self.python}"


class Stamped(Repo):
    """History where there is no git: this code's stamp and the commits in the results, by date."""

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
