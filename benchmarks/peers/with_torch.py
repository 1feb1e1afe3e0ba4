"""The two PyTorch peers run eagerly with fused optimizers, or wholly under `torch.compile`.

On a GPU both replay a captured graph, and on a CPU both flush denormals to zero.
"""

import ctypes
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from foldeddbn import Recipe
from foldeddbn.core.optimizers import Adam
from foldeddbn.core.rbm import DECAY
from foldeddbn.errors import UnavailableError
from foldeddbn.rows import Array

from .peer import Learner, Peer

Step = Callable[[Tensor, Any], None]  # A step takes a batch and a learning rate.


def _set_flushing(on: bool) -> None:
    """Set the flushing of denormals on every OpenMP thread, as PyTorch sets only the caller's."""
    torch.set_flush_denormal(on)
    if on_each_thread := getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", None):
        work = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: torch.set_flush_denormal(on))
        on_each_thread(work, None, torch.get_num_threads(), 0)


@contextmanager
def flushed_denormals() -> Iterator[None]:
    """Flush denormals during this peer's turn only, as others may run on the same threads."""
    _set_flushing(True)
    try:
        yield
    finally:
        _set_flushing(False)


def _captured(step: Step, x: Tensor, rate: Tensor) -> Step:
    """Capture `step` as a CUDA graph, whose inputs are copied into `x` and `rate`."""
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(3):  # These steps create the workspaces and the optimizer's state.
            step(x, rate)
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step(x, rate)

    def replay(batch: Tensor, batch_rate: Tensor) -> None:
        x.copy_(batch)
        rate.copy_(batch_rate)
        graph.replay()

    return replay


class Loop(Learner):
    def __init__(self, peer: "Implementation", parameters: Sequence[Array], batch: int) -> None:
        self.peer = peer
        self.batch = batch
        self.p = [peer.put(p) for p in parameters]
        self.m, self.v = ([torch.zeros_like(p) for p in self.p] for _ in range(2))
        self.t = 0
        self.beta1 = 0.0  # If this is set, `run` applies Adam's bias correction to the rates.
        self.optimizer: Any = None
        self.step: Step

    def use(self, step: Step) -> "Loop":
        if self.peer.compiled:
            for tensor in (*self.p, *self.m, *self.v):
                # This lets CUDA graphs update the tensor in place.
                torch._dynamo.mark_static_address(tensor)
            mode = "reduce-overhead" if self.peer.device == "gpu" else None
            step = torch.compile(step, mode=mode, dynamic=False)
        elif self.peer.captured:
            start = self.parameters()
            x = self.peer.put(np.zeros((self.batch, len(start[0]))))
            step = _captured(step, x, self.peer.put(np.zeros(())))
            self.reset(start)
        self.step = step
        return self

    @torch.no_grad()
    def reset(self, parameters: Sequence[Array]) -> None:
        torch._foreach_copy_(self.p, [self.peer.put(p) for p in parameters])
        torch._foreach_zero_([*self.m, *self.v])
        self.t = 0
        for state in self.optimizer.state.values() if self.optimizer else ():
            # The state is zeroed in place, because a graph holds its addresses.
            torch._foreach_zero_(list(state.values()))

    def run(self, X: Tensor, rates: Array, order: Array | None) -> None:
        lines = None if order is None else torch.as_tensor(order, device=X.device)
        batches = X.split(self.batch) if lines is None else (X.index_select(0, i) for i in lines)
        if self.beta1:
            t = self.t + 1 + np.arange(len(rates))
            self.t += len(rates)
            rates = rates * np.sqrt(1 - Adam.BETA2**t) / (1 - self.beta1**t)
        scalars: Any = rates.tolist()
        if self.peer.compiled or self.peer.captured:
            scalars = self.peer.put(rates[:, None] if self.peer.compiled else rates)
        with flushed_denormals():
            for x, rate in zip(batches, scalars, strict=False):
                self.step(x, rate)
        self.p[-1][0].item()  # Reading a value waits for the GPU.

    def parameters(self) -> list[Array]:
        return [p.detach().cpu().numpy().copy() for p in self.p]


