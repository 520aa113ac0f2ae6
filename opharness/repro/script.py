"""Calls an op on the inputs saved beside this file, and exits 1 if it misbehaves.

Run it from the project's root. It needs only torch, numpy and the op, so its folder can go with a
bug report: comparator.zip holds the reference, and the code that judged the failure.
"""

import importlib
import os
import sys
from pathlib import Path
from typing import Any

os.environ.setdefault("TORCH_DEVICE_BACKEND_AUTOLOAD", "0")  # torch_npu needs CANN
sys.path.insert(0, str(Path(__file__).with_name("comparator.zip")))

import torch

from opharness.compare import Context, compare_all, differing, expect, flatten
from opharness.device import block_dim
from opharness.ops import discovery, references
from opharness.suite.tolerance import Tolerance

KEPT: list[Any] = []  # tensors that a queued copy still reads
UNSEEN = (
    "This script cannot show writes out of bounds, aliasing, leaks, a launch that overtakes the "
    "task queue, or a wrong Meta kernel or backward. For those, use the failure's rerun command."
)


def build(saved: Any, device: str) -> Any:
    """A view is made on the device, since copying one would make it contiguous."""
    if isinstance(saved, list):
        return [build(item, device) for item in saved]
    if not isinstance(saved, dict):
        return saved
    base = saved["base"].to("cpu" if saved["host"] else device, copy=True)
    return base if saved["view"] is None else base.as_strided(*saved["view"])


def delay(arguments: dict[str, Any], device: str) -> None:
    """Leaves zeros in the inputs, and queues their values behind a backlog on another stream."""
    api = getattr(torch, device)
    dense = [one for one in arguments.values() if torch.is_tensor(one) and one.is_contiguous()]
    values = [one.clone() for one in dense]
    for one in dense:
        one.copy_(torch.zeros(one.shape, dtype=one.dtype))
    KEPT.append(values)
    api.synchronize()
    api.set_stream(api.Stream())
    source, target = torch.empty((2, 1 << 24), device=device)
    for _ in range(16):
        target.copy_(source)
    for one, value in zip(dense, values, strict=True):
        one.copy_(value)


def poison(expected: list[Any], device: str) -> None:
    """Leaves NaN in the blocks that the allocator will give the outputs."""
    sizes = [one.golden.numel() * one.dtype.itemsize for one in expected if one]
    blocks = [torch.full((size,), 255, dtype=torch.uint8).to(device) for size in sizes]
    del blocks


def prepare(saved: dict[str, Any], call: dict[str, Any]) -> None:
    """Adds to the call what is expected of it, and how that is compared."""
    op = saved["info"]
    reference = references.resolve(saved["reference"], op, saved["block_dim_argument"])
    inputs = {name: build(value, "cpu") for name, value in call["arguments"].items()}
    custom = saved["compare"] and references.load_function(saved["compare"])
    call["expected"] = expect(reference, inputs, op, saved["nondeterministic"])
    call["context"] = Context(bias=saved["bias"], custom=custom, inputs=inputs)


def complaints(outputs: list[Any], call: dict[str, Any]) -> list[str]:
    tolerances = [Tolerance(*one) for one in call["tolerances"]]
    errors = compare_all(outputs, call["expected"], tolerances, call["context"]).errors
    return [
        "\n    ".join([f"it {one.message}", *(f"{label:<8} {text}" for label, text in one.details)])
        for one in errors
    ]


def run(saved: dict[str, Any], call: dict[str, Any]) -> list[str]:
    device = saved["device"] + saved["card"]
    arguments = {name: build(value, device) for name, value in call["arguments"].items()}
    if saved["block_dim_argument"] and (call["block_dim"] or saved.get("needs_block_dim")):
        arguments[saved["block_dim_argument"]] = call["block_dim"]
    block_dim.SLOT.forced = call["block_dim"] or 0
    if saved["reference"] and "expected" not in call:
        prepare(saved, call)
    poison(call.get("expected", []), device)
    if saved["behind_a_backlog"]:
        delay(arguments, device)

    result = discovery.caller(saved["info"])(**arguments)

    written = [arguments[name] for name in saved["mutated"] if arguments[name] is not None]
    outputs = [None if one is None else one.cpu() for one in flatten(result) + flatten(written)]
    problems = complaints(outputs, call) if saved["reference"] else []
    for name, value in call["arguments"].items():
        if isinstance(value, dict) and name not in saved["mutated"]:
            now, before = arguments[name].cpu(), build(value, "cpu")
            if now.shape != before.shape or differing(now, before) is not None:
                problems.append(f"input {name} was changed")
    if not saved["reference"]:
        print("With no reference to compare with, the outputs are:", *outputs, sep="\n")
    return problems


def main() -> int:
    saved = torch.load(Path(__file__).with_name("inputs.pt"), weights_only=True)
    block_dim.publish()
    if saved["device"] == "npu":
        importlib.import_module("torch_npu")
    sys.path.insert(0, str(Path.cwd()))
    discovery.load(saved["loads"])
    saved["info"] = discovery.describe(saved["op"], saved["signature"])
    for number, call in enumerate(saved["calls"], start=1):
        if problems := run(saved, call):
            print(f"{saved['op']}, call {number}, {call['description']}:", *problems, sep="\n  ")
            return 1
    print(f"{saved['op']} showed no fault in {len(saved['calls'])} call(s).")
    print(UNSEEN)
    return 0


if __name__ == "__main__":
    sys.exit(main())
