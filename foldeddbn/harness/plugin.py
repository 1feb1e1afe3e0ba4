"""Makes plain `asv` commands safe for this suite. Each wrapper closes one trap of asv 0.6.6."""

import json
import math
import os
import tempfile
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import replace
from functools import wraps
from pathlib import Path
from typing import Any

from asv import util
from asv.benchmarks import Benchmarks
from asv.commands import run as run_command
from asv.commands.compare import Compare
from asv.commands.publish import Publish
from asv.console import log
from asv.machine import Machine, MachineCollection
from asv.results import Results

from ..errors import UserError
from ..files import replacing
from ..host import cards, hardware, revision
from ..measure.options import Options
from ..records import index, sidecar
from .environment import Installed, Stamped, importing_from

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


def setup() -> None:
    """Register the machine, so that asv asks nothing."""
    os.environ.update(cards.SAME_ORDER)
    machine = hardware.describe()
    Machine.hardcoded_machine_name = machine["machine"]
    MachineCollection.save(machine["machine"], machine)


def _without_git(conf: Any) -> bool:
    if conf.dvcs != Stamped.dvcs and not Path(conf.repo, ".git").exists():
        conf.dvcs, conf.repo = Stamped.dvcs, conf.results_dir
    return bool(conf.dvcs == Stamped.dvcs)


@_wraps(run_command.Run, "run")
def _run(run: Original, conf: Any, **arguments: Any) -> Any:
    """`asv continuous` comes through here too."""
    options = Options.from_environment()
    quick = options.quick or arguments.get("quick", False)
    if quick and Path(conf.results_dir).parent.name != "quick":  # asv would save over real results
        conf.results_dir = str(Path(conf.results_dir).with_name("quick") / "results")
    # Each run rewrites benchmarks.json, so it must define every network that is listed there.
    networks: dict[str, Any] = {name: {} for name in index.users_networks(Path(conf.results_dir))}
    networks |= json.loads(options.networks)
    checkpoints = str(Path(conf.env_dir).resolve().with_name("checkpoints"))
    options = replace(options, quick=quick, networks=json.dumps(networks), checkpoints=checkpoints)
    variables = options.environment()
    if _without_git(conf):
        if not (revision.current() or quick):
            raise UserError(revision.UNKNOWN)
        variables |= importing_from(revision.PACKAGE.parent)
        arguments |= {"env_spec": ["existing"], "set_commit_hash": "HEAD"}
    arguments["env_spec"] = [Installed.instead_of(spec) for spec in arguments.get("env_spec") or ()]
    os.environ.update(variables)
    return run(conf, **arguments | {"record_samples": True})


@_wraps(Compare, "run")
def _compare_on_this_machine(run: Original, conf: Any, **arguments: Any) -> Any:
    here = Machine.hardcoded_machine_name
    if not arguments.get("machine") and Path(conf.results_dir, here).is_dir():
        arguments["machine"] = here
    return run(conf, **arguments)


@_wraps(Benchmarks, "discover")
def _select(discover: Original, *args: Any, **kwargs: Any) -> Any:
    """Deselect the cells that are not to run. Unlike a skip, that starts no process."""
    benchmarks = discover(*args, **kwargs)
    options = Options.from_environment()
    wanted = [index.DEFAULT, index.OPT_IN] if options.full or options.opt_in else [index.DEFAULT]
    matched = bool(benchmarks)
    for name, benchmark in list(benchmarks.items()):
        if "tiers" in benchmark:
            selection = benchmarks.benchmark_selection[name]
            selection[:] = [i for i in selection if benchmark["tiers"][i] in wanted]
            if not selection:
                del benchmarks[name]
    if matched and not benchmarks:
        log.warning("Opt-in benchmarks run only with FOLDEDDBN_FULL=1.")
    return benchmarks


@_wraps(run_command, "run_benchmarks")
def _collect_notes(run: Original, benchmarks: Any, env: Any, **arguments: Any) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(replace(Options.from_environment(), notes=folder).environment())
        results = run(benchmarks, env, **arguments)
        shared = [json.loads(path.read_text()) for path in Path(folder).iterdir()]
    if isinstance(env, Installed):
        dirty = getattr(revision.current(), "dirty", None)
    else:  # the project comes from a commit, but asv always takes benchmarks/ from the tree
        dirty = revision.changed("benchmarks")
    _notes.clear()
    _notes.update({item["key"]: item["note"] | {"dirty": dirty} for item in shared})
    problems = {warning for note in _notes.values() for warning in note.get("warnings", ())}
    problems |= {f"{key}: {n['reason']}" for key, n in _notes.items() if n["status"] == "failed"}
    problems |= {why for note in _notes.values() for why in note.get("skipped", {}).values()}
    for problem in sorted(problems):
        log.warning(problem)
    return results


@_wraps(Results, "add_result")
def _keep_over_skips(
    add: Original, results: Any, benchmark: Any, new: Any, **arguments: Any
) -> None:
    """asv would replace an earlier value by a skip, such as when the GPU is hidden for one run."""
    name = benchmark["name"]
    selected = arguments.get("selected_idx")
    if selected and name in results.get_result_keys({name: benchmark}):
        old = results.get_result_value(name, benchmark["params"])
        skipped = {i for i in selected if new.result[i] is not None and math.isnan(new.result[i])}
        arguments["selected_idx"] = [i for i in selected if i not in skipped or old[i] is None]
    add(results, benchmark, new, **arguments)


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
def _publish_for_offline_use(publish: Original, conf: Any, **arguments: Any) -> Any:
    """asv's own front end loads its scripts from the network, and asv-tachyon's does not."""
    require_replaceable(Path(conf.html_dir))
    _without_git(conf)
    publish(conf, **arguments)
    try:
        from asv_tachyon.cli import cmd_install
    except ImportError:
        log.warning("This site needs a network. With asv-tachyon installed, it works offline.")
    else:
        with redirect_stdout(None):
            cmd_install(Path(conf.html_dir), backup=False)
