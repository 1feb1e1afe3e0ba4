"""This plugin makes plain `asv` commands safe for the suite.

Each wrapper corrects one behaviour of asv 0.6.6. This file decides what runs, where it runs and
under which name, and `saving` decides what is kept.
"""

import json
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from asv import environment
from asv.benchmarks import Benchmarks
from asv.commands.find import Find
from asv.commands.run import Run
from asv.console import log
from asv.machine import Machine, MachineCollection

from ..errors import UserError
from ..host import binding, cards, revision
from ..measure.options import Options
from ..records import folders, index, locks
from . import machine, publishing, saving
from .environment import BY_TYPE, Identified, Installed
from .stamped import without_git
from .wrapping import Original, wrapping

__all__ = ["publishing", "saving"]  # Importing these modules installs their wrappers.

# These are the attributes of asv's -a option that apply to this suite.
ATTRIBUTES = ("repeat", "rounds", "timeout", "cpu_affinity")
binding.set_aside()


@wrapping(Machine, "load")
def _describe_without_asking(load: Original, **arguments: Any) -> Any:
    if arguments.get("interactive"):  # Only a command that is about to measure passes this.
        described: Any = saving.Described()
        vars(described).update(machine.describe(arguments.get("machine_name")))
        return described
    # This is `asv machine`. Its answer is stored under the host's name, as asv would not find it
    # among several entries.
    chosen = load(**arguments)
    MachineCollection.save(platform.node(), vars(chosen))
    return chosen


@wrapping(environment, "get_environment_class_by_name")
def _own_environments(find: Original, kind: str) -> Any:
    if kind not in BY_TYPE:
        raise UserError(
            f"The environment type must be one of {', '.join(BY_TYPE)}, not {kind}. To use "
            "another kind of environment, install foldeddbn in it and run asv there."
        )
    return BY_TYPE[kind]


@contextmanager
def _measuring(conf: Any, arguments: dict[str, Any], comparing: bool) -> Iterator[None]:
    """Set the options for asv's processes, and keep other runs out of the folder."""
    options = Options.from_environment()
    quick = options.quick or arguments.get("quick", False)
    if quick:  # asv would otherwise save estimates over real results.
        conf.results_dir = str(folders.for_estimates(Path(conf.results_dir)))
    machine.require_own_folder(Path(conf.results_dir), arguments.get("machine"))
    work = Path(conf.env_dir).resolve().parent
    with locks.running(work, log.warning):
        # Each run rewrites benchmarks.json, so it must define every network that is listed there.
        networks: dict[str, Any] = {n: {} for n in index.users_networks(Path(conf.results_dir))}
        networks |= json.loads(options.networks)
        options = replace(options, quick=quick, networks=json.dumps(networks))
        options = replace(options.working_in(work), comparing=comparing)
        os.environ.update(options.environment() | cards.SAME_ORDER)
        yield
    if quick:
        folder = os.path.relpath(conf.results_dir)
        log.info(
            f"These estimates are in {folder}, apart from real results. To see them, run "
            f"`foldeddbn report --results {folder} --out {Path(folder).with_name('plots')}`."
        )


@wrapping(Run, "run")
def _run(run: Original, conf: Any, **arguments: Any) -> Any:
    """Check the arguments of `asv run`, and prepare for it. `asv continuous` calls this too."""
    attributes = arguments.get("attribute") or {}
    if unknown := sorted(attributes.keys() - set(ATTRIBUTES)):
        raise UserError(
            f"-a {unknown[0]} does not apply, as these benchmarks time themselves. "
            f"They take {', '.join(ATTRIBUTES)}."
        )
    # The affinity is set here, because the machine's name and the setup depend on it.
    if cores := attributes.get("cpu_affinity"):
        import psutil

        psutil.Process().cpu_affinity(cores)
    saving.REQUEST.append = arguments.get("append_samples", False)
    saving.REQUEST.skip_values = arguments.pop("skip_successful", False)
    saving.REQUEST.skip_failures = arguments.pop("skip_failed", False)
    with _measuring(conf, arguments, comparing=isinstance(arguments.get("range_spec"), list)):
        if without_git(conf):
            if not (revision.current() or Options.from_environment().quick):
                raise UserError(revision.UNKNOWN)
            arguments |= {"env_spec": ["existing:same"], "set_commit_hash": "HEAD"}
        return run(conf, **arguments)


@wrapping(Find, "run")
def _find(find: Original, conf: Any, *span_and_benchmark: str, **arguments: Any) -> Any:
    with _measuring(conf, arguments, comparing=True):
        return find(conf, *span_and_benchmark, **arguments)


@wrapping(Benchmarks, "discover")
def _select(discover: Original, conf: Any, repo: Any, envs: Any, *more: Any, **how: Any) -> Any:
    """Deselect the cells that are not to run. Unlike a skip, that starts no process."""
    for i, env in enumerate(envs):
        if not isinstance(env, Identified):  # With --python=same, asv has used its own class.
            envs[i] = Installed(conf, "same", env.requirements, env._tagged_env_vars)
    benchmarks = discover(conf, repo, envs, *more, **how)
    benchmarks.__class__ = saving.Listing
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
    if benchmarks:
        for env in envs:
            env.create()
            env.identify(options.setup if isinstance(env, Installed) else "")
    return benchmarks
