"""Turn `results/` into figures, tables and a page, without measuring and without git or a GPU."""

import pandas as pd
from matplotlib.figure import Figure

from ..errors import require_choice
from ..records.load import load_results
from . import products, tables
from .comparison import compare
from .drawing import styled
from .latest import Latest

__all__ = ["compare", "figure4", "load_results", "table3", "table4"]


def figure4(frame: pd.DataFrame, size: str = "page") -> Figure:
    """Plot GFLOPS against n for these rows of `load_results`, as wide as a page or a column."""
    require_choice("size", size, ("page", "column"))
    with styled():
        return products.chart(Latest(frame), column=size == "column")


def _table(frame: pd.DataFrame, network: str, precision: str) -> pd.DataFrame:
    require_choice("precision", precision, ("float64", "float32", "tf32", "bfloat16"))
    return tables.as_frame(tables.lines(Latest(frame), network, precision))


def table3(frame: pd.DataFrame, precision: str = "float64") -> pd.DataFrame:
    """Return Table III, for MNIST, with the columns and numbers of `table3.csv`."""
    return _table(frame, "mnist", precision)


def table4(frame: pd.DataFrame, precision: str = "float64") -> pd.DataFrame:
    """Return Table IV, for the Olivetti faces, with the columns and numbers of `table4.csv`."""
    return _table(frame, "olivetti", precision)
