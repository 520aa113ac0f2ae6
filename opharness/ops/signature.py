"""Guesses an op's shapes and dtypes by trying small ones on what runs without a device."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice, product
from typing import Any

import torch
from torch.utils._pytree import tree_map_only

from opharness.ops import dispatcher, references
from opharness.ops.schema import OpInfo, Parameter, Signature

_FLOATS = ("float16", "bfloat16", "float32")
_INTEGERS = ("int32", "int64", "int8")
# Distinct primes, so that a call succeeds only if the sizes that must agree do.
_SIZES = {"B": (2,), "M": (3,), "K": (5,), "N": (7,), "*S": (2, 3, 5)}
_FAMILIES = (  # the first tensor's shape, and those that the others may have
    ("M K", ("M K", "K N", "N K", "K", "N", "M N", "M")),
    ("B M K", ("B M K", "B K N", "B N K", "K", "N")),
    ("M N", ("M K", "K N")),
    ("N", ("M K", "K N", "N")),
    ("K", ("K", "N")),
)
_MOST_TRIES = 400
_PER_COLUMN = re.compile(r"weight|gamma|beta|bias|scale|^w$")
_INDEX = re.compile(r"ind(ex|ices)|idx|ids$|slot|positions")
_MASK = re.compile(r"mask|cond")

_Oracle = Callable[[dict[str, Any]], Any]
_Guess = dict[str, Any]


def probe(op: OpInfo, reference: str | None = None) -> Signature:
    """The first guess that the Meta kernel and the reference (or the ATen twin) both accept."""
    given = [one for one in op.parameters if one.name != "block_dim"]
    oracles = _oracles(op, reference or op.aten_twin)
    tensors = [one for one in given if one.kind != "other"]
    # The op's own Meta kernel may refuse dtypes; a reference gets float32 whatever the case's is.
    for shapes in islice(_shapes(tensors), _MOST_TRIES if oracles else 0):
        for guess in _with_dtypes(shapes, tensors):
            guess |= _scalars(given, guess)
            for family in (_FLOATS, _INTEGERS):
                dtypes = tuple(one for one in family if _accepted(oracles, given, guess, one))
                if dtypes:
                    return Signature(_in_order(given, guess), dtypes, tuple(oracles))
    guess = next(_with_dtypes(next(_shapes(tensors)), tensors))
    return Signature(_in_order(given, guess | _scalars(given, guess)), _FLOATS)


def _oracles(op: OpInfo, reference: str | None) -> dict[str, _Oracle]:
    oracles: dict[str, _Oracle] = {}
    if op.has_meta:
        target = dispatcher.overload(op.name)
        cores = {one.name: 1 for one in op.parameters if one.name == "block_dim"}
        oracles["the Meta kernel"] = lambda arguments: target(
            **cores, **tree_map_only(torch.Tensor, lambda tensor: tensor.to("meta"), arguments)
        )
    if reference:
        function = references.resolve(reference, op)
        oracles[reference] = lambda arguments: function(
            **tree_map_only(torch.Tensor, _widened, arguments)
        )
    return oracles


def _widened(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.float() if tensor.is_floating_point() else tensor


def _shapes(tensors: Sequence[Parameter]) -> Iterator[dict[str, str]]:
    """Shapes for every tensor, likeliest first. Names break the ties that broadcasting makes."""
    names = [one.name for one in tensors]
    if not any(_PER_COLUMN.search(name) or _INDEX.search(name) for name in names[1:]):
        yield dict.fromkeys(names, "*S")
    for first, others in _FAMILIES:
        choices = [sorted(others, key=lambda shape: _unlikely(name, shape)) for name in names[1:]]
        for shapes in islice(product(*choices), _MOST_TRIES // 2):
            yield dict(zip(names, (first, *shapes), strict=False))


def _unlikely(name: str, shape: str) -> int:
    if _INDEX.search(name):
        return 0 if shape == "N" else 1
    return len(shape.split()) if _PER_COLUMN.search(name) else 0


def _with_dtypes(shapes: dict[str, str], tensors: Sequence[Parameter]) -> Iterator[_Guess]:
    guess: _Guess = {}
    for tensor in tensors:
        shape = shapes[tensor.name]
        guess[tensor.name] = {"shape": shape}
        if _INDEX.search(tensor.name) and len(tensors) > 1:
            indexed = next(shapes[one.name] for one in tensors if one is not tensor)
            sizes = ["min(S)"] if indexed == "*S" else indexed.split()
            guess[tensor.name]["index"] = f"min({', '.join(sizes)})" if sizes[1:] else sizes[0]
        elif _MASK.search(tensor.name):
            guess[tensor.name]["dtype"] = "bool"
        if tensor.optional:
            guess[tensor.name]["optional"] = True
    yield dict(guess)
    for name in list(guess)[1:]:
        if _PER_COLUMN.search(name):
            yield guess | {name: guess[name] | {"dtype": "float32"}}


def _scalars(given: Sequence[Parameter], tensors: _Guess) -> _Guess:
    first = next(iter(tensors.values()), {"shape": "K"})["shape"].split()[-1]
    width = "S[-1]" if first == "*S" else first
    guesses: _Guess = {}
    for one in given:
        if one.kind == "other" and not one.has_default and not one.optional:
            is_axis = "dim" in one.name or "ax" in one.name[:2]
            guesses[one.name] = {
                "bool": [False, True],
                "int": [-1] if is_axis else [1],
                "int[]": [[-1]] if is_axis else [[width]],
                "float": [1e-5] if "eps" in one.name else [0.5],
                "Scalar": [2],
                "ScalarType": ["float32"],
            }.get(one.type)
    return guesses


def _accepted(
    oracles: dict[str, _Oracle], given: Sequence[Parameter], guess: _Guess, dtype: str
) -> bool:
    arguments = {one.name: _value(one, guess.get(one.name), dtype) for one in given}
    try:
        for oracle in oracles.values():
            oracle(arguments)
    except Exception:  # any refusal at all is the answer "no"
        return False
    return True


def _value(parameter: Parameter, guess: Any, dtype: str) -> Any:
    if parameter.kind != "other":
        shape = [size for name in guess["shape"].split() for size in _SIZES[name]]
        own = "int64" if "index" in guess else guess.get("dtype", dtype)
        tensor = torch.ones(shape, dtype=getattr(torch, own))
        return tensor if parameter.kind == "tensor" else [tensor, tensor.clone()]
    value = guess[0] if guess else parameter.default
    if parameter.type.startswith("ScalarType") and value:
        return getattr(torch, value)
    if isinstance(value, list):  # a name in it is the first tensor's width
        return [
            _SIZES.get(item, _SIZES["K"])[0] if isinstance(item, str) else item for item in value
        ]
    return value


def _in_order(given: Sequence[Parameter], guess: _Guess) -> tuple[tuple[str, Any], ...]:
    def brief(value: Any) -> Any:
        return value["shape"] if isinstance(value, dict) and len(value) == 1 else value

    return tuple((one.name, brief(guess[one.name])) for one in given if one.name in guess)
