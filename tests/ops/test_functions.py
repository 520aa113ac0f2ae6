import sys
import sysconfig

import pytest
import torch

from opharness.errors import UserError
from opharness.ops import discovery, functions, user_modules
from tests.build.folders import CPU, HEAD, write
from tests.build.loading import resolve_loads

WRAPPERS = """
from __future__ import annotations
import enum
from typing import TYPE_CHECKING, Literal, NamedTuple, Optional, Sequence
import torch
if TYPE_CHECKING:
    from torch import Tensor

class Mode(enum.Enum):
    FAST = 1

class Pair(NamedTuple):
    values: torch.Tensor
    ids: torch.LongTensor

@torch.no_grad()
def rich(x: Tensor, ys: Sequence[torch.Tensor], bias: Optional["torch.Tensor"] = None,
         mode: Mode = Mode.FAST, eps=1e-6, limit: float = None, dims: tuple[int, ...] = (0,), *,
         to: torch.dtype = torch.float16, act: Literal["a", "b"] = "a") -> Pair:
    return locals()

class Scale(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x: Tensor, by: int | float):
        return x * by

def bare(x, weight, eps=1e-6): return x, weight, eps
def starred(*args, **kwargs): return args, kwargs
def wrong(x: Tensor, eps: int = 1e-6): ...
def either(x: Tensor, k: Tensor | int): ...
def in_place(x: Tensor, out: Tensor) -> None: ...
"""

# Functions that give their arguments back, under docstrings as pybind11 2 and 3 write them.
EXTENSION = r"""
#include <Python.h>
static PyObject* echo(PyObject* self, PyObject* args, PyObject* named) {
    return Py_BuildValue("OO", args, named ? named : Py_None);
}
#define DEF(name, doc) {name, (PyCFunction)echo, METH_VARARGS | METH_KEYWORDS, name doc}
static PyMethodDef methods[] = {
    DEF("add", "(arg0: torch.Tensor, arg1: torch.Tensor) -> torch.Tensor\n\nx + y\n"),
    DEF("norm", "(x: torch.Tensor, dims: collections.abc.Sequence[typing.SupportsInt], "
        "mode: ext.Mode = <Mode.A: 1>, b: torch.Tensor | None = None, *, s: str = 'a, b', "
        "eps: typing.SupportsFloat | typing.SupportsIndex = 1e-05) -> "
        "Tuple[torch.Tensor, torch.Tensor]\n"),
    DEF("pad", "(*args, **kwargs)\nOverloaded function.\n\n"
        "1. pad(arg0: torch.Tensor, arg1: int) -> torch.Tensor\n\n"
        "2. pad(arg0: torch.Tensor, arg1: List[int]) -> torch.Tensor\n"),
    DEF("raw", "(arg0: at::Tensor) -> at::Tensor\n"),
    {0}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "bound", 0, -1, methods};
PyMODINIT_FUNC PyInit_bound(void) { return PyModule_Create(&module); }
"""
CMAKE = f"""{HEAD}
add_library(bound MODULE bound.c)
set_target_properties(bound PROPERTIES PREFIX "")
target_include_directories(bound PRIVATE "{sysconfig.get_path("include")}")
"""


@pytest.fixture(scope="module", autouse=True)
def loaded(tmp_path_factory):
    root = tmp_path_factory.mktemp("functions")
    files = {
        "python/wrapping.py": WRAPPERS,
        "ext/CMakeLists.txt": CMAKE,
        "ext/bound.c": EXTENSION,
        "ext/outer/__init__.py": "from bound import add\n",
        "installed/bound.py": "raise ImportError('an older build')",
    }
    write(root, files)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OPHARNESS_CACHE", str(root / "cache"))
        patch.syspath_prepend(root / "installed")
        loads = resolve_loads(["python/wrapping.py", "ext"], root, CPU)
        discovery.load(loads)
        yield loads


@pytest.mark.parametrize(
    ("name", "schema"),
    [
        (
            "wrapping:rich",
            "(Tensor x, Tensor[] ys, Tensor? bias, float eps, float? limit, int[] dims, "
            "ScalarType to, str act) -> (Tensor values, Tensor ids)",
        ),
        ("wrapping:Scale.apply", "(Tensor x, Scalar by) -> Any"),
        ("outer:add", "(Tensor arg0, Tensor arg1) -> Tensor"),
        ("bound:norm", "(Tensor x, int[] dims, Tensor? b, str s, float eps) -> (Tensor, Tensor)"),
    ],
)
def test_the_signature_is_read_from_the_function(name, schema):
    assert discovery.describe(name).schema == name + schema


