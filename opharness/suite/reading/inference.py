"""A suite for an op that has none, where a reference can be found for it."""

import ast
import os
from dataclasses import replace
from pathlib import Path

from opharness.errors import UserError
from opharness.ops.schema import OpInfo, Signature
from opharness.suite.reading.binding import SuiteFile, bind
from opharness.suite.reading.document import SuiteDocument
from opharness.suite.reading.settings import Settings
from opharness.suite.reading.toml import validate
from opharness.suite.suite import Suite


def find_reference(op: OpInfo, root: Path, settings: Settings) -> str | None:
    """The function in references/<op>.py, or else the ATen op of the same name and signature."""
    path = settings.references / f"{op.short_name}.py"
    if not path.is_file():
        return op.aten_twin
    shown = os.path.relpath(path, root)
    try:
        body = ast.parse(path.read_bytes(), shown).body
    except (SyntaxError, ValueError, OSError) as error:
        raise UserError(f"{shown} cannot be read: {error}") from None
    public = [one.name for one in body if isinstance(one, ast.FunctionDef) and one.name[0] != "_"]
    named = [name for name in (op.short_name, "reference") if name in public]
    name = (named or (public if len(public) == 1 else [op.short_name]))[0]
    return function_spec(path, root, name)


def function_spec(path: Path, root: Path, name: str) -> str:
    """How a suite names the function `name` of this file."""
    relative = Path(os.path.relpath(path, root))
    parts = relative.with_suffix("").parts
    return f"{'.'.join(parts) if all(map(str.isidentifier, parts)) else relative}:{name}"


def bare_suite(op: OpInfo, settings: Settings, reference: str | None) -> Suite:
    document = validate(SuiteDocument, {"op": op.name, "reference": reference, "call": []})
    return replace(bind(SuiteFile("", document, settings), op), inferred=True)


def infer_suite(op: OpInfo, root: Path, settings: Settings, signature: Signature) -> Suite | None:
    """Nothing in it was declared, so every case is a probe. None if the op is uncovered."""
    reference = find_reference(op, root, settings)
    needs_block_dim = any(
        one.name == "block_dim" and not one.has_default and not one.optional
        for one in op.parameters
    )
    arguments = dict(signature.arguments)
    if reference is None or needs_block_dim or None in arguments.values():
        return None
    sweep = {"dtype": list(signature.dtypes)}
    table = {"op": op.name, "reference": reference, "args": arguments, "sweep": sweep}
    file = SuiteFile(f"the suite inferred for {op.name}", validate(SuiteDocument, table), settings)
    suite = bind(file, op)
    return replace(suite, inferred=True, space=replace(suite.space, dtypes_declared=False))
