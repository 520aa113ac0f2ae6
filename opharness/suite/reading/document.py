"""A suite as it is written. Its descriptions are what an editor shows, through the JSON Schema."""

import re
from collections.abc import Iterable
from typing import Annotated, Any, Literal, TypeVar

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    GetPydanticSchema,
    PlainValidator,
    WithJsonSchema,
    WrapValidator,
    model_validator,
)
from pydantic_core import core_schema

from opharness.check_table import SANITIZER_KINDS, Check
from opharness.errors import UserError, at
from opharness.ops.schema import is_function
from opharness.spelling import suggest
from opharness.suite import dtypes
from opharness.suite.case import Layout, Pattern
from opharness.suite.limits import MAX_BLOCK_DIM, MAX_LIST_ITEMS, MAX_RANK
from opharness.suite.reading.toml import TomlTable, validate
from opharness.suite.tolerance import StandardName, Tolerance, ToleranceRule

_BLOCK_DIM_WORDS = ("cube", "vector", "default")
_FUNCTION = re.compile(r"[^:\s][^:]*:[^\W\d][\w.]*")
_OP = re.compile(r"(\w+::)?\w+(\.\w+)?", re.ASCII)


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _block_dim(value: Any) -> int | str:
    if value in _BLOCK_DIM_WORDS or (type(value) is int and 1 <= value <= MAX_BLOCK_DIM):
        return value  # type: ignore[no-any-return]
    words = ", ".join(f'"{word}"' for word in _BLOCK_DIM_WORDS)
    raise ValueError(f"{value!r} is not a blockDim. Use 1 to {MAX_BLOCK_DIM:,}, or one of {words}.")


def _op_name(text: str) -> str:
    name = text.strip()
    if name.startswith("torch.ops."):
        name = name.removeprefix("torch.ops.").replace(".", "::", 1)
    if not _OP.fullmatch(name):
        raise ValueError(
            f'{text!r} is not an op\'s name, such as "my_add", "ns::name.overload" or '
            '"package.module:function".'
        )
    return name if "::" in name else f"npu::{name}"


def _function_name(text: str) -> str:
    if not _FUNCTION.fullmatch(text.strip()):
        module, _, name = text.rpartition(".")
        example = f"{module}:{name}" if module and name != "py" else "references.my_op:my_op"
        raise ValueError(f'{text!r} should be "module:function", such as "{example}".')
    return text.strip()


def _function_or_op(text: str) -> str:
    return _op_name(text) if "::" in text or "torch.ops." in text else _function_name(text)


def _tested_name(text: str) -> str:
    return _function_name(text) if is_function(text) else _op_name(text)


def _naming(checks: Iterable[Check], *others: str) -> GetPydanticSchema:
    own = (name for one in checks for name in (one.value, one.spec.group) if name)
    names = list(dict.fromkeys((*own, *others)))
    return GetPydanticSchema(lambda *_: core_schema.literal_schema(names))


Switch = Annotated[str, _naming(one for one in Check if one.spec.module or one.spec.optional)]
Excusable = Annotated[
    str, _naming((one for one in Check if one.spec.faults_the_op), *SANITIZER_KINDS)
]
_Item = TypeVar("_Item")
Several = Annotated[list[_Item], BeforeValidator(as_list), Field(min_length=1)]
# In the JSON Schema, but checked in `bind`, where the op says which form is meant.
Later = Annotated[_Item, WrapValidator(lambda value, _: value)]
Names = Annotated[list[str], BeforeValidator(as_list)]
Dtype = Annotated[
    str,
    AfterValidator(dtypes.canonical),
    WithJsonSchema({"type": "string", "examples": list(dtypes.ITEM_BYTES)}),
]
BlockDim = Annotated[
    int | str,
    PlainValidator(_block_dim),
    WithJsonSchema({"anyOf": [{"type": "integer"}, {"enum": list(_BLOCK_DIM_WORDS)}]}),
]
FunctionName = Annotated[str, AfterValidator(_function_name)]
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Count = Annotated[int, Field(ge=0, lt=1 << 63)]
Seconds = Annotated[float, Field(gt=0, le=86_400)]


