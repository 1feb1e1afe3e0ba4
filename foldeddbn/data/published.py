"""The figures that the paper reports."""

from typing import NamedTuple

HARDWARE = {"CPU": "Core i5-3570K", "GPU": "Tesla K20"}
GEMM_SPEEDUP = 10
FINE_TUNING_SPEEDUP = (7, 11)


class Table(NamedTuple):
    number: str
    title: str
    file: str  # what the report calls it
    rows: dict[str, list[float]]  # FP, BP, WU and Overall, in seconds an epoch or as ratios
    errors: dict[str, float]  # before and after fine-tuning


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
