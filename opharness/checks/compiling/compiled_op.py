"""The op as one step of a compiled model: its tensors are inputs, and all else is constant."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from opharness.checks.calling.call import Call
from opharness.checks.calling.examination import Examination
from opharness.compare import flatten
from opharness.device.faults import Refusal, Skip, first_line

_QUOTED = re.compile(r"got (\w+)\([\"'](.+?)(?:\\n|[\"']\)$)", re.M)  # what a Meta kernel raised

Fixed = tuple[bool, ...]  # for each size of a tensor, whether it is a constant


class Untraceable(Exception):
    """torch.compile gave up before the op ran."""


@dataclass(frozen=True)
class Trace:
    inputs: list[Fixed]
    outputs: list[Fixed]


class CompiledOp:
    """Leave its `with` block before making another: dynamo's cache serves the whole process."""

    def __init__(self, exam: Examination, symbolic: bool) -> None:
        self._exam, self._symbolic = exam, symbolic
        self._dynamo = import_module("torch._dynamo")  # only now, as it takes seconds
        self._step = torch.compile(_step, backend=self._backend, fullgraph=True, dynamic=False)
        self._op: object = None
        self._ran = False
        self.traces: list[Trace] = []

    def __enter__(self) -> "CompiledOp":
        return self

    def __exit__(self, *_: object) -> None:
        self._dynamo.reset()

    def call_like(self, model: Call) -> Call:
        """On the values of a plain call."""
        exam, case = self._exam, model.arguments.case
        arguments = exam.place(model.trial, case)
        values = tree_map_only(torch.Tensor, self._input, arguments.values)
        self._ran = False
        try:
            with exam.subject.bound(values, case.block_dim) as call:
                exam.device.watchdog.disarm()  # the suite's timeout is not for tracing
                self._op = call.func
                returned = self._step(call.func, call.keywords)
        except Refusal as refusal:
            if self._ran:
                raise
            raise Untraceable(_reason(refusal.__cause__ or refusal)) from refusal
        exam.subject.wait()
        if not self._ran:
            raise Skip("torch.compile is switched off")
        return Call.read(model.trial, arguments, flatten(returned), model.blocks)

    def _input(self, tensor: torch.Tensor) -> torch.Tensor:
        tensor = tensor.detach()  # or dynamo would trace a view's base too
        if self._symbolic:
            self._dynamo.maybe_mark_dynamic(tensor, list(range(tensor.dim())))
        return tensor

    def _backend(self, graph: torch.fx.GraphModule, inputs: list[Any]) -> Callable[..., Any]:
        node = next(one for one in graph.graph.nodes if one.target is self._op)
        given = [one for one in tree_leaves(dict(node.kwargs)) if isinstance(one, torch.fx.Node)]
        fakes = [one.meta["example_value"] for one in given]
        results = tree_leaves(node.meta.get("example_value"))
        compiled = self._dynamo.lookup_backend("aot_eager")(graph, inputs)
        self.traces.append(Trace(list(map(_fixed, fakes)), list(map(_fixed, results))))

        def run(*arguments: Any) -> Any:
            self._ran = True
            with self._exam.subject.watched():
                return compiled(*arguments)

        return run


def _step(op: Callable[..., Any], arguments: dict[str, Any]) -> Any:
    return op(**arguments)


def _fixed(fake: object) -> Fixed:
    sizes: Any = fake.shape if isinstance(fake, torch.Tensor) else ()
    return tuple(isinstance(size, int) or bool(size.node.expr.is_number) for size in sizes)


def _reason(error: BaseException) -> str:
    """The error that dynamo has wrapped in its own."""
    if quoted := _QUOTED.search(str(error)):
        return f"{quoted[1]}: {quoted[2][:400]}"
    return first_line(getattr(error, "inner_exception", error)).partition(". ")[0]