class Implementation(Peer):
    def __post_init__(self) -> None:
        if self.device == "gpu" and not torch.cuda.is_available():
            raise UnavailableError("This PyTorch cannot use the GPU: install a peers-cuda extra.")
        self.compiled = self.name == "torch_compile"
        self.captured = self.device == "gpu" and not self.compiled
        self.where = "cuda" if self.device == "gpu" else "cpu"
        torch.set_float32_matmul_precision("high" if self.precision == "tf32" else "highest")
        torch._dynamo.config.recompile_limit = 64  # One step function is compiled for many shapes.

    def autocast(self) -> Any:
        return torch.autocast(self.where, torch.bfloat16, enabled=self.precision == "bfloat16")

    def put(self, X: Array) -> Tensor:
        floats = torch.tensor(X, device=self.where).to(getattr(torch, self.dtype))
        return floats.div_(255) if X.dtype == "u1" else floats

    def hidden(self, X: Tensor, w: Array, bias: Array) -> Tensor:
        with self.autocast():
            return torch.addmm(self.put(bias), X, self.put(w)).sigmoid_().to(X.dtype)

    def tuner(self, parameters: Sequence[Array], recipe: Recipe) -> Learner:
        loop = Loop(self, parameters, recipe.batch_size)
        depth = len(parameters) // 3
        sgd = recipe.optimizer == "sgd"
        beta1 = recipe.pace().momentum

        def loss(p: list[Tensor], x: Tensor) -> Tensor:
            a = x
            with self.autocast():
                for i, w in enumerate(p[:depth] + [w.T for w in p[:depth][::-1]]):
                    z = torch.addmm(p[depth + i], a, w)
                    a = z if i in (depth - 1, 2 * depth - 1) else z.sigmoid()
            a = a.to(x.dtype)
            if recipe.loss == "squared":
                total = functional.mse_loss(a.sigmoid(), x, reduction="sum") / 2
            else:
                total = functional.binary_cross_entropy_with_logits(a, x, reduction="sum")
            return total if sgd else total / len(x)

        def traced(x: Tensor, rate: Tensor) -> None:
            gradients = torch.func.grad(loss)(loop.p, x)
            for p, g, m, v in zip(loop.p, gradients, loop.m, loop.v, strict=True):
                if sgd:
                    p.sub_(rate * g)
                else:
                    m.lerp_(g, 1 - beta1)
                    v.lerp_(g * g, 1 - Adam.BETA2)
                    p.sub_(rate * m / (v.sqrt() + Adam.EPSILON))

        def eager(x: Tensor, rate: Any) -> None:
            if not self.captured:
                loop.optimizer.param_groups[0]["lr"] = rate
            elif not sgd:  # SGD's rate is constant. A rate on the device must be float32.
                loop.optimizer.param_groups[0]["lr"] = rate.float()
            loop.optimizer.zero_grad()
            loss(loop.p, x).backward()
            loop.optimizer.step()

        if self.compiled:
            loop.beta1 = 0 if sgd else beta1
            return loop.use(traced)
        leaves = [p.requires_grad_() for p in loop.p]
        if sgd:
            loop.optimizer = torch.optim.SGD(leaves, recipe.pace().rate, fused=True)
        else:
            betas = (beta1, Adam.BETA2)
            loop.optimizer = torch.optim.Adam(
                leaves, betas=betas, eps=Adam.EPSILON, fused=True, capturable=self.captured
            )
        return loop.use(eager)

    def rbm(
        self, parameters: Sequence[Array], batch: int, momentum: float, linear: bool
    ) -> Learner:
        loop = Loop(self, parameters, batch)

        def step(v0: Tensor, rate: Any) -> None:
            w, hidden, visible = loop.p
            with self.autocast():
                h0 = torch.addmm(hidden, v0, w)
                h0 = h0 if linear else h0.sigmoid_()
                drawn = h0 + torch.randn_like(h0) if linear else torch.rand_like(h0) < h0
                v1 = torch.addmm(visible, drawn.to(h0.dtype), w.T).sigmoid_()
                h1 = torch.addmm(hidden, v1, w)
                h = torch.cat([h0, -(h1 if linear else h1.sigmoid_())]) * (rate / batch)
                v = torch.cat([v0, v1])
                if self.compiled or self.captured or self.precision == "bfloat16":
                    loop.m[0].mul_(momentum).add_(v.T @ h - rate * DECAY * w)
                else:
                    loop.m[0].addmm_(v.T, h, beta=momentum).sub_(w, alpha=rate * DECAY)
            loop.m[1].mul_(momentum).add_(h.sum(0, dtype=w.dtype))
            loop.m[2].mul_(momentum).add_(rate * (v0 - v1).mean(0))
            torch._foreach_add_(loop.p, loop.m)

        return loop.use(step)
