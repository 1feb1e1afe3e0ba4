"""Makes plain `asv` commands safe for this suite. Each wrapper closes one trap of asv 0.6.6."""

import json
import math
import os
import tempfile
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import wraps
from pathlib import Path
from typing import Any

from asv import util
from asv.benchmarks import Benchmarks
from asv.commands import run as run_command
from asv.commands.compare import Compare
from asv.commands.continuous import Continuous
from asv.commands.publish import Publish
from asv.console import log
from asv.environment import ExistingEnvironment
from asv.machine import Machine, MachineCollection
from asv.results import Results

from ..errors import UserError
from ..files import replacing
from ..measure import CHECKPOINTS, FULL, QUICK, switched_on
from . import hardware, revision, sidecar
from .benchmark import DEFAULT, OPT_IN
from .environment import Stamped, importing_from

Original = Callable[..., Any]
_notes: dict[str, sidecar.Note] = {}  # from the last benchmarks, until their results are saved


def _wraps(owner: Any, name: str) -> Callable[[Original], None]:
    """Replace `owner.name` by the decorated function, which gets the original first."""

    def install(wrapper: Original) -> None:
        original = getattr(owner, name)

        @wraps(original)
        def wrapped(*args: Any, **kwargs: Any) -> Any:
            try:
                return wrapper(original, *args, **kwargs)
            except UserError as error:
                raise util.UserError(str(error)) from error

        setattr(owner, name, staticmethod(wrapped) if hasattr(original, "__self__") else wrapped)

    return install


def anchor_data_folder() -> None:
    """Benchmarks run in a scratch folder, where a relative path would find no data."""
    if data := os.environ.get("FOLDEDDBN_DATA"):
        os.environ["FOLDEDDBN_DATA"] = str(Path(data).expanduser().resolve())


def setup() -> None:
    """Register the machine, so that asv asks nothing."""
    anchor_data_folder()
    machine = hardware.describe()
    Machine.hardcoded_machine_name = machine["machine"]
    MachineCollection.save(machine["machine"], machine)


# asv would put the interpreter's path into the result's name. Share one series with `Checkout`.
ExistingEnvironment.name = property(lambda self: f"py{self.python}")
ExistingEnvironment.python = property(lambda self: self.version)


@_wraps(ExistingEnvironment, "__init__")
def _know_version(init: Original, env: Any, conf: Any, executable: str, *rest: Any) -> None:
    env.version = ""
    init(env, conf, executable, *rest)
    env.version = env.run(["-c", "import sys; print(*sys.version_info[:2], sep='.')"]).strip()


def _without_git(conf: Any) -> bool:
    if conf.dvcs != Stamped.dvcs and not Path(conf.repo, ".git").exists():
        conf.dvcs, conf.repo = Stamped.dvcs, conf.results_dir
    return bool(conf.dvcs == Stamped.dvcs)


def _keep_estimates_apart(conf: Any, quick: bool) -> None:
    """asv saves a --quick run over real results."""
    if quick:
        os.environ[QUICK] = "1"
    if switched_on(QUICK) and Path(conf.results_dir).parent.name != "quick":
        conf.results_dir = str(Path(conf.results_dir).with_name("quick") / "results")


@_wraps(run_command.Run, "run")
def _run(run: Original, conf: Any, **options: Any) -> Any:
    _keep_estimates_apart(conf, options.get("quick", False))
    if _without_git(conf):
        if not (revision.current() or switched_on(QUICK)):
            raise UserError(revision.UNKNOWN)
        os.environ.update(importing_from(revision.PACKAGE.parent))
        options |= {"env_spec": ["existing:same"], "set_commit_hash": "HEAD"}
    os.environ.setdefault(CHECKPOINTS, str(Path(conf.env_dir).resolve().with_name("checkpoints")))
    return run(conf, **options | {"record_samples": True})


@_wraps(Continuous, "run")
def _continuous(run: Original, conf: Any, **options: Any) -> Any:
    _keep_estimates_apart(conf, options.get("quick", False))
    return run(conf, **options)


@_wraps(Compare, "run")
def _compare_on_this_machine(run: Original, conf: Any, **options: Any) -> Any:
    here = Machine.hardcoded_machine_name
    if not options.get("machine") and Path(conf.results_dir, here).is_dir():
        options["machine"] = here
    return run(conf, **options)


