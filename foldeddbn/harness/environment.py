"""These environments for asv run a commit without building it, and know their own setup."""

import hashlib
import json
import os
import shutil
import sys
import tomllib
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

from asv import util
from asv.environment import Environment, ExistingEnvironment, get_env_name
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from ..host import binding, revision
from ..host.cards import cuda_extras
from ..records import identity


def _missing_requirements() -> bool:
    """Say whether this Python lacks any of the project's dependencies in a suitable version."""

    def canonical(name: str) -> str:
        return "cupy" if name.startswith("cupy") else canonicalize_name(name)

    installed = {canonical(p.name or ""): p.version for p in reversed(list(distributions()))}
    for wanted in map(Requirement, requirements()):
        version = installed.get(canonical(wanted.name))
        if version is None or not wanted.specifier.contains(version, prereleases=True):
            return True
    return False


def requirements() -> list[str]:
    """List the project's dependencies. With a GPU, they include the CuPy that suits its driver."""
    project = tomllib.loads((revision.SUITE / "pyproject.toml").read_text())["project"]
    extras = (project["optional-dependencies"][extra] for extra in cuda_extras())
    return [*project["dependencies"], *next(extras, [])]


def _pinned(name: str, version: str) -> str:
    """Write an entry of asv's matrix as a requirement for pip."""
    return name.removeprefix("pip+") + ("==" if version[:1].isdigit() else "") + version


def importing_from(folder: Path | str) -> dict[str, str]:
    """Return the variables that make asv's processes import from `folder`.

    asv's runner drops PYTHONPATH from its own path unless ASV_PYTHONPATH is set too.
    """
    return dict.fromkeys(("PYTHONPATH", "ASV_PYTHONPATH"), str(folder))


class Identified(Environment):
    """This environment takes the name of its setup, once `identify` has found that."""

    setup = ""
    loaded = ""

    @property
    def name(self) -> str:
        return self.setup or get_env_name("", self.python, self.requirements, self._tagged_env_vars)

    def identify(self, loaded: str = "") -> None:
        """Find the setup. `loaded` is the output of `measure/setup.py`, if that is already known.

        It is always this tree's copy of that file that runs, so that every commit is filed under
        the same setup.
        """
        if pinning := sorted(self.env_vars.keys() & set(binding.VARIABLES)):
            raise util.UserError(
                f"The matrix in asv.conf.json cannot set {pinning[0]}, which would leave the "
                "benchmarks fewer cores."
            )
        if not loaded:
            line = [self.find_executable("python"), "-P", "-m", "foldeddbn.measure.setup"]
            variables = os.environ | self.env_vars | importing_from(revision.PACKAGE.parent)
            try:
                loaded = util.check_output(line, env=variables, dots=False).splitlines()[-1]
            except util.ProcessError as error:
                raise util.UserError(
                    f"The environment {self.name} cannot load foldeddbn's libraries."
                ) from error
        self.loaded = loaded
        self.setup = identity.setup_name(self.name, json.loads(loaded))


class Installed(Identified, ExistingEnvironment):
    """This replaces asv's `existing`, which would put the interpreter's path in a result's name."""

    tool_name = "installed"

    def __init__(self, conf: Any, executable: str, wanted: Any, variables: Any) -> None:
        if wanted:
            raise util.UserError(
                "The matrix in asv.conf.json lists requirements, and asv cannot install them "
                "into an existing environment."
            )
        super().__init__(conf, executable, wanted, variables)
        self._python = self.run(["-c", "import sys; print(*sys.version_info[:2], sep='.')"]).strip()

    def find_executable(self, executable: str) -> str:
        return str(self._executable)

    def run(self, args: list[str], **kwargs: Any) -> Any:
        """Run Python on this tree's package, even if another copy is installed.

        The result is filed under this tree's commit, so no other copy may be measured.
        """
        variables = {**kwargs.pop("env", os.environ), **importing_from(revision.PACKAGE.parent)}
        return super().run(args, env=variables, **kwargs)


class Checkout(Identified):
    """This environment runs a commit from asv's checkout, as pure Python needs no build.

    It uses the libraries that are installed beside asv, so it needs no network and finds the user's
    CuPy and peers. If any is missing, or the matrix asks for others, it installs them all in a
    virtual environment.
    """

    tool_name = "checkout"

    def __init__(self, conf: Any, python: str, wanted: Any, variables: Any) -> None:
        own = python == "{}.{}".format(*sys.version_info)
        self._executable = sys.executable if own else shutil.which(f"python{python}")
        if not self._executable:
            raise util.UserError(
                f"To benchmark on Python {python}, put python{python} on the PATH."
            )
        self._requirements = wanted
        self._packages = []  # These go into a virtual environment. None is made if this is empty.
        if self.tool_name == "isolated" or wanted or not own or _missing_requirements():
            self._packages = requirements() + [_pinned(*item) for item in wanted.items()]
        super().__init__(conf, python, wanted, variables)

    @property
    def dir_name(self) -> str:
        made_for = (sys.prefix, self._executable, self._packages)
        return hashlib.sha256(repr(made_for).encode()).hexdigest()[:16]

    def check_presence(self) -> bool:
        return Path(self._path, "asv-env-info.json").exists()

    def _setup(self) -> None:
        Path(self._path).mkdir(parents=True)
        if self._packages:
            util.check_call(
                [sys.executable, "-m", "virtualenv", "-p", self._executable, self._path]
            )
            self.run(["-m", "pip", "install", *self._packages], timeout=3600)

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


class Isolated(Checkout):
    """This replaces asv's `virtualenv`, whose build fails for a project with dependencies."""

    tool_name = "isolated"


BY_TYPE = {"checkout": Checkout, "existing": Installed, "virtualenv": Isolated}
