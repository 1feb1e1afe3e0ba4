"""This module holds the paper's figures, and says which cells of the suite repeat them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

CITATION = (
    'Zhilu Chen, Jing Wang, Haibo He and Xinming Huang, "A Fast Deep Learning System Using GPU", '
    "2014 IEEE International Symposium on Circuits and Systems (ISCAS), pp. 1552-1555."
)
HARDWARE = {"CPU": "Core i5-3570K", "GPU": "Tesla K20"}
PLATFORMS = {  # The paper's Table II gives the memory, the software and the matrix library.
    "CPU": ("16 GB DDR3", "MATLAB 2012a", "MKL 10.3.5"),
    "GPU": ("5 GB GDDR5", "CUDA 5.5", "cuBLAS 2"),
}
GEMM_SPEEDUP = 10
FINE_TUNING_SPEEDUP = (7, 11)


class Table(NamedTuple):
    number: str
    title: str
    file: str  # The report's files for this table have this name.
    # Each row has FP, BP, WU and Overall, in seconds for an epoch or as ratios.
    rows: dict[str, list[float]]
    errors: dict[str, float]  # These are the errors before and after fine-tuning.


TABLES = {
    "mnist": Table("III", "MNIST", "table3", {
        "CPU": [7.4648, 3.8836, 3.3239, 14.6724],
        "GPU": [0.6126, 0.4014, 0.2981, 1.3120],
        "Speedup": [12.19, 9.68, 11.15, 11.18],
    }, {"before": 13.3515, "after": 5.0891}),
    "olivetti": Table("IV", "Olivetti faces", "table4", {
        "CPU": [31.5393, 21.8812, 27.6103, 81.0308],
        "GPU": [4.5189, 3.2842, 3.1524, 10.9556],
        "Speedup": [6.98, 6.66, 8.76, 7.40],
    }, {"before": 9.3568, "after": 3.2343}),
}  # fmt: skip
MNIST_FINAL_ERROR = TABLES["mnist"].errors["after"]
# These are the parts of the paper that the suite repeats, in the order in which it does.
PARTS = {"table3": "Table III", "table4": "Table IV", "figure4": "Figure 4"}


def epoch_as_in_paper(network: str, device: str) -> dict[str, str]:
    """Return the cell of `paper.Epoch` that repeats a row of the paper's tables.

    The paper called the matrix library from compiled code. On a GPU, a graph is closest to that.
    """
    launch = "graph" if device == "gpu" else "plain"
    settings = {"precision": "float64", "update": "decoder", "launch": launch}
    return {"network": network, "device": device} | settings


def part_of_paper(benchmark: str, cell: Mapping[str, Any]) -> str:
    """Return the key in PARTS that this cell belongs to, or "" if it goes beyond the paper."""
    if benchmark == "paper.Gemm" and cell.get("precision") in ("float32", "float64"):
        return "figure4"
    if benchmark == "paper.Epoch" and cell.get("network") in TABLES:
        as_in_paper = epoch_as_in_paper(cell["network"], cell.get("device", ""))
        if as_in_paper.items() <= cell.items():
            return TABLES[cell["network"]].file
    return ""