@_wraps(Benchmarks, "discover")
def _select(discover: Original, *args: Any, **kwargs: Any) -> Any:
    """Deselect the cells that are not to run. Unlike a skip, that starts no process."""
    benchmarks = discover(*args, **kwargs)
    wanted, matched = DEFAULT + OPT_IN * switched_on(FULL), bool(benchmarks)
    for name, benchmark in list(benchmarks.items()):
        if "tiers" in benchmark:
            selection = benchmarks.benchmark_selection[name]
            selection[:] = [i for i in selection if benchmark["tiers"][i] in wanted]
            if not selection:
                del benchmarks[name]
    if matched and not benchmarks:
        log.warning(f"Opt-in benchmarks run only with {FULL}=1.")
    return benchmarks


@_wraps(Benchmarks, "save")
def _keep_users_networks(save: Original, benchmarks: Any) -> None:
    """Each run rewrites benchmarks.json, but a user's network is defined only in its own run."""
    path = Path(Benchmarks.get_benchmark_file_path(benchmarks._conf.results_dir))
    old = util.load_json(path) if path.exists() else {}
    custom = {name: entry for name, entry in old.items() if name.startswith("custom.")}
    benchmarks._all_benchmarks = custom | benchmarks._all_benchmarks
    save(benchmarks)


@_wraps(run_command, "run_benchmarks")
def _collect_notes(run: Original, benchmarks: Any, env: Any, **options: Any) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        os.environ[sidecar.NOTES] = folder
        results = run(benchmarks, env, **options)
        shared = [json.loads(path.read_text()) for path in Path(folder).iterdir()]
    if isinstance(env, ExistingEnvironment):
        dirty = getattr(revision.current(), "dirty", None)
    else:  # the project comes from a commit, but asv always takes benchmarks/ from the tree
        dirty = revision.changed("benchmarks")
    _notes.clear()
    _notes.update({item["key"]: item["note"] | {"dirty": dirty} for item in shared})
    problems = {warning for note in _notes.values() for warning in note.get("warnings", ())}
    problems |= {f"{key}: {n['reason']}" for key, n in _notes.items() if n["status"] == "failed"}
    for problem in sorted(problems):
        log.warning(problem)
    return results


@_wraps(Results, "add_result")
def _keep_over_skips(add: Original, results: Any, benchmark: Any, new: Any, **options: Any) -> None:
    """asv would replace an earlier value by a skip, such as when the GPU is hidden for one run."""
    name, selected = benchmark["name"], options.get("selected_idx")
    if selected and name in results.get_result_keys({name: benchmark}):
        old = results.get_result_value(name, benchmark["params"])
        skipped = {i for i in selected if new.result[i] is not None and math.isnan(new.result[i])}
        options["selected_idx"] = [i for i in selected if i not in skipped or old[i] is None]
    add(results, benchmark, new, **options)


@_wraps(Results, "save")
def _save_with_sidecar(save: Original, results: Any, folder: str) -> None:
    """asv writes in place, so a kill would cost every earlier result of this commit."""
    path = Path(folder, results._filename)
    with tempfile.TemporaryDirectory() as scratch, replacing(path) as draft:
        save(results, scratch)
        draft.write_bytes(Path(scratch, results._filename).read_bytes())
        sidecar.update(path, _notes)
    _notes.clear()


def require_replaceable(html: Path) -> None:
    """`asv publish` deletes this folder."""
    if html.is_file() or (html.is_dir() and any(html.iterdir()) and not (html / "asv.js").exists()):
        raise UserError(f"{html} is not asv's site, and publishing would delete it: move it away.")


@_wraps(Publish, "run")
def _publish_for_offline_use(publish: Original, conf: Any, **options: Any) -> Any:
    """asv's own front end loads its scripts from the network, and asv-tachyon's does not."""
    require_replaceable(Path(conf.html_dir))
    _without_git(conf)
    publish(conf, **options)
    try:
        from asv_tachyon.cli import cmd_install
    except ImportError:
        log.warning("This site needs a network. With asv-tachyon installed, it works offline.")
    else:
        with redirect_stdout(None):
            cmd_install(Path(conf.html_dir), backup=False)
