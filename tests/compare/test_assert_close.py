import math
import tracemalloc

import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st

from opharness import assert_close
from tests.compare.judging import randn, stepped

X = randn(1000)
EDGES = [0, 1, 0x3FF, 0x400, 0x3BFF, 0x3C00, 0x7BFF, 0x7C00, 0x7C01, 0x7F7F, 0x7F80, 0x7FFF]


@settings(derandomize=True, deadline=None, database=None, max_examples=400)
@given(
    st.sampled_from([torch.float16, torch.bfloat16]),
    st.sampled_from(EDGES) | st.integers(0, 0x7FFF),
    st.sampled_from([0, -0x8000]),
    st.integers(-5, 5),
    st.sampled_from([0, 1e-3, 3e-3, 1.6e-2]),
    st.sampled_from([0, 1e-5, 1e-3]),
)
@example(torch.float16, 0x7BFF, 0, 1, 1e-3, 0)  # the largest value, and infinity
@example(torch.float16, 0x7BFF, 0, 1, 0, 0)
@example(torch.float16, 0x7BFB, -0x8000, 5, 1e-3, 0)  # 128 below it, with 65 allowed
@example(torch.float16, 0x7BFB, -0x8000, 5, 3e-3, 0)
@pytest.mark.filterwarnings("ignore:The result would pass with zeros")
def test_a_fixed_tolerance_agrees_with_isclose(dtype, bits, sign, steps, rtol, atol):
    expected = torch.tensor([bits + sign], dtype=torch.int16).view(dtype)
    actual = stepped(expected, steps)
    close = torch.isclose(actual.double(), expected.double(), rtol, atol, equal_nan=True).item()
    # An overflow is right if it has the right sign, and the tolerance reaches past the range.
    want, got = expected.item(), actual.item()
    reach = abs(want) + atol + rtol * abs(want)
    overflows = math.isfinite(want) and got == math.copysign(math.inf, want)
    if close or (overflows and reach > torch.finfo(dtype).max):
        assert_close(actual, expected, rtol=rtol, atol=atol)
    else:
        with pytest.raises(AssertionError, match="1 of 1 element"):
            assert_close(actual, expected, rtol=rtol, atol=atol)


def test_it_takes_tensors_sequences_wider_dtypes_and_references():
    assert_close(X.exp(), X.double().exp())
    assert_close((X, X > 0), [X.clone(), X > 0])
    assert_close(X.clone().requires_grad_()[::2], X[::2], standard="exact")
    assert_close(X.float().numpy().cumsum()[-1], torch.sum, inputs=[X.float()])
    with pytest.raises(AssertionError, match=r"wrong in 1,000 of 1,000 elements\n\n  where "):
        assert_close(X + 1, torch.clone, inputs=[X])
    with pytest.raises(AssertionError, match="gives float32, not float16"):
        assert_close(X.float(), X)


def test_zeros_that_would_pass_are_a_warning():
    with pytest.warns(UserWarning, match="would pass with zeros"):
        assert_close(X / 1000, X / 1000, rtol=0, atol=0.1)


@pytest.mark.parametrize("options", [{"rtol": 1e-3}, {"rtol": -1, "atol": 0}, {"standard": "l0"}])
def test_bad_options(options):
    with pytest.raises(ValueError, match=r"rtol and atol|choose one of auto"):
        assert_close(X, X, **options)


def test_memory_stays_flat_when_everything_is_wrong():
    expected = torch.ones(1 << 24, dtype=torch.float16)
    actual = -expected
    tracemalloc.start()
    try:
        with pytest.raises(AssertionError, match="wrong in 16,777,216 of"):
            assert_close(actual, expected, rtol=1e-3, atol=1e-3)
        assert tracemalloc.get_traced_memory()[1] < expected.nbytes
    finally:
        tracemalloc.stop()


def test_a_shape_stays_a_shape_and_a_list_may_be_a_subclass():
    class Outputs(list):
        pass

    seen = []
    assert_close(X, lambda x, shape: seen.append(type(shape)) or x, inputs=[X, X.shape])
    assert set(seen) == {torch.Size}
    with pytest.raises(AssertionError, match="output 1"):
        assert_close(Outputs([X, X + 1]), [X, X])
