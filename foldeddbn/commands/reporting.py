"""`foldeddbn report` writes the report from existing results, and can rename machines first."""

from pathlib import Path

from ..errors import UserError
from ..harness import machine
from ..records import folders, identity, labels
from ..records.load import load_results
from ..report.terminal import summary
from ..report.write import machines_named, write_report


def _rename(results: Path, renames: list[str], chosen: list[str]) -> None:
    """Store the labels that --label gives.

    "MACHINE=TEXT" renames that machine. "TEXT" alone renames the machine that --machine chose, or
    else the user's own.
    """
    frame = load_results(results)
    own = list(frame.loc[frame["own"], "machine"].unique())
    here = machine.describe()["machine"]
    meant = [found for name in chosen for found in machines_named(frame, name)]
    meant = meant or ([here] if here in own else own)
    new = {}
    for rename in renames:
        name, _, text = rename.partition("=")
        named = machines_named(frame, name.strip()) if "=" in rename else meant
        if len(named) != 1:
            known = ", ".join(sorted(frame["machine"].unique()))
            raise UserError(
                f"--label {rename} does not say which machine it names. Write MACHINE=TEXT, where "
                f"MACHINE is one of {known}."
            )
        new[named[0]] = labels.checked(text if "=" in rename else rename)
    for name, label in new.items():
        labels.choose(results / identity.as_folder(name), label)


def report(results: Path, out: Path, chosen: list[str], renames: list[str], recorded: bool) -> None:
    if (shown := folders.or_estimates(results)) != results:
        print(f"{results} holds no results, so these are the estimates in {shown}.")
    if renames:
        _rename(shown, renames, chosen)
    latest = write_report(shown, out, machine.describe()["machine"], chosen, recorded=recorded)
    print(summary(latest, out / "index.html"))
