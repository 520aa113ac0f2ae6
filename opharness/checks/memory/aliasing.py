"""Outputs that share memory with an input, with each other, or with an earlier call's."""

from collections.abc import Iterator

import torch

from opharness.check_table import Check
from opharness.checks.calling.call import Call
from opharness.inputs.placement import Placed
from opharness.ops.schema import OpInfo
from opharness.results import Finding

_HELD_BYTES = 256 << 20


class Aliasing:
    def __init__(self, op: OpInfo) -> None:
        self._op = op
        # Held, so that the allocator cannot rightly give their addresses out again.
        self._earlier: dict[int, torch.Tensor] = {}
        self._held_bytes = 0

    def check(self, call: Call) -> Iterator[Finding]:
        fresh: dict[str, torch.Tensor] = {}
        for at, (name, result) in enumerate(zip(call.names, call.results, strict=False)):
            if result is None or result.numel() == 0:
                continue
            shared = [one for one in call.arguments.tensors if _starts_in(result, one.base)]
            shared += [one for one in call.arguments.tensors if one.tensor is result]
            if shared:
                yield from self._of_input(call, at, shared)
                continue
            for other, sibling in fresh.items():
                if _overlap(result, sibling):
                    yield _finding(
                        f"returns {name} in the memory of {other}", "allocate each output"
                    )
            if result.data_ptr() in self._earlier:
                yield _finding(
                    f"returns {name} in the memory of an earlier call's output",
                    "the next call overwrites a result still in use; allocate one in each call",
                )
            fresh[name] = result
        self._hold(list(fresh.values()))

    def _of_input(self, call: Call, at: int, shared: list[Placed]) -> Iterator[Finding]:
        op, values = self._op, call.arguments.values
        # One tensor may have been passed as two arguments.
        owners = [
            one
            for one in op.parameters
            if any(p.parameter == one.name or p.tensor is values.get(one.name) for p in shared)
        ]
        # Where a result is a list, the outputs' positions are not the schema's.
        places = {at} if len(call.results) == len(op.returns) else set(range(len(op.returns)))
        if any(places.intersection(one.aliased_by) for one in owners):
            return
        name = owners[0].name
        if meant := [one.name for one in op.parameters if places.intersection(one.aliased_by)]:
            hint = f"the schema says that it is {meant[0]}; return that, or mark it as {name} is"
        elif owners[0].mutated:
            hint = (
                f"the caller has {name} already, so return nothing in its place; "
                f"or give the result {name}'s own mark: (Tensor(a!) {name}) -> Tensor(a!)"
            )
        else:
            hint = f"return a copy, or declare the alias: (Tensor(a) {name}) -> Tensor(a)"
        yield _finding(
            f"returns {call.names[at]} in the memory of its input {name}, against its schema", hint
        )

    def _hold(self, results: list[torch.Tensor]) -> None:
        if self._held_bytes > _HELD_BYTES:
            self._earlier.clear()
            self._held_bytes = 0
        for result in results:
            if result.nbytes <= _HELD_BYTES:
                self._earlier[result.data_ptr()] = result
                self._held_bytes += result.nbytes


def _starts_in(tensor: torch.Tensor, dense: torch.Tensor) -> bool:
    return 0 <= tensor.data_ptr() - dense.data_ptr() < dense.nbytes


def _overlap(one: torch.Tensor, other: torch.Tensor) -> bool:
    """Strided outputs that are cut from one buffer interleave, and share no element."""
    if one.is_contiguous() and other.is_contiguous():
        return _starts_in(one, other) or _starts_in(other, one)
    return one.data_ptr() == other.data_ptr()


def _finding(message: str, hint: str) -> Finding:
    return Finding(Check.MEMORY, "error", message, message).with_hint(hint)
