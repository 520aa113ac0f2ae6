import dataclasses
import math

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from opharness.checks.calling.trial import LastTrial
from opharness.compare import differing
from opharness.errors import UserError
from opharness.inputs.arguments import make_inputs
from opharness.inputs.placement import place
from opharness.ops.schema import OpInfo, Parameter
from opharness.suite import Case, DtypeValue, Suite, TensorList, TensorSpec

PATTERNS = ["normal", "tiny", "large", "ties", "nonfinite"]
FLOATS = ["float16", "bfloat16", "float32", "float64", "float8_e4m3fn", "float8_e5m2"]
OP = OpInfo("t::op", "t::op(Tensor x) -> Tensor", (Parameter("x", "tensor", "Tensor"),), ("",))
SUITE = Suite(OP, "suites/op.toml")
quick = settings(derandomize=True, deadline=None, database=None, max_examples=150)


def case_of(argument, pattern="normal", **fields):
    return Case(
        "id", "correctness", "float32", (("N", 5),), (("x", argument),), pattern=pattern, **fields
    )


def values(argument, pattern="normal", seed=0, **fields):
    return make_inputs(SUITE, case_of(argument, pattern, **fields), seed)["x"]


def test_values_depend_on_the_seed_and_the_data_alone():
    spec = TensorSpec((4, 9), "float32")
    first = values(spec)
    torch.manual_seed(99)
    assert first.equal(values(spec, block_dim=8, check="repeats"))
    assert first.equal(values(dataclasses.replace(spec, layout="sliced")))
    assert not first.equal(values(spec, seed=1))


def test_the_items_of_a_list_differ_and_plain_values_are_as_the_op_takes_them():
    one, other = values(TensorList((TensorSpec((9,), "float32"),) * 2))
    assert not one.equal(other)
    assert values((0, 1)) == [0, 1]
    assert values(DtypeValue("int8")) is torch.int8


@pytest.mark.parametrize(
    "dtype", [*FLOATS, "complex64", "int8", "uint8", "int64", "uint32", "bool"]
)
@pytest.mark.parametrize("pattern", PATTERNS)
def test_every_dtype_and_pattern_gives_varied_values(dtype, pattern):
    for shape in ((), (0, 3), (1,)):
        assert values(TensorSpec(shape, dtype), pattern).shape == shape
    made = values(TensorSpec((17, 33), dtype), pattern)
    assert made.dtype == getattr(torch, dtype)
    wide = made.real if made.is_complex() else made.double()
    assert len(wide.nan_to_num().unique()) > 1
    assert pattern == "nonfinite" or wide.isfinite().all()


def test_the_patterns_reach_what_they_are_for():
    half = TensorSpec((32, 64), "float16")
    assert values(half, "large").square().isinf().any()
    assert (values(half, "large")[1] < 0).all()
    narrow = values(half, "large")[4].double()
    assert 0 < narrow.std() < narrow.mean() / 500
    assert (values(half, "tiny").square() == 0).any()
    assert len(values(half, "ties").unique()) < 12
    odd = values(half, "nonfinite")
    assert odd.isnan().any() and odd.isposinf().any() and odd.isneginf().any()
    assert odd.isfinite().all(-1).any()
    whole = values(TensorSpec((100,), "int32"), "large")
    assert (whole.min(), whole.max()) == (-(2**31), 2**31 - 1)


@quick
@given(
    st.sampled_from(FLOATS),
    st.sampled_from(PATTERNS),
    st.sampled_from([-math.inf, -300.1, -1, -0.1, 0, 1e-3, 0.3, 7.7]),
    st.sampled_from([math.inf, 0.9, 2.1, 100.3]),
)
def test_floats_stay_within_their_bounds_after_rounding(dtype, pattern, low, width):
    high = max(low, -5) + width
    made = values(TensorSpec((8, 40), dtype, bounds=(low, high)), pattern).double()
    assert made.isfinite().all() and low <= made.min() and made.max() <= high


def test_indices_reach_both_ends_and_may_be_unique_or_padded():
    plain = values(TensorSpec((20,), "int64", bounds=(0, 999)))
    assert (plain.min(), plain.max()) == (0, 999)
    padded = values(TensorSpec((40,), "int32", bounds=(0, 39), unique=True, padding=-1))
    real = padded[padded != -1]
    assert 0 < len(real.unique()) == len(real) < 40
    rows = values(TensorSpec((9, 4), "int32", bounds=(0, 5), unique=True))
    assert all(len(row.unique()) == 4 for row in rows)
    with pytest.raises(UserError, match=r"suites/op\.toml: argument x: 7 unique values"):
        values(TensorSpec((7,), "int32", bounds=(0, 5), unique=True))


