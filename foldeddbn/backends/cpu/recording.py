"""Replays a step's kernels without Python, as a CUDA graph does on a GPU."""

from typing import Any

import numpy as np

from ...rows import Array
from ..team import Action
from .spreading import BOARD, CALL_WORDS, LEADER, replay


class Launcher:
    """A launcher starts kernels and, while a step is being recorded, keeps their calls."""

    def __init__(self) -> None:
        self.recording: Recording | None = None

    def launch(self, kernel: Any, *arguments: Any) -> None:
        kernel(LEADER, *arguments)
        if self.recording:
            self.recording.calls.append(BOARD[:CALL_WORDS].copy())
            self.recording.arguments.append(arguments)


class Recording:
    """The first call runs `step`, and each later one repeats the kernels that it launched."""

    def __init__(self, launcher: Launcher, step: Action) -> None:
        self.launcher = launcher
        self.step = step
        self.calls: list[Array] = []
        self.arguments: list[Any] = []  # The calls hold only the addresses of their arrays.
        self.tape: Array | None = None

    def __call__(self) -> None:
        if self.tape is not None:
            replay(self.tape)
            return
        self.calls.clear()  # An interrupted first call may have left some.
        self.launcher.recording = self
        try:
            self.step()
        finally:
            self.launcher.recording = None
        self.tape = np.array(self.calls, "i8").reshape(-1, CALL_WORDS)
