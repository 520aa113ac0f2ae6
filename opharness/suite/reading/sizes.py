"""Works out a suite's sizes from the shapes in [args] and the entries of [sweep]."""

from collections.abc import Collection, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Any

from opharness.errors import UserError, at
from opharness.spelling import closest, suggest
from opharness.suite.expression import Expression, parse
from opharness.suite.limits import MAX_RANK, MAX_SIZES
from opharness.suite.reading.args_table import expressions
from opharness.suite.reading.document import SizeTable, SuiteDocument, SweepTable, as_list
from opharness.suite.reading.toml import validate
from opharness.suite.shapes import Domain, Form, Geometry, Shape, Size
from opharness.suite.space import TensorArgument


def build_geometry(
    document: SuiteDocument, tensors: Sequence[TensorArgument], mentioned: Sequence[Expression]
) -> Geometry:
    """`mentioned` holds the expressions in scalars and bounds, which may bring in sizes too."""
    entries: dict[str, Any] = document.sweep.model_extra or {}
    forms = [form for tensor in tensors for form in tensor.forms]
    starred = _starred(forms)
    computed: dict[str, Expression] = {}
    for name, given in entries.items():
        if isinstance(given, str):
            with at(f"sweep.{name}"):
                computed[name] = parse(given)
    in_shapes = [name for form in forms for term in form for name in _names(term.expression)]
    # A lone name is a new size. One inside arithmetic is more likely a slip, unless it is known.
    used = [*in_shapes, *(one.subject for one in mentioned if one.subject)]
    known = dict.fromkeys([*used, *entries])
    for expression in (*mentioned, *computed.values()):
        check_names(expression, known)
        used += _names(expression)
    for name in entries:
        if name not in used and name not in computed:
            _check_unused(name, document, used)
    if len(known) > MAX_SIZES:
        raise UserError(f"a suite may have {MAX_SIZES} sizes, not {len(known)}.")
    sizes = []
    for name in known:
        with at(f"sweep.{name}" if name in entries else f"size {name}"):
            if not name.isidentifier() or not name.isascii() or name in SweepTable.model_fields:
                raise UserError("that cannot be a size's name. Use ASCII letters, such as N.")
            if name in computed and starred.get(name):
                raise UserError("a starred size cannot be computed. List its shapes.")
            if name not in computed:
                sizes.append(_size(name, entries.get(name, {}), starred.get(name)))
    return Geometry(
        tuple(sizes),
        _in_order(computed),
        tuple(dict.fromkeys(forms)),
        max_elements=document.sweep.max_elements,
        powers=_powers(tensors),
    )


def check_names(expression: Expression, known: Collection[str]) -> None:
    for name in _names(expression):
        if name not in known:
            raise UserError(
                f"{expression.text!r} uses {name!r}, which is in no shape and not in [sweep]. "
                + suggest(name, known)
            )


def whole_numbers(given: Any) -> tuple[int, ...]:
    values = as_list(given)
    for value in values:
        if type(value) is not int or value < 0:
            raise UserError(f"{value!r:.60} is not a size, which is a whole number from 0 up.")
    return tuple(values)


def shape_of(given: Any) -> Shape:
    shape = whole_numbers(given)
    if len(shape) > MAX_RANK:
        raise UserError(f"a tensor may have at most {MAX_RANK} dimensions.")
    return shape


def _names(expression: Expression) -> list[str]:
    return sorted(expression.names, key=lambda name: (expression.text.find(name), name))


def _starred(forms: Sequence[Form]) -> dict[str, bool]:
    starred: dict[str, bool] = {}
    for term in (term for form in forms for term in form):
        if term.name and starred.setdefault(term.name, term.starred) != term.starred:
            raise UserError(f"[args] has both {term.name} and *{term.name}. Use one or the other.")
    return starred


def _check_unused(name: str, document: SuiteDocument, used: Sequence[str]) -> None:
    if name in SuiteDocument.model_fields:
        raise UserError(f"{name} is under [sweep]. Move it above the first table.")
    if document.inputs and not (len(name) > 3 and closest(name, SweepTable.model_fields)):
        return  # a size for the builder
    raise UserError(
        f"[sweep] has {name!r}, which is neither a setting nor a size in [args]. "
        + suggest(name, [*used, *SweepTable.model_fields])
    )


def _size(name: str, given: Any, starred: bool | None) -> Size:
    if isinstance(given, dict):
        return _limited(name, validate(SizeTable, given), starred)
    if given == []:
        raise UserError("the list is empty. Leave the size out to have its edges picked.")
    if starred or (starred is None and any(isinstance(one, list) for one in as_list(given))):
        shapes = tuple(dict.fromkeys(map(shape_of, as_list(given))))
        return Size(name, starred=True, shapes=shapes, empty=False)
    return Size(name, Domain(tuple(sorted(set(whole_numbers(given))))), empty=False)


def _limited(name: str, table: SizeTable, starred: bool | None) -> Size:
    if table.rank and starred is False:
        raise UserError(f"rank is for a starred size. Write *{name} in [args].")
    step = table.multiple_of
    least = -(-max(table.min or 1, 1) // step) * step
    most = (Domain.most if table.max is None else table.max) // step * step
    if least > most:
        raise UserError("no size above 0 lies within these limits.")
    return Size(
        name,
        Domain(least=least, most=most, step=step),
        starred=bool(starred or table.rank),
        ranks=tuple(dict.fromkeys(table.rank or ())),
        empty=None if table.min is None else table.min == 0,
    )


def _in_order(computed: Mapping[str, Expression]) -> tuple[tuple[str, Expression], ...]:
    graph = TopologicalSorter({name: _names(one) for name, one in computed.items()})
    try:
        return tuple((name, computed[name]) for name in graph.static_order() if name in computed)
    except CycleError as error:
        raise UserError(f"[sweep] has a circle: {' uses '.join(error.args[1][::-1])}.") from None


def _powers(tensors: Sequence[TensorArgument]) -> tuple[tuple[str, int], ...]:
    """Work is taken to be the product of the sizes, but for two kinds of op.

    A lookup does not grow with the size that is indexed. Attention grows with the square of the
    sequence, which may be any size but the last among those that its query and key share.
    """
    bounds = expressions(tuple(tensor.bounds for tensor in tensors))
    powers = {name: 0 for bound in bounds for name in bound.names}
    forms = {tensor.name.lower(): tensor.forms[0] for tensor in tensors if tensor.forms}
    for query, key, value in (("q", "k", "v"), ("query", "key", "value")):
        if forms.keys() >= {query, key, value}:
            powers |= {one.name: 2 for one in forms[query][:-1] if one.name and one in forms[key]}
    return tuple(sorted(powers.items()))
