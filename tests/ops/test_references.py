import pytest
import torch

from opharness.errors import UserError
from opharness.ops.discovery import describe
from opharness.ops.references import resolve
from opharness.ops.signature import probe


@pytest.mark.parametrize("spec", ["{}:in_order", "{}:by_name", "aten::add", "aten::add.Tensor"])
def test_a_reference_may_name_its_arguments_as_it_likes(module_path, spec):
    reference = resolve(spec.format(module_path), describe("found::add"))
    x, y = torch.tensor(1.0), torch.tensor(10.0)
    assert reference(x, y, 0.5) == reference(alpha=0.5, y=y, x=x) == 6


def test_an_aten_op_is_its_own_reference():
    reference = resolve("aten::sub.Tensor", describe("aten::sub"))
    assert reference(self=torch.tensor(5), other=torch.tensor(1), alpha=2) == 3


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("{}:by_nmae", "Did you mean 'by_name'"),
        ("operator:neg", r"Give it these parameters: \(x, y, alpha\)"),
        ("no.such.module:f", "Could not import"),
        ("aten::relu", r"does not take the op's arguments.*aten::relu\(Tensor self\)"),
        ("aten::addd", "Did you mean"),
    ],
)
def test_a_bad_reference(module_path, spec, message):
    with pytest.raises(UserError, match=message):
        resolve(spec.format(module_path), describe("found::add"))


def test_shapes_and_dtypes_from_the_meta_kernel(module_path):
    signature = probe(describe("found::fused"))
    bias = {"shape": "N", "dtype": "float32"}
    assert dict(signature.arguments) == {"x": "M K", "y": "K N", "bias": bias}
    assert signature.dtypes == ("float16",)


def test_shapes_and_dtypes_from_the_twin(module_path):
    assert dict(probe(describe("found::mm")).arguments) == {"a": "M K", "b": "K N"}
    signature = probe(describe("found::bitwise_and"))
    assert dict(signature.arguments) == {"x": "*S", "y": "*S"}
    assert signature.dtypes == ("int32", "int64", "int8")


def test_names_settle_what_broadcasting_leaves_open(module_path):
    signature = probe(describe("found::norm"), f"{module_path}:norm")
    assert dict(signature.arguments) == {"x": "M K", "gamma": "K", "eps": [1e-5]}


def test_a_guess_from_the_schema_alone(module_path):
    signature = probe(describe("found::lookup"))
    ids = {"shape": "N", "index": "min(M, K)"}
    assert dict(signature.arguments) == {"table": "M K", "ids": ids, "mode": None}
    assert signature.accepted_by == ()
