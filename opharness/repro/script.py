"""Calls an op on the inputs saved beside this file, and exits 1 if it misbehaves.

Run it from the project's root. It needs only torch, numpy and the op, so its folder can go with a
bug report: comparator.zip holds the reference, and the code that judged the failure.
"""

import ctypes
import importlib
import os
import runpy
import sys
from pathlib import Path
from typing import Any

os.environ.setdefault("TORCH_DEVICE_BACKEND_AUTOLOAD", "0")  # torch_npu needs CANN

import torch
from torch.utils._pytree import tree_leaves

SLOT = (ctypes.c_uint32 * 2)()  # opharness/block_dim.h takes its blockDim from the first
KEPT: list[Any] = []  # such as a Library, whose ops would go with it
UNSEEN = (
    "This script cannot show writes out of bounds, aliasing, leaks, a launch that overtakes the "
    "task queue, or a wrong Meta kernel or backward. For those, use the failure's rerun command."
)


def load(entry: str) -> None:
    path = Path(entry)
    if not path.is_absolute():
        importlib.import_module(entry)
    elif path.name == "__init__.py":
        sys.path.insert(0, str(path.parents[1]))
        importlib.import_module(path.parent.name)
    elif path.suffix == ".py":
        sys.path.insert(0, str(path.parent))
        KEPT.append(runpy.run_path(entry))
    else:
        torch.ops.load_library(entry)


def build(saved: Any, device: str) -> Any:
    """A view is made on the device, since copying one would make it contiguous."""
    if isinstance(saved, list):
        return [build(item, device) for item in saved]
    if not isinstance(saved, dict):
        return saved
    base = saved["base"].to(device, copy=True)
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
    from opharness.compare import Context, expect
    from opharness.ops import discovery, references

    op = discovery.describe(saved["op"])
    reference = references.resolve(saved["reference"], op, saved["block_dim_argument"])
    inputs = {name: build(value, "cpu") for name, value in call["arguments"].items()}
    custom = saved["compare"] and references.load_function(saved["compare"])
    call["expected"] = expect(reference, inputs, op, saved["nondeterministic"])
    call["context"] = Context(bias=saved["bias"], custom=custom, inputs=inputs)


def complaints(outputs: list[Any], call: dict[str, Any]) -> list[str]:
    from opharness.compare import compare_all
    from opharness.suite.tolerance import Tolerance

    tolerances = [Tolerance(*one) for one in call["tolerances"]]
    errors = compare_all(outputs, call["expected"], tolerances, call["context"]).errors
    return [
        "\n    ".join([f"it {one.message}", *(f"{label:<8} {text}" for label, text in one.details)])
        for one in errors
    ]


def run(saved: dict[str, Any], call: dict[str, Any]) -> list[str]:
    namespace, _, name = saved["op"].partition("::")
    packet, _, overload = name.partition(".")
    op = getattr(getattr(getattr(torch.ops, namespace), packet), overload or "default")
    device = saved["device"] + saved["card"]
    arguments = {name: build(value, device) for name, value in call["arguments"].items()}
    if call["block_dim"] is not None and saved["block_dim_argument"]:
        arguments[saved["block_dim_argument"]] = call["block_dim"]
    SLOT[0] = call["block_dim"] or 0
    if saved["reference"] and "expected" not in call:
        prepare(saved, call)
    poison(call.get("expected", []), device)
    if saved["behind_a_backlog"]:
        delay(arguments, device)

    result = op(**arguments)

    written = [arguments[name] for name in saved["mutated"] if arguments[name] is not None]
    leaves = tree_leaves(written if result is None else [result, written])
    outputs = [None if one is None else torch.as_tensor(one).cpu() for one in leaves]
    problems = complaints(outputs, call) if saved["reference"] else []
    for name, value in call["arguments"].items():
        if isinstance(value, dict) and name not in saved["mutated"]:
            now, before = arguments[name].cpu(), build(value, "cpu")
            if now.shape != before.shape or ((now != before) & ~before.isnan()).any():
                problems.append(f"input {name} was changed")
    if not saved["reference"]:
        print("With no reference to compare with, the outputs are:", *outputs, sep="\n")
    return problems


def main() -> int:
    saved = torch.load(Path(__file__).with_name("inputs.pt"), weights_only=True)
    os.environ["OPHARNESS_BLOCK_DIM_SLOT"] = f"{os.getpid()}:{ctypes.addressof(SLOT):#x}"
    if saved["device"] == "npu":
        importlib.import_module("torch_npu")
    sys.path[:0] = [str(Path.cwd()), str(Path(__file__).with_name("comparator.zip"))]
    for entry in saved["loads"]:
        load(entry)
    for number, call in enumerate(saved["calls"], start=1):
        if problems := run(saved, call):
            print(f"{saved['op']}, call {number}, {call['description']}:", *problems, sep="\n  ")
            return 1
    print(f"{saved['op']} showed no fault in {len(saved['calls'])} call(s).")
    print(UNSEEN)
    return 0


if __name__ == "__main__":
    sys.exit(main())
