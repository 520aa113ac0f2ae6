"""A case's arguments. They depend on the seed and the case's data, and on nothing else."""

import hashlib
import inspect
import random
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from opharness.device.faults import first_line
from opharness.errors import UserError, at
from opharness.inputs.placement import View, expanded_dim
from opharness.inputs.values import draw
from opharness.ops import references
from opharness.suite import Case, DtypeValue, Suite, TensorList, TensorSpec, dtypes


def make_inputs(suite: Suite, case: Case, seed: int) -> dict[str, Any]:
    """The op's arguments on the CPU, in schema order, less the blockDim one."""
    inputs = {}
    for name, argument in case.arguments:
        with at(f"{suite.path}: argument {name}"):
            inputs[name] = _make(name, argument, case, seed)
    if suite.inputs is None or case.given:
        return inputs
    return _build(suite, suite.inputs, case, seed, inputs)


def varied(inputs: dict[str, Any], case: Case, seed: int) -> dict[str, Any]:
    """With other values in place of the kept floats, which no seed changes.

    Each shrinks a little, so that signs, zeros and masks stay. Indices and lengths are left alone.
    """
    generator = torch.Generator().manual_seed(_digest(repr(seed)))

    def vary(value: Any, spec: Any) -> Any:
        if isinstance(spec, TensorList):
            return list(map(vary, value, spec.items))
        if not isinstance(spec, TensorSpec) or not _varies(spec):
            return value
        if spec.strides and View(spec.shape, spec.strides).overlaps:
            shape: tuple[int, ...] = ()  # elements that share an address must share a value
        else:
            shape = spec.shape
        factors = 0.5 + torch.rand(shape, generator=generator) / 2
        return (factors * (value.float() if value.itemsize == 1 else value)).to(value.dtype)

    specs = dict(case.arguments)
    return {name: vary(value, specs.get(name)) for name, value in inputs.items()}


def has_kept_floats(case: Case) -> bool:
    return any(map(_varies, case.tensors))


def _varies(spec: TensorSpec) -> bool:
    return not (spec.is_drawn or spec.on_host) and dtypes.is_float(spec.dtype)


def identity(case: Case, seed: int) -> str:
    """Equal for two cases of one suite only if their inputs are."""
    arguments = [(name, _essence(argument)) for name, argument in case.arguments]
    return repr((seed, case.pattern, case.dtype, case.sizes, arguments))


def _essence(argument: Any) -> Any:
    """An argument less the layouts that leave its values alone."""
    if isinstance(argument, TensorList):
        return [_essence(item) for item in argument.items]
    if isinstance(argument, TensorSpec):
        limits = (argument.bounds, argument.unique, argument.padding)
        drawn = (argument.shape, argument.dtype, limits, expanded_dim(argument))
        given = (argument.strides, argument.stored, argument.values)
        return (*drawn, *given) if any(given) else drawn
    return argument


def _digest(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=4).digest(), "little")


def _make(name: str, argument: Any, case: Case, seed: int) -> Any:
    if isinstance(argument, TensorSpec) and argument.stored:
        return _stored(argument, argument.stored)
    if isinstance(argument, TensorSpec) and argument.values is not None:
        listed = torch.tensor(argument.values, dtype=getattr(torch, argument.dtype))
        return listed.view(argument.shape)
    if isinstance(argument, TensorSpec):
        rng = np.random.default_rng(_digest(repr((seed, name, case.pattern, _essence(argument)))))
        beside = case.tensors if case.pattern == "ties" else ()
        if argument.strides and (view := View(argument.shape, argument.strides)).overlaps:
            # Elements that share an address must share a value, so it is the memory that is drawn.
            memory = draw(replace(argument, shape=(view.span,)), case.pattern, rng, beside)
            return view.of(memory).contiguous()
        tensor = draw(argument, case.pattern, rng, beside)
        if (dim := expanded_dim(argument)) is not None:
            return tensor.narrow(dim, 0, 1).expand(argument.shape).contiguous()
        return tensor
    if isinstance(argument, TensorList):
        items = enumerate(argument.items)
        return [_make(f"{name}[{place}]", item, case, seed) for place, item in items]
    if isinstance(argument, DtypeValue):
        return getattr(torch, argument.name)
    if isinstance(argument, tuple):
        return [_make(name, item, case, seed) for item in argument]
    return argument


def _stored(spec: TensorSpec, path: Path) -> torch.Tensor:
    try:
        tensor: torch.Tensor = torch.load(path, "cpu", weights_only=True).detach().contiguous()
    except Exception as error:
        raise UserError(f"{path} holds no tensor ({first_line(error)}). Save it again.") from None
    if (tensor.shape, tensor.dtype) != (spec.shape, getattr(torch, spec.dtype)):
        found, wanted = f"{tensor.dtype}{list(tensor.shape)}", f"{spec.dtype}{list(spec.shape)}"
        raise UserError(f"{path} holds {found}, not {wanted}. Save it again.")
    return tensor


def _build(
    suite: Suite, spec: str, case: Case, seed: int, inputs: dict[str, Any]
) -> dict[str, Any]:
    """Lets the suite's builder add to the generated arguments, or replace them."""
    builder, stream = references.load_function(spec), _digest(identity(case, seed))
    offered = dict(case.sizes) | {"dtype": getattr(torch, case.dtype, None)} | inputs
    offered.setdefault("generator", torch.Generator().manual_seed(stream + 1))
    parameters = inspect.signature(builder).parameters
    if not any(one.kind is one.VAR_KEYWORD for one in parameters.values()):
        offered = {name: value for name, value in offered.items() if name in parameters}
    blame = f"{suite.path}: the inputs function {spec}"
    try:
        with _seeded(stream):
            built = builder(**offered)
    except Exception as error:
        raise UserError(f"{blame} raised {type(error).__name__}: {error}") from None

    wanted = [one for one in suite.op.parameters if one.name != suite.block_dim_argument]
    names = [one.name for one in wanted]
    if not isinstance(built, dict):
        raise UserError(
            f"{blame} returned a {type(built).__name__}; return a dict by argument name"
        )
    if unknown := [name for name in built if name not in names]:
        raise UserError(f"{blame} returned {unknown[0]!r}, but the op takes {', '.join(names)}")
    merged = {one.name: one.default for one in wanted if one.has_default or one.optional}
    merged |= inputs | built
    if missing := [name for name in names if name not in merged]:
        raise UserError(f"{blame} returned no {missing[0]!r}; return it, or describe it in [args]")
    return {name: merged[name] for name in names}


@contextmanager
def _seeded(stream: int) -> Iterator[None]:
    """Builders use the global generators more often than the one that they are offered."""
    states = torch.default_generator.get_state(), np.random.get_state(), random.getstate()
    torch.default_generator.manual_seed(stream)
    np.random.seed(stream)
    random.seed(stream)
    try:
        yield
    finally:
        torch.default_generator.set_state(states[0])
        np.random.set_state(states[1])
        random.setstate(states[2])
