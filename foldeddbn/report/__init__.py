"""From `results/` to figures, tables and a page. It never measures, and needs no git or GPU."""

from ..records.load import load_results

__all__ = ["load_results"]
