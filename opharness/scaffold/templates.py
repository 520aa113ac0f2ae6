"""The text of a first suite and a first reference for an op."""

import json
import keyword
from collections.abc import Sequence
from typing import Any

from opharness.ops.schema import OpInfo, Parameter, Signature

_ANNOTATIONS = {"Scalar": "float", "ScalarType": "torch.dtype", "Tensor": "torch.Tensor"}


def suite_text(
    op: OpInfo, signature: Signature, reference: str, load: Sequence[str], guessed: bool = False
) -> str:
    """`guessed` says that a plain function does not tell its whole signature."""
    lines = [f"# {op.schema}", f"op = {_toml(op.name.removeprefix('npu::'))}"]
    if op.is_function:
        lines = [lines[1], *_signature_lines(op, guessed)]
    if load:
        lines.append(f"load = {_toml(list(load))}")
    lines.append(f"reference = {_toml(reference)}")
    if op.aten_twin:
        lines[-1] += f'  # "{op.aten_twin}" would add probes of broadcasting'
    lines += ["", "[args]", _basis(signature)]
    lines.append('# Sizes of one name are equal, and "*S" is any number of dimensions.')
    guesses = dict(signature.arguments)
    lines += [_argument(one, guesses) for one in op.parameters if one.name != "block_dim"]
    lines += ["", "[sweep]", f"dtype = {_toml(list(signature.dtypes))}  # keep those that it takes"]
    if any(one.name == "block_dim" for one in op.parameters):
        lines.append("block_dim = [1, 2, 8]")
    else:
        lines.append('# block_dim = [1, 2, 8, "vector"]  # if the op reads opharness::block_dim()')
    size = _last_size(op, guesses)
    lines.append(f"# {size} = {{ multiple_of = 16, max = 4096 }}  # if the op has such limits")
    return "\n".join(lines) + "\n"


def reference_text(op: OpInfo) -> str:
    given = [one for one in op.parameters if one.name != "block_dim"]
    declared = ", ".join(f"{python_name(one.name)}: {_annotation(one.type)}" for one in given)
    name = python_name(op.short_name)
    lines = ["import torch", "", "", f"def {name}({declared}):"]
    lines.append("    # Plain torch on CPU tensors. The harness picks their precision.")
    if written := [one.name for one in given if one.mutated]:
        lines.append(f"    # Write to {' and '.join(written)} in place, as the op does.")
    if op.aten_twin:
        passed = ", ".join(_passed(one, op) for one in given)
        lines.append(f"    return torch.ops.aten.{op.short_name}({passed})")
    else:
        lines.append(f'    raise NotImplementedError("write what {op.short_name} computes here")')
    return "\n".join(lines) + "\n"


def python_name(name: str) -> str:
    return f"{name}_" if keyword.iskeyword(name) or name == "torch" else name


def _signature_lines(op: OpInfo, guessed: bool) -> list[str]:
    marks = "# Mark each argument that it writes to, as in Tensor(a!) out."
    if guessed:
        return ["# The signature is a guess. Correct it.", marks, op.signature_line()]
    read = "# The signature is read from the function. To change it, uncomment it."
    return [read, marks, f"# {op.signature_line()}"]


def _passed(parameter: Parameter, op: OpInfo) -> str:
    name = python_name(parameter.name)
    return f"{parameter.name}={name}" if parameter.name in op.twin_keywords else name


def _basis(signature: Signature) -> str:
    if signature.accepted_by:
        return f"# A guess that suits {' and '.join(signature.accepted_by)}. Check it."
    return "# A guess from the schema alone. Correct it."


def _argument(parameter: Parameter, guesses: dict[str, Any]) -> str:
    name, guess = parameter.name, guesses.get(parameter.name)
    if guess is not None:
        note = "  # values to sweep" if parameter.kind == "other" else ""
        return f"{name} = {_toml(guess)}{'  # written to' if parameter.mutated else note}"
    if name in guesses:
        return f"# {name} = []  # required: list the {parameter.type} values to sweep"
    return f"# {name} = [{_toml(parameter.default)}]  # the default; list others to sweep them"


def _last_size(op: OpInfo, guesses: dict[str, Any]) -> str:
    first = next((guesses[one.name] for one in op.parameters if one.kind != "other"), "N")
    shape: str = first["shape"] if isinstance(first, dict) else first
    return shape.split()[-1].removeprefix("*")


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_toml(item)}" for key, item in value.items()) + " }"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_toml, value)) + "]"
    if isinstance(value, str | bool | None):
        return json.dumps("None" if value is None else value, ensure_ascii=False)
    return repr(value)


def _annotation(spelled: str) -> str:
    if spelled.endswith("?"):
        return f"{_annotation(spelled[:-1])} | None"
    if spelled.endswith("[]"):
        return f"list[{_annotation(spelled[:-2])}]"
    plain = spelled if spelled in ("int", "float", "bool", "str") else "object"
    return _ANNOTATIONS.get(spelled, plain)