class TensorTable(TomlTable):
    shape: Any = Field(description='Named sizes, such as "M K", "*S" or "T 2*H"')
    dtype: Several[Dtype] | None = Field(None, description="In place of the case's dtype")
    range: list[Any] | None = Field(
        None, min_length=2, max_length=2, description="[low, high], both included"
    )
    index: Any = Field(None, description="Holds indices from 0 up to, not including, this size")
    unique: bool = Field(False, description="No index occurs twice")
    padding: int | None = Field(None, description="An index that means skip, such as -1")
    optional: bool = Field(False, description="Also call the op without this tensor")
    count: Several[Annotated[int, Field(ge=0, le=MAX_LIST_ITEMS)]] | None = Field(
        None, description="Lengths of a tensor list"
    )
    layout: Layout = Field("contiguous", description="The layout that the op is always given")


class SizeTable(TomlTable):
    min: int | None = Field(None, ge=0)
    max: int | None = Field(None, ge=0)
    multiple_of: int = Field(1, ge=1)
    rank: Several[Annotated[int, Field(ge=0, le=MAX_RANK)]] | None = Field(
        None, description="For *S, its numbers of dimensions"
    )


class SweepTable(TomlTable):
    """Every other key is a size: a list of values, limits, or an expression."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Later[int | str | list[Any] | SizeTable]]

    dtype: Several[Dtype] | None = None
    block_dim: Several[BlockDim] | None = None
    values: Several[Pattern] | None = Field(None, description="The only value patterns to use")
    layouts: Several[Layout] | None = Field(None, description="Views that the op may not refuse")
    require: Names = Field([], description='Conditions that every case meets: "K <= N"')
    max_elements: int | None = Field(None, ge=1, description="Of a tensor that the harness sizes")
    huge: bool = Field(False, description="Add a case with offsets past 2^31")


class ListedTable(TomlTable):
    """Every other key is a size or an argument."""

    model_config = ConfigDict(extra="allow")

    dtype: Several[Dtype] | None = None
    block_dim: Several[BlockDim] | None = None


class CallTensorTable(TomlTable):
    shape: list[Count] = Field(max_length=MAX_RANK)
    dtype: Dtype
    strides: list[Count] | None = Field(None, description="In elements; by default, contiguous")
    offset: Count = Field(0, description="Elements from the start of its memory")
    device: Literal["cpu"] | None = Field(None, description="For a tensor that stays on the host")
    range: list[int | float] | None = Field(
        None, min_length=2, max_length=2, description="Values are drawn from [low, high]"
    )
    unique: bool = Field(False, description="No integer is drawn twice")
    values: list[bool | int | float] | None = Field(None, description="All of them, row by row")
    file: str | None = Field(None, description="A tensor saved by torch.save, beside the suite")


class CallTable(TomlTable):
    id: str | None = Field(None, pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]*$", max_length=100)
    caller: str = Field("", description="Where the call was made")
    count: Count | None = Field(None, description="How often it was made")
    similar: Count = Field(0, description="Calls of about this size that were not kept")
    benchmark: bool = Field(False, description="Time it too")
    args: dict[str, Later[str | float | bool | list[Any] | CallTensorTable]] = Field({})


class BoundTable(TomlTable):
    standard: StandardName | None = None
    rtol: Amount | None = None
    atol: Amount | None = None

    @model_validator(mode="after")
    def _one_or_the_other(self) -> "BoundTable":
        if self.standard and (self.rtol, self.atol) != (None, None):
            raise ValueError("give either a standard or rtol and atol, not both.")
        return self

    @property
    def bound(self) -> Tolerance | None:
        if (self.rtol, self.atol) == (None, None):
            return Tolerance(self.standard) if self.standard else None
        return Tolerance("auto", self.rtol or 0.0, self.atol or 0.0)


class OutputToleranceTable(BoundTable):
    """Every other key is a dtype."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Later[StandardName | BoundTable]]

    def rules(self, output: str | None = None) -> tuple[ToleranceRule, ...]:
        """Narrowest first: each dtype's, then the one for all dtypes."""
        tables: dict[str | None, BoundTable] = {}
        for key, given in (self.model_extra or {}).items():
            with at(f"tolerance.output.{output}.{key}" if output else f"tolerance.{key}"):
                dtype = dtypes.known(key)
                if dtype is None:
                    known = [*type(self).model_fields, *dtypes.ITEM_BYTES]
                    raise UserError(f"unknown key {key!r}. {suggest(key, known)}")
                if dtype in tables:
                    raise UserError(f"{dtype} is given twice, under two names.")
                table = {"standard": given} if isinstance(given, str) else given
                tables[dtype] = validate(BoundTable, table)
        tables[None] = self
        return tuple(
            ToleranceRule(one.bound, dtype, output) for dtype, one in tables.items() if one.bound
        )


