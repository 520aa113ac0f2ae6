"""Checks each entry of [args] against the op's schema."""

import math
import re
from typing import Any

from opharness.errors import UserError
from opharness.ops.schema import Parameter
from opharness.suite import dtypes
from opharness.suite.case import Choice, DtypeValue
from opharness.suite.case_ids import safe, value_label
from opharness.suite.expression import Expression, last_index, parse
from opharness.suite.limits import MAX_RANK
from opharness.suite.reading.document import TensorTable, as_list
from opharness.suite.reading.toml import validate
from opharness.suite.shapes import parse_form
from opharness.suite.space import CASE_DTYPE, Bound, Choices, TensorArgument

_LIST_LENGTHS = (5, 1)
_PYTHON_TYPES = {
    "int": (int,),
    "float": (int, float),
    "Scalar": (int, float, bool),
    "bool": (bool,),
    "str": (str,),
    "Device": (str,),
}
_NUMERIC = ("int", "float", "Scalar")
_WORDS = {"true": True, "false": False}


def tensor_argument(parameter: Parameter, given: Any) -> tuple[TensorArgument, list[Choices]]:
    """The tensor, and the respects in which it is swept."""
    table = validate(TensorTable, given if isinstance(given, dict) else {"shape": given})
    name, is_list = parameter.name, parameter.kind == "tensor_list"
    itemised = is_list and isinstance(table.shape, list)
    forms = tuple(map(parse_form, table.shape if itemised else [table.shape]))
    if any(len(form) > MAX_RANK for form in forms):
        raise UserError(f"a tensor may have at most {MAX_RANK} dimensions.")
    if table.count and (itemised or not is_list):
        raise UserError("count is for a Tensor[] argument whose items have one shape.")
    if table.optional and not parameter.optional:
        raise UserError(f"it cannot be optional, as the schema has {parameter.type} {name}.")
    own = list(dict.fromkeys(table.dtype or (["int64"] if table.index is not None else [])))
    is_index = bool(own) and not any(map(dtypes.is_float, own))
    bounds = _bounds(table)
    if table.index is not None and not is_index:
        raise UserError("an index needs an integer dtype.")
    if (table.unique or table.padding is not None) and not (is_index and bounds):
        raise UserError('unique and padding are for indices. Add index = "N", N being their limit.')
    options: list[Choices] = []
    if table.optional:
        options.append(presence(name, [True, False]))
    if is_list and not itemised:
        options.append(lengths(name, table.count or list(_LIST_LENGTHS)))
    if own:
        labels = ["", *(safe(f"{name}_as_{dtype}") for dtype in own[1:])]
        options.append(
            tuple(Choice(name, "dtype", *pair) for pair in zip(own, labels, strict=True))
        )
    tensor = TensorArgument(
        name, forms, is_list, parameter.mutated, bounds, table.unique, table.padding, table.layout
    )
    return tensor, options


def presence(name: str, values: list[bool]) -> Choices:
    return tuple(Choice(name, "present", one, "" if one else safe(f"no_{name}")) for one in values)


def lengths(name: str, values: list[int]) -> Choices:
    return tuple(
        Choice(name, "count", one, value_label(name, one)) for one in dict.fromkeys(values)
    )


def scalar_choices(parameter: Parameter, given: Any) -> Choices:
    if isinstance(given, dict) or given == []:
        raise UserError(f"it is {parameter.type}, not a tensor, so give a list of values to sweep.")
    values = [_value(parameter.type, one, parameter.name) for one in as_list(given)]
    default = default_choice(parameter).value
    choices = {}
    for value in values:
        usual = (parameter.has_default or parameter.optional) and repr(value) == repr(default)
        follows_sizes = len(values) == 1 and _is_computed(value)
        label = "" if usual or follows_sizes else value_label(parameter.name, value)
        choices[label] = Choice(parameter.name, "value", value, label)
    return tuple(choices.values())


def default_choice(parameter: Parameter) -> Choice:
    value = parameter.default
    if parameter.type.startswith("ScalarType") and isinstance(value, str):
        value = DtypeValue(value)
    return Choice(parameter.name, "value", value, "")


def expressions(value: Any) -> list[Expression]:
    """Those in a scalar's value or in a tensor's bounds."""
    if isinstance(value, tuple):
        return [found for item in value for found in expressions(item)]
    return [value] if isinstance(value, Expression) else []


def tensor_rules(tensor: TensorArgument) -> list[Expression]:
    """What the sizes must satisfy for the tensor's values to exist."""
    if tensor.bounds is None or not (tensor.unique or expressions(tensor.bounds)):
        return []
    if math.inf in tensor.bounds or -math.inf in tensor.bounds:
        return []
    low, high = (f"({one.text if isinstance(one, Expression) else one})" for one in tensor.bounds)
    rules = []
    for form in tensor.forms:
        factors = [f"{'prod' * term.starred}({term.expression.text})" for term in form]
        count = "*".join(factors) or "1"
        fits = f"{count} <= {high} - {low} + 1" if tensor.unique else f"{low} <= {high}"
        rules.append(parse(fits))
    return rules


def _is_computed(value: Any) -> bool:
    return bool(expressions(value)) or value == DtypeValue(CASE_DTYPE)


def _bounds(table: TensorTable) -> tuple[Bound, Bound] | None:
    if table.index is not None:
        if table.range:
            raise UserError("give either index or range, not both.")
        if type(table.index) not in (int, str):
            raise UserError('index should be the size that is indexed, such as "N".')
        return 0, last_index(str(table.index))
    if table.range is None:
        return None
    if any(type(end) not in (int, float, str) or end != end for end in table.range):
        raise UserError("range should be [low, high]: numbers, inf, or expressions of sizes.")
    low, high = (parse(end) if isinstance(end, str) else end for end in table.range)
    if not isinstance(low, Expression) and not isinstance(high, Expression) and low > high:
        raise UserError(f"range should be [low, high], but {low} is above {high}.")
    return low, high


def _value(spelled: str, given: Any, name: str) -> Any:
    kind = spelled.removesuffix("?")
    nones = ("None",) if kind == "str" else ("None", "none", "null")
    if spelled.endswith("?") and given in nones:
        return None
    if kind.endswith("[]"):
        if isinstance(given, str) and kind == "int[]":
            return parse(given.removeprefix("*"))
        if not isinstance(given, list):
            raise UserError(
                f"it is {spelled}, so each value to sweep is itself a list: {name} = [[0], [0, 1]]."
            )
        return tuple(_value(kind[:-2], item, name) for item in given)
    if kind == "ScalarType" and isinstance(given, str):
        try:
            return DtypeValue(given if given == CASE_DTYPE else dtypes.canonical(given))
        except ValueError as error:
            raise UserError(str(error)) from None
    if isinstance(given, str) and kind in _NUMERIC:
        if re.fullmatch(r"-?inf|nan", given) or given.lower() in _WORDS:
            raise UserError(f"write {given.lower()} without quotes.")
        return parse(given)
    if kind not in _PYTHON_TYPES and kind != "ScalarType":
        raise UserError(f"TOML cannot describe a {spelled}. Build it in an `inputs` function.")
    if type(given) not in _PYTHON_TYPES.get(kind, ()):
        raise UserError(f"the schema has {spelled} {name}, which {given!r:.60} is not.")
    if type(given) is int and not -(1 << 63) <= given < 1 << 63:
        raise UserError("an integer must fit 64 bits.")
    return float(given) if kind == "float" else given
