import importlib
import re

import pytest
import torch

from opharness.errors import UserError
from opharness.ops import discovery

pytestmark = pytest.mark.usefixtures("module_path")
KEEPS_NO_PLACE = torch.__version__.startswith("2.5.")  # for ops defined in Python


def test_ops_are_found_in_the_namespaces_asked_for():
    names = [op.name for op in discovery.discover(["found_too", "aten"])]
    assert names == ["found_too::bare", "found_too::whole"]
    assert {"found::many.a", *names} <= {op.name for op in discovery.discover()}


def test_ops_that_torch_registers_late_are_not_the_users():
    importlib.import_module("torch.ao.quantization.fx._decomposed")

    assert torch.ops.quantized_decomposed.quantize_per_tensor
    assert discovery.discover(["quantized_decomposed", "prims"]) == []


def test_a_schema_as_plain_values(module_path):
    op = discovery.describe("found::kinds")
    assert [(one.type, one.kind, one.default) for one in op.parameters] == [
        ("Tensor", "tensor", None),
        ("Tensor?[]", "tensor_list", None),
        ("int[]", "other", (1, 1)),
        ("ScalarType", "other", "float32"),
        ("Scalar?", "other", None),
    ]
    assert [one.name for one in op.parameters if one.mutated] == ["x"]
    assert [one.name for one in op.parameters if one.keyword_only and one.optional] == ["s"]
    assert op.returns == ("top", "")
    assert op.registered_at.partition(":")[0] == ("" if KEEPS_NO_PLACE else str(module_path))


def test_custom_ops_have_only_what_their_author_registered(module_path):
    bare, whole = discovery.discover(["found_too"])
    assert (bare.has_meta, bare.has_backward) == (False, False)
    assert (whole.has_meta, whole.has_backward) == (True, True)
    assert bare.registered_at.startswith(f"{module_path}:")


def test_a_twin_needs_the_signature_as_well_as_the_name():
    assert discovery.describe("found::add").aten_twin == "aten::add.Tensor"
    assert discovery.describe("found::mul").aten_twin is None


def test_the_plain_overload_need_not_be_named():
    assert discovery.describe("aten::add").name == "aten::add.Tensor"
    assert discovery.describe("aten::softmax").name == "aten::softmax.int"


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("found::fuesd", "Did you mean 'found::fused'?"),
        ("lookup", "Did you mean 'found::lookup'?"),
        ("unloaded::softmax", "Name what registers it in `load`"),
        ("unloaded::softmax", "Did you mean 'aten::softmax'?"),
        ("aten::sigmiod", "Did you mean 'aten::sigmoid'?"),
        ("found::many", "Name one of found::many.a, found::many.b"),
        ("qqqq", "in `load`"),
    ],
)
def test_an_unknown_op(name, message):
    with pytest.raises(UserError, match=re.escape(message)):
        discovery.describe(name)


def test_a_file_runs_once_by_its_path_or_its_name(tmp_path, monkeypatch, capsys):
    (tmp_path / "loaded_once.py").write_text("print('ran')")
    monkeypatch.syspath_prepend(tmp_path)
    discovery.load([str(tmp_path / "loaded_once.py"), "loaded_once"])
    assert capsys.readouterr().out == "ran\n"


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("raises.py", "\n1 / 0", r"ZeroDivisionError.*raises.py:2"),
        ("exits.py", "raise SystemExit(3)", "SystemExit"),
        ("needs.py", "import no_such_module", "Install that module"),
        ("libtext.so", "not a library", "OSError"),
    ],
)
def test_what_cannot_be_loaded(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(UserError, match=f"Could not load .*{name}.*{message}"):
        discovery.load([str(tmp_path / name)])