class ToleranceTable(OutputToleranceTable):
    """Every other key is a dtype."""

    output: dict[str, OutputToleranceTable] = Field({}, description="By name or by position")

    def rules(self, output: str | None = None) -> tuple[ToleranceRule, ...]:
        """An output's own are the narrowest of all."""
        own = [rule for name, table in self.output.items() for rule in table.rules(name)]
        return (*own, *super().rules())


class TimingTable(TomlTable):
    cache: Literal["cold", "warm"] | None = Field(None, description="Of L2; cold on a card")
    budget: Seconds = Field(1.0, description="Seconds of sampling for one benchmark")
    threshold: float = Field(0.05, gt=0, lt=1, description="The least slowdown that counts")
    thresholds: dict[
        Literal["host", "syncs", "launches", "memory"], Annotated[float, Field(gt=0, le=1e9)]
    ] = Field({}, description="The least growth that counts in these; 1.0 is a doubling")
    baseline: Annotated[str, AfterValidator(_function_or_op)] | None = None
    flops: str | None = Field(None, description='Of one call, such as "2*M*N*K"')


class XfailTable(TomlTable):
    reason: str = Field(min_length=1)
    dtype: Several[Dtype] | None = None
    block_dim: Several[BlockDim] | None = None
    check: Several[Excusable] | None = Field(
        None, description="Checks or sanitizer kinds; by default, wrong values or a refusal"
    )
    values: Several[Pattern] | None = None
    layout: Several[Layout] | None = None
    when: str | None = Field(None, description='A condition such as "K % 16 != 0"')
    case: Several[str] | None = Field(None, description="Ids, with * as a wildcard")


class SuiteDocument(TomlTable):
    """An opharness suite: how to call one op, and what it must equal."""

    op: Annotated[str, AfterValidator(_tested_name)] = Field(
        description='"ns::name", a name in npu::, or "module:function"'
    )
    signature: str | None = Field(
        None, min_length=1, description='Of a "module:function": "(Tensor x, int k) -> Tensor"'
    )
    load: Names = Field([], description="Modules, .py or .so files, or CMake folders")
    reference: Annotated[str, AfterValidator(_function_or_op)] | None = Field(
        None, description='"module:function" or "aten::add"'
    )
    timeout: Seconds | None = Field(None, description="Seconds for one call")
    block_dim_argument: str | None = Field(None, description="The argument that takes blockDim")
    inputs: FunctionName | None = Field(None, description="A function that builds arguments")
    compare: FunctionName | None = Field(None, description="A comparison of your own")
    nondeterministic: bool = Field(False, description="Equal calls may differ in rounding")
    args: dict[str, Later[str | float | bool | list[Any] | TensorTable]] = Field(
        {}, description="By their names in the schema"
    )
    sweep: SweepTable = Field(default_factory=lambda: SweepTable.model_validate({}))
    tolerance: ToleranceTable | None = None
    checks: dict[Switch, bool] = Field({}, description="false switches a check off")
    timing: TimingTable = Field(default_factory=lambda: TimingTable.model_validate({}))
    case: Several[ListedTable] | None = None
    benchmark: Several[ListedTable] | None = None
    call: Annotated[list[CallTable], BeforeValidator(as_list)] | None = None
    xfail: Several[XfailTable] | None = None

    @model_validator(mode="after")
    def _signature_is_needed(self) -> "SuiteDocument":
        if self.signature and not is_function(self.op):
            raise ValueError(
                f'signature: it is for an op written "module:function". {self.op} has its own '
                "schema, so take it out."
            )
        return self

    @property
    def sweeps(self) -> bool:
        """False if it has only calls that are written out."""
        describes = {"args", "sweep", "inputs", "case", "benchmark"} & self.model_fields_set
        return bool(describes) or self.call is None


def json_schema() -> dict[str, Any]:
    schema = SuiteDocument.model_json_schema()
    for table in (schema, *schema["$defs"].values()):
        for field in table.get("properties", {}).values():
            _allow_lone_item(field)
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


def _allow_lone_item(field: dict[str, Any]) -> None:
    """TOML has no null, and a list of one may be written without its brackets."""
    forms = field.pop("anyOf", None)
    if forms is None and field.get("type") == "array":
        forms = [{"type": field.pop("type"), "items": field.pop("items")}]
    if forms is not None:
        field["anyOf"] = [form for form in forms if form.get("type") != "null"]
        field["anyOf"] += [form["items"] for form in forms if form.get("items")]
    if field.get("default", "") is None:
        del field["default"]
