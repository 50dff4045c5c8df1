"""PyTorch: `torch.compile` of each pass, with Inductor."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import torch
from numpy.typing import NDArray
from torch.fx.experimental.proxy_tensor import make_fx

from formulas.expression import PEAK, Results, Value

from .arrays import Arrays
from .domain import Pass, Peer, Runner, passes, stepping

DEVICE = "cuda"


class Tensors(Arrays):
    def convert(self, value: Value, dtype: str) -> Value:
        return value.to(getattr(torch, dtype))

    def arange(self, count: int) -> Value:
        return torch.arange(count, device=DEVICE)


class TorchArrays(Peer):
    """A peer whose arrays are tensors."""

    def upload(self, cells: NDArray[Any], repeats: tuple[int, ...]) -> Value:
        return torch.from_numpy(cells).to(DEVICE).repeat(repeats)

    def download(self, array: Value) -> NDArray[Any]:
        cells: NDArray[Any] = array.cpu().numpy()
        return cells

    def wait(self, state: Results) -> None:
        torch.cuda.synchronize()

    def empty(self, name: str) -> Value:
        if name == PEAK:
            return torch.zeros(1, device=DEVICE)
        return torch.empty(self.size[::-1], dtype=getattr(torch, self.case.grid(name).dtype), device=DEVICE)


class NotYet(Exception):
    """Ends the call that makes `torch.compile` compile, before it runs and tunes on a shared GPU."""


class Torch(TorchArrays):
    def compile_pass(self, work: Pass) -> Callable[[Results], Results]:
        names, may_run = [*work.reads, PEAK], False

        def formula(*tensors: Value) -> Results:
            return Tensors(self.case, self.size, torch, dict(zip(names, tensors, strict=True))).run(work)

        def inductor(graph: torch.fx.GraphModule, inputs: list[Value]) -> Callable[..., Value]:
            code = torch._dynamo.lookup_backend("inductor")(graph, inputs)

            def run(*tensors: Value) -> Value:
                if not may_run:
                    raise NotYet
                return code(*tensors)

            return run

        # Tracing first leaves Dynamo a plain list of operations.
        examples = [self.empty(name) for name in names]
        traced = make_fx(formula, tracing_mode="fake")(*examples)
        compiled = torch.compile(traced, backend=inductor, fullgraph=True, dynamic=False)
        with suppress(NotYet):
            compiled(*examples)
        may_run = True
        return lambda state: compiled(*(state[name] for name in names))

    def compile(self) -> Runner:
        torch._dynamo.lookup_backend("inductor")
        torch._inductor.config.assert_indirect_indexing = False
        compiled = {work: self.compile_pass(work) for work in passes(self.case)}
        torch.cuda.empty_cache()
        return stepping(self.case, lambda work, state: compiled[work](state))

    def variants(self) -> dict[str, Callable[[], Runner]]:
        return {"Inductor": self.compile}


PEER = Torch
