"""Reads a suite, and checks it against its op's schema."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from opharness.check_table import Check, checks_named
from opharness.errors import UserError, at
from opharness.ops.schema import OpInfo, Parameter
from opharness.spelling import suggest
from opharness.suite.expression import Expression, parse
from opharness.suite.reading import args_table
from opharness.suite.reading.calls_table import given_calls
from opharness.suite.reading.document import SuiteDocument
from opharness.suite.reading.listed_cases import block_dims, condition, known_failure, listed_cases
from opharness.suite.reading.settings import Settings
from opharness.suite.reading.sizes import build_geometry
from opharness.suite.reading.toml import read_toml, validate
from opharness.suite.space import Choices, Space, TensorArgument
from opharness.suite.suite import Suite, TimingSettings
from opharness.suite.tolerance import ToleranceRule

_UNDECLARED_DTYPES = ("float16", "bfloat16", "float32")
_AXIS_NAMES = ("dim", "dims", "dim0", "dim1", "axis", "axes")


@dataclass(frozen=True)
class SuiteFile:
    """A suite that is sound as far as can be told without its op."""

    path: str  # relative to the project root
    document: SuiteDocument
    settings: Settings
    tolerances: tuple[ToleranceRule, ...] = ()
    folder: Path = Path()

    @property
    def op(self) -> str:
        return self.document.op

    @property
    def load(self) -> tuple[str, ...]:
        return tuple(self.document.load)


def read_suite(path: Path, root: Path, settings: Settings) -> SuiteFile:
    shown = os.path.relpath(root / path, root)
    with at(shown):
        document = validate(SuiteDocument, read_toml(root / path))
        tolerances = document.tolerance.rules() if document.tolerance else ()
        return SuiteFile(shown, document, settings, tolerances, (root / path).parent)


def bind(file: SuiteFile, op: OpInfo) -> Suite:
    document, settings = file.document, file.settings
    with at(file.path):
        block_dim_argument = _block_dim_argument(document, op)
        space = _space(document, op, block_dim_argument)
        _check_outputs(file.tolerances, op)
        timing = document.timing
        with at("timing.flops"):
            flops = condition(timing.flops, space) if timing.flops else None
        return Suite(
            op=op,
            path=file.path,
            space=space,
            calls=given_calls(document.call or (), op, block_dim_argument, file.folder),
            reference=document.reference or (op.name if op.name.startswith("aten::") else None),
            timeout=document.timeout or settings.timeout,
            block_dim_argument=block_dim_argument,
            inputs=document.inputs,
            compare=document.compare,
            nondeterministic=document.nondeterministic,
            checks_off=_checks_off([*settings.checks, *document.checks.items()]),
            tolerances=file.tolerances + settings.tolerances,
            timing=TimingSettings(
                timing.cache,
                timing.budget,
                timing.threshold,
                timing.baseline,
                flops,
                tuple(timing.thresholds.items()),
            ),
        )


def _block_dim_argument(document: SuiteDocument, op: OpInfo) -> str | None:
    name = document.block_dim_argument or "block_dim"
    integers = {one.name: one for one in op.parameters if one.type in ("int", "int?")}
    if name not in integers:
        if document.block_dim_argument:
            problem = f"{op.name} has no integer argument {name!r}. {suggest(name, integers)}"
            raise UserError(f"block_dim_argument: {problem}")
        return None
    listed = document.sweep.block_dim or ["default"]
    required = not integers[name].has_default and not integers[name].optional
    if name in document.args or (required and "default" in listed and document.sweeps):
        raise UserError(f"{name} takes blockDim. List its values in [sweep]: block_dim = [1, 8].")
    return name


def _space(document: SuiteDocument, op: OpInfo, block_dim_argument: str | None) -> Space:
    if not document.sweeps:
        return _unswept(document, op)
    sweep = document.sweep
    parameters = [one for one in op.parameters if one.name != block_dim_argument]
    tensors, options = _arguments(document, op, parameters)
    forms = [form for tensor in tensors for form in tensor.forms]
    mentioned = args_table.expressions(
        (*(one.bounds for one in tensors), *(one.value for option in options for one in option))
    )
    in_use = {name for form in forms for term in form for name in term.expression.names}
    _check_sweep_keys(document, parameters, in_use.union(*(one.names for one in mentioned)))
    described = {one.name for one in tensors} | {option[0].argument for option in options}
    fixed = {
        option[0].argument: option[0].value for option in options if option[0].aspect == "dtype"
    }
    all_fixed = bool(tensors) and len(fixed) == len(tensors)
    undeclared = (fixed[tensors[0].name],) if all_fixed else _UNDECLARED_DTYPES
    space = Space(
        geometry=build_geometry(document, tensors, mentioned),
        names=tuple(one.name for one in parameters if one.name in described),
        tensors=tuple(tensors),
        options=tuple(options),
        dtypes=tuple(dict.fromkeys(sweep.dtype or undeclared)),
        dtypes_declared=bool(sweep.dtype) or all_fixed,
        block_dims=block_dims(sweep.block_dim or ["default"]),
        patterns=tuple(dict.fromkeys(sweep.values or ())),
        layouts=tuple(sweep.layouts or ()),
        huge=sweep.huge,
    )
    with at("sweep.require"):
        conditions = [condition(text, space) for text in sweep.require]
    conditions += [rule for tensor in tensors for rule in args_table.tensor_rules(tensor)]
    sizes = set(space.geometry.names)
    rules = tuple(one for one in conditions if one.names <= sizes)
    with at("[[xfail]]"):
        known_failures = tuple(known_failure(table, space) for table in document.xfail or ())
    return replace(
        space,
        geometry=replace(space.geometry, rules=rules),
        filters=(*(one for one in conditions if one not in rules), *_axis_filters(space)),
        cases=listed_cases("case", document.case, space, op),
        benchmarks=listed_cases("benchmark", document.benchmark, space, op),
        known_failures=known_failures,
    )


def _unswept(document: SuiteDocument, op: OpInfo) -> Space:
    scalars = tuple(
        (args_table.default_choice(one),) for one in op.parameters if one.kind == "other"
    )
    with at("[[xfail]]"):
        known = (known_failure(table, Space(options=scalars)) for table in document.xfail or ())
        return Space(known_failures=tuple(known))


def _arguments(
    document: SuiteDocument, op: OpInfo, parameters: list[Parameter]
) -> tuple[list[TensorArgument], list[Choices]]:
    names = [one.name for one in parameters]
    for name in document.args:
        if name not in names:
            misplaced = name in SuiteDocument.model_fields
            mend = "Move it above the first table." if misplaced else suggest(name, names)
            if op.is_function and not misplaced:
                mend += f" To rename or add one, edit this in the suite: {op.signature_line()}"
            raise UserError(f"args.{name}: {op.schema} has no such argument. {mend}")
    tensors: list[TensorArgument] = []
    options: list[Choices] = []
    for parameter in parameters:
        given = document.args.get(parameter.name)
        with at(f"args.{parameter.name}"):
            if given is not None and parameter.kind == "other":
                options.append(args_table.scalar_choices(parameter, given))
            elif given is not None:
                tensor, swept = args_table.tensor_argument(parameter, given)
                tensors.append(tensor)
                options += swept
            elif parameter.has_default or parameter.optional:
                options.append((args_table.default_choice(parameter),))
            elif not document.inputs and not _misplaced(parameter.name, document):
                example = "[1]" if parameter.kind == "other" else '"M N"'
                raise UserError(
                    f"it is missing, and {op.schema} gives it no default. "
                    f"Add a line such as {parameter.name} = {example} under [args]."
                )
    return tensors, options


def _misplaced(name: str, document: SuiteDocument) -> bool:
    return name in (document.sweep.model_extra or {})


def _check_sweep_keys(document: SuiteDocument, parameters: list[Parameter], used: set[str]) -> None:
    for one in parameters:
        given: Any = document.args.get(one.name)
        if _misplaced(one.name, document) and one.name not in used:
            raise UserError(f"sweep.{one.name}: it is an argument, so move it to [args].")
        if one.kind == "other" and one.name in used and given not in (one.name, [one.name]):
            raise UserError(
                f"{one.name} is both a size and an argument. To pass the size, write "
                f'{one.name} = ["{one.name}"] in [args], and list any values in [sweep].'
            )


def _axis_filters(space: Space) -> list[Expression]:
    """`dim = [1]` rules out the ranks of `*S` that have no dimension 1."""
    form = space.tensors[0].forms[0] if space.tensors else ()
    if not any(term.starred for term in form):
        return []
    rank = "+".join(f"len({term.name})" if term.starred else "1" for term in form)
    filters = []
    for option in space.options:
        name, values = option[0].argument, [choice.value for choice in option]
        if name in _AXIS_NAMES and all(type(one) is int for one in values):
            filters.append(parse(f"-({rank}) <= {name} < {rank}"))
        elif name in _AXIS_NAMES and all(one and type(one) is tuple for one in values):
            filters.append(parse(f"-({rank}) <= min({name}) and max({name}) < {rank}"))
    return filters


def _check_outputs(rules: tuple[ToleranceRule, ...], op: OpInfo) -> None:
    mutated = [one.name for one in op.parameters if one.mutated]
    known = [*filter(None, op.returns), *mutated, *map(str, range(len(op.returns) + len(mutated)))]
    for name in (rule.output for rule in rules if rule.output):
        if name not in known and not (op.returns_any_number and name.isdecimal()):
            raise UserError(f"tolerance.output: {op.name} has no {name!r}. {suggest(name, known)}")


def _checks_off(switches: list[tuple[str, bool]]) -> frozenset[Check]:
    state = {one: on for name, on in switches for one in checks_named(name)}
    return frozenset(name for name, on in state.items() if not on)