def test_defaults_come_from_the_function():
    def defaults(op):
        return {one.name: one.default for one in op.parameters if one.has_default}

    rich = {"bias": None, "eps": 1e-6, "limit": None, "dims": (0,), "to": "float16", "act": "a"}
    assert defaults(discovery.describe("wrapping:rich")) == rich
    assert defaults(discovery.describe("bound:norm")) == {"b": None, "s": "a, b", "eps": 1e-5}
    declared = discovery.describe("wrapping:bare", "(Tensor x, Tensor w, float eps) -> Any")
    assert defaults(declared) == {"eps": 1e-6}


@pytest.mark.parametrize(
    ("name", "signature", "received"),
    [
        ("bound:add", "(Tensor a, Tensor b) -> Tensor", ((1, 2), {})),
        ("wrapping:bare", "(Tensor a, Tensor b) -> Any", (1, 2, 1e-6)),
        ("wrapping:bare", "bare(Tensor weight, Tensor x) -> Any", (2, 1, 1e-6)),
        ("wrapping:starred", "(Tensor a, *, int b) -> Any", ((1,), {"b": 2})),
    ],
)
def test_arguments_reach_their_places(name, signature, received):
    op = discovery.describe(name, signature)
    first, second = (one.name for one in op.parameters)
    assert discovery.caller(op)(**{second: 2, first: 1}) == received


def test_an_argument_that_is_left_out_keeps_its_default():
    seen = discovery.caller(discovery.describe("wrapping:rich"))(
        x=1, ys=(2,), bias=None, eps=0.5, limit=None, dims=[1], to=None, act="b"
    )
    assert (seen["mode"].name, seen["eps"], seen["ys"], seen["dims"]) == ("FAST", 0.5, [2], (1,))


@pytest.mark.parametrize(
    ("name", "signature", "words"),
    [
        ("wraping:rich", None, "No module named 'wraping'.*Did you mean 'wrapping'"),
        ("aten:relu", None, 'two colons: "aten::relu"'),
        ("bound:addd", None, "bound has no function 'addd'. Did you mean 'add'"),
        ("wrapping:Scale", None, "Name wrapping:Scale.apply"),
        ("wrapping:bare", None, r'x has no annotation.*"\(Tensor x, Tensor weight, float eps\)'),
        ("wrapping:starred", None, "does not say what it takes"),
        ("wrapping:wrong", None, "eps is annotated int, but its default is 1e-06.*float eps"),
        ("wrapping:either", None, r"k is a torch.Tensor \| int, which is no type of a schema"),
        ("wrapping:in_place", None, r"must write.*\(Tensor x, Tensor\(a!\) out\) -> \(\)"),
        ("bound:pad", None, r"(?s)several overloads.*int arg1.*int\[\] arg1"),
        ("bound:raw", "(Tensor x) -> Tensor", "Include <torch/extension.h>"),
        ("bound:add", "(Tensor x) -> Tensor", "it also needs arg1"),
        ("bound:add", "(Tensor x, int y) -> Tensor", "arg1 is Tensor, not int"),
        ("bound:pad", "(Tensor x, str y) -> Tensor", "(?s)arg1 is int, not str.*nor"),
        ("wrapping:bare", "(Tensor x, Tensor w, float epss) -> Any", "Did you mean 'eps'"),
        ("wrapping:bare", "(Tensor x, Tensor w)", "needs arguments in brackets, an arrow"),
        ("wrapping:bare", "(tensor x, Tensor w) -> Any", "tensor is no type"),
        ("wrapping:bare", "(x: Tensor) -> Any", "cannot be read.*Write it as a torch schema"),
    ],
)
def test_what_is_wrong_is_said_with_its_mend(name, signature, words):
    with pytest.raises(UserError, match=words):
        discovery.describe(name, signature)


@pytest.mark.parametrize(
    ("result", "words"),
    [
        (None, "returns no values, but its annotation has -> Tensor"),
        ((torch.ones(1), 2), "returns 2 values"),
        ({"out": torch.ones(1)}, "returns a dict"),
    ],
)
def test_results_must_fit_too(result, words):
    with pytest.raises(UserError, match=words):
        functions.check_result(discovery.describe("bound:add"), result)


def test_the_functions_of_compiled_modules_are_listed():
    assert [op.name for op in functions.in_extensions(but=["outer:add"])] == [
        "bound:norm",
        "bound:pad",
    ]


def test_a_module_from_elsewhere_is_never_tested_in_place_of_the_one_loaded(tmp_path):
    write(tmp_path, {"a/twice.py": "", "b/twice.py": "", "site/json/__init__.py": ""})
    discovery.load([str(tmp_path / name) for name in ("a/twice.py", "b/twice.py")])
    with pytest.raises(UserError, match="two modules named twice"):
        user_modules.import_loaded("twice")
    discovery.load([str(tmp_path / "site")])
    sys.path.remove(str(tmp_path / "site"))
    with pytest.raises(UserError, match=r"`import json` gives .*, but `load` gives .*site/json"):
        user_modules.import_loaded("json")
