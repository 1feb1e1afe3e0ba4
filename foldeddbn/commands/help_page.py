"""This module lays out `--help`.

Typer itself draws panels only as boxes, which can leave the text a quarter of an 80-column screen.
"""

from typing import Any

from typer.core import TyperCommand


class CommandWithPanels(TyperCommand):
    """This command's help lists each option under its `rich_help_panel`, as a plain heading."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        panels: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            usual = "Arguments" if parameter.param_type_name == "argument" else "Options"
            heading = getattr(parameter, "rich_help_panel", None) or usual
            if entry := parameter.get_help_record(ctx):
                panels.setdefault(heading, []).append(entry)
        for heading, entries in panels.items():
            with formatter.section(heading):
                formatter.write_dl(entries)

    def get_short_help_str(self, limit: int = 0) -> str:
        """Return the whole first paragraph, so that the list of commands cuts no sentence short."""
        return (self.help or "").partition("\n\n")[0]
