"""Work reaches the card in one of three ways: at once, from prepared calls, or as a CUDA graph."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from ..team import Action
from .card import LANES, Card


class Launcher:
    """A launcher sends calls to the main stream or, inside `lane`, to that lane's stream."""

    def __init__(self, card: Card, graphs: bool, shared_work: bool) -> None:
        self.card = card
        self.wants_graphs = graphs
        # If other ranks share the work, their sums should overlap the products.
        self.shared_work = shared_work
        self.current = card.main
        self._events = [card.cupy.cuda.Event(disable_timing=True) for _ in range(1 + LANES)]
        self._forked: set[int] = set()
        self._noted: list[Action] | None = None

    @property
    def graphs(self) -> bool:
        return self.wants_graphs and not self.card.graph_fault

    def issue(self, call: Action) -> None:
        if self._noted is None:
            call()
        else:
            self._noted.append(call)

    def issue_kernel(self, call: Action) -> None:
        """CuPy launches on its current stream, which inside `Backend.working` is the main one."""
        stream = self.current.stream

        def in_lane() -> None:
            with stream:
                call()

        self.issue(call if self.current is self.card.main else in_lane)

    def calls_of(self, step: Action) -> list[Action]:
        """Return the calls that `step` would make, with their arguments built, and run none."""
        calls: list[Action] = []
        self._noted = calls
        try:
            step()
        finally:
            self._noted = None
        return calls

    @contextmanager
    def lane(self, number: int) -> Iterator[None]:
        if self.graphs or self.shared_work:  # Plain launches come too slowly to overlap.
            number %= LANES
            fork = self._events[LANES]
            if not self._forked:
                self.issue(partial(fork.record, self.card.main.stream))
            self.current = self.card.lanes[number]
            if number not in self._forked:
                self.issue(partial(self.current.stream.wait_event, fork))
                self._forked.add(number)
        try:
            yield
        finally:
            self.current = self.card.main

    def join(self) -> None:
        while self._forked:
            number = self._forked.pop()
            self.issue(partial(self._events[number].record, self.card.lanes[number].stream))
            self.issue(partial(self.card.main.stream.wait_event, self._events[number]))


class Recording:
    """A recording repeats a step. It runs plainly once, to warm cuBLAS up, and then as a graph."""

    def __init__(self, launcher: Launcher, step: Action) -> None:
        self.launcher = launcher
        self.step = step  # The step keeps its buffers alive, which the calls and the graph do not.
        self.calls: list[Action] = []
        self.for_graph = launcher.graphs
        self.graph: Any = None

    def __call__(self) -> None:
        launcher = self.launcher
        if self.calls and launcher.graphs and self.graph is None:
            self._capture()
        if self.graph is not None and launcher.graphs:
            self.graph.launch(launcher.card.main.stream)
            return
        if not self.calls or self.for_graph != launcher.graphs:
            self.for_graph = launcher.graphs
            self.calls = launcher.calls_of(self.step)
        for call in self.calls:
            call()

    def _capture(self) -> None:
        stream = self.launcher.card.main.stream
        try:
            stream.begin_capture()
            try:
                for call in self.calls:
                    call()
            finally:
                graph = stream.end_capture()
            self.graph = graph
        except RuntimeError as error:
            # Ending a broken capture raises a second error, and the first is the cause.
            cause = error.__context__ or error
            self.launcher.card.give_up_graphs(f"capture failed ({cause}).")
