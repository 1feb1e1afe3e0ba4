"""Draw the picture that `foldeddbn train` writes: a learning curve and some reconstructions."""

import math
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..backends import open_backend
from ..core.trainer import Run
from ..files import replacing
from ..rows import Rows
from .drawing import BLUE, ORANGE, styled

SHOWN = 8


def training_picture(
    path: Path, run: Run, held_out: list[float], rows: Rows, shape: tuple[int, ...]
) -> None:
    net = run.network
    rows = rows.sample(SHOWN)
    x = rows.scaled()
    y = net.apply(rows, range(2 * net.depth), open_backend("cpu", net.dtype))
    side = math.isqrt(x.shape[1])
    if len(shape) == 1 and side**2 == x.shape[1] >= 64 and not net.gaussian:
        shape = (side, side)
    with styled():
        figure = Figure(figsize=(6.4, 4.8))
        margins = {"hspace": 0.45, "top": 0.96, "bottom": 0.06}
        curve, below = figure.subplots(2, height_ratios=(3, 2), gridspec_kw=margins)
        curve.plot(range(1, len(run.errors) + 1), run.errors, ".-", color=BLUE, label="training")
        if held_out:
            curve.plot(held_out, ".-", color=ORANGE, label="held out (0: after pre-training)")
        curve.set(xlabel="Epoch of fine-tuning", ylabel="Squared error a row, scaled units")
        curve.set_ylim(bottom=0)
        curve.xaxis.set_major_locator(MaxNLocator(integer=True))
        curve.legend()
        if len(shape) == 2 or (len(shape) == 3 and shape[2] == 3):
            mosaic = np.vstack([np.hstack(list(z.reshape(-1, *shape))) for z in (x, y)])
            low, high = (x.min(), x.max() + 1e-9) if net.gaussian else (0, 1)
            below.imshow(((mosaic - low) / (high - low)).clip(0, 1), cmap="gray", vmin=0, vmax=1)
            below.set_axis_off()
            below.set_title("Samples (above) and their reconstructions (below)")
        else:
            below.plot(x[:, :500].ravel(), y[:, :500].ravel(), ".", color=BLUE, alpha=0.5)
            below.axline((0, 0), slope=1, color=ORANGE, linewidth=1)
            below.set_title(f"Reconstruction against value, scaled, for {len(x)} samples")
        with replacing(path) as draft:
            figure.savefig(draft, format="png", dpi=130)