@quick
@given(
    st.lists(st.integers(0, 5), max_size=4).map(tuple),
    st.sampled_from(["transposed", "sliced", "offset", "expanded"]),
    st.sampled_from(["float16", "int8", "bool", "float8_e5m2"]),
)
def test_a_view_holds_the_values_and_is_a_real_view(shape, layout, dtype):
    case = case_of(TensorSpec(shape, dtype, layout))
    inputs = make_inputs(SUITE, case, 0)
    view = place(case, inputs, torch.device("cpu")).values["x"]
    assert view.shape == shape and differing(view, inputs["x"]) is None
    if view.numel() > 1:
        assert view.storage_offset() if layout == "offset" else not view.is_contiguous()
        assert (0 in view.stride()) == (layout == "expanded")


@pytest.mark.parametrize(
    ("shape", "strides"),
    [
        ((6, 16, 4, 8), (1024, 32, 8, 1)),  # as cache[:, 0] of (6, 2, 16, 4, 8)
        ((5, 9), (32, 1)),
        ((1, 3, 2, 16), (192, 64, 16, 1)),
    ],
)
def test_a_padded_view_is_dense_but_for_an_aligned_outermost_stride(shape, strides):
    case = case_of(TensorSpec(shape, "float16", "padded"))
    inputs = make_inputs(SUITE, case, 0)
    (placed,) = place(case, inputs, torch.device("cpu")).tensors
    assert placed.tensor.equal(inputs["x"]) and placed.tensor.stride() == strides
    assert placed.base.isnan().sum() == placed.base.numel() - placed.tensor.numel()


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "int32"])
@pytest.mark.parametrize("shape", [(), (40,), (8, 1)])
@pytest.mark.parametrize(
    ("bounds", "simplest"),
    [
        ((0.01, 2), 1),
        ((0.001, 0.01), 2**-7),
        ((0.6, 0.9), 0.75),
        ((3, math.inf), 4),
        ((-0.3, -0.1), -0.25),
    ],
)
def test_a_ranged_scale_meets_exact_ties(dtype, shape, bounds, simplest):
    specs = (
        ("x", TensorSpec((8, 40), dtype)),
        ("scale", TensorSpec(shape, "float32", bounds=bounds)),
    )
    for seed in range(3):
        inputs = make_inputs(SUITE, dataclasses.replace(case_of(0, "ties"), arguments=specs), seed)
        x, scale = inputs["x"].double(), inputs["scale"].double()
        assert scale.flatten()[0] == simplest
        results = [x * scale, x / scale]
        if dtype == "int32":  # only a fraction makes a half of a whole number
            results = [] if simplest == 1 else [results[abs(simplest) > 1]]
        for exact in results:
            assert (exact % 1 == 0.5).any()


def test_a_trial_is_reused_across_block_dims_and_for_nothing_that_changes_its_values():
    last, spec = LastTrial(), TensorSpec((4, 9), "float32")

    def reused(one, other, seed=0, suite=SUITE):
        return last.get(SUITE, one, 0) is last.get(suite, other, seed)

    plain = case_of(spec)
    assert reused(plain, case_of(spec, block_dim=8))
    assert not reused(plain, case_of(dataclasses.replace(spec, layout="expanded")))
    assert not reused(plain, case_of(spec, "large"))
    assert not reused(plain, plain, seed=1)
    assert not reused(plain, plain, suite=dataclasses.replace(SUITE, reference="aten::neg"))
    assert not reused(case_of(1), case_of(1.0))


def sorted_rows(N, dtype):
    return {"x": torch.rand(N, 3, dtype=dtype).sort(0).values.t()}


def misnamed(x):
    return {"z": x}


def broken(x):
    raise KeyError("block table")


def built_by(builder):
    suite = dataclasses.replace(SUITE, inputs=f"{__name__}:{builder.__name__}")
    return make_inputs(suite, case_of(TensorSpec((5,), "float32")), 0)


def test_a_builder_is_seeded_and_its_strides_reach_the_device():
    state = torch.get_rng_state()
    inputs = built_by(sorted_rows)
    assert inputs["x"].equal(built_by(sorted_rows)["x"]) and state.equal(torch.get_rng_state())
    view = place(case_of(None), inputs, torch.device("cpu")).values["x"]
    assert view.equal(inputs["x"]) and view.stride() == (1, 3)


@pytest.mark.parametrize(
    ("builder", "words"), [(misnamed, "returned 'z', but the op takes x"), (broken, "KeyError")]
)
def test_a_bad_builder_is_named(builder, words):
    with pytest.raises(UserError, match=rf"suites/op\.toml: the inputs function .*{words}"):
        built_by(builder)
