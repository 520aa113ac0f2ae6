import pytest
import torch

from opharness.compare import Context, compare_all
from opharness.errors import UserError
from tests.compare.judging import checks, errors, expected_of, judge, randn, stepped

X = randn(1000, dtype=torch.float32).abs() + 1


def off(by, count=None):
    """X, with its first elements too large by this share."""
    actual = X.clone()
    actual[:count] *= 1 + by
    return actual


@pytest.mark.parametrize(
    ("standard", "passes", "fails"),
    [
        ("torch", off(1e-6), off(2e-5, 1)),
        ("mere_mare", off(0.9 * 2**-13), off(1.1 * 2**-13)),
        ("mere_mare", off(9 * 2**-13, 1), off(11 * 2**-13, 1)),
        ("mixed", off(2e-3, 10), off(2e-3, 11)),
        ("mixed", off(1e-3, 1), off(2e-2, 1)),
        ("mixed_tight", off(3e-4, 10), off(3e-4, 11)),
        ("dual_l0", X, off(2e-6, 1)),
        ("dual_l1", off(2e-7, 1), off(7e-7, 1)),
        ("dual_l2", X, X + 5e-5),
        ("exact", X, stepped(X, torch.arange(1000) == 5)),
    ],
)
def test_each_side_of_each_limit(standard, passes, fails):
    good, bad = (judge(actual, torch.clone, X, standard=standard) for actual in (passes, fails))
    assert (good.findings, [finding.severity for finding in bad.findings]) == ((), ["error"])
    assert good.allowance_used <= 1 < bad.allowance_used


@pytest.mark.parametrize("standard", ["torch", "mere_mare", "mixed", "dual_l0", "exact"])
def test_no_standard_passes_a_stray_nan_or_minds_an_expected_one(standard):
    spoiled = X.clone()
    spoiled[:2] = torch.tensor([torch.nan, torch.inf])
    assert errors(spoiled, torch.clone, X, standard=standard)
    assert checks(spoiled, torch.clone, spoiled, standard=standard) == []


def test_a_dual_benchmark_grows_with_torchs_own_error():
    def lossy(x):
        return (x + 4096) - 4096

    x = X.half()
    assert errors(lossy(x), lossy, x, standard="dual_l2") == []
    assert errors(lossy(x), torch.clone, x, standard="dual_l2")


def test_a_dual_benchmark_only_counts_wrong_small_values():
    x = torch.cat([torch.full((5,), 1e-8), X])

    def with_small(count, by):
        return errors(x + by * (torch.arange(1005) < count), torch.clone, x, standard="dual_l0")

    assert with_small(5, 5e-10) == with_small(2, 2e-9) == []
    assert "small values" in str(with_small(3, 2e-9))


def test_the_mixed_cap_is_at_least_32_ulp():
    x = torch.linspace(300, 600, 1000).half()
    first = torch.arange(1000) == 0
    assert errors(x / 0.999, lambda x: x / 0.999, x, standard="mixed") == []
    assert errors(stepped(x, first * 32), torch.clone, x, standard="mixed") == []
    assert errors(stepped(x, first * 33), torch.clone, x, standard="mixed")


def test_a_standard_without_the_dtype_says_so():
    with pytest.raises(UserError, match=r"'mixed' covers float16.*float64"):
        judge(X.double(), torch.clone, X.double(), standard="mixed")


def test_a_fixed_tolerance_takes_the_nearest_value_however_tight():
    x = X.half()
    assert errors(x / 3, lambda x: x / 3, x, rtol=0, atol=0) == []
    assert errors(stepped(x / 3, 1), lambda x: x / 3, x, rtol=0, atol=0)
    assert errors(x + 0.5, torch.clone, x, rtol=0.25, atol=0.3) == []


def test_only_a_whole_atol_loosens_integers():
    x = torch.tensor([5000, 7])
    assert errors(x + torch.tensor([1, 0]), torch.clone, x, rtol=1e-3, atol=1e-3)
    assert errors(x + 1, torch.clone, x, rtol=0, atol=1) == []
    assert errors(x + 2, torch.clone, x, rtol=0, atol=1)


@pytest.mark.parametrize("tolerance", [{"rtol": 1e-3, "atol": 1e-2}, {"standard": "mixed"}])
def test_a_tolerance_that_zeros_would_meet_says_so(tolerance):
    x = randn(2, 50_000)
    softmax = lambda x: x.softmax(-1)  # noqa: E731
    (finding,) = judge(softmax(x), softmax, x, **tolerance).findings
    assert (finding.severity, finding.cause) == ("warning", "zeros would pass")
    assert checks(softmax(x), softmax, x) == []


def test_one_value_among_zeros_is_not_vacuous():
    x = torch.zeros(10_000)
    assert [f.cause for f in judge(x, torch.clone, x).findings] == ["zeros are expected"]
    x[7] = 1
    assert checks(x, torch.clone, x) == []


def own(function, actual):
    context = Context(custom=function, inputs={"x": X})
    return compare_all([actual], [expected_of(torch.clone, X)], [None], context).findings


def test_a_suites_own_comparison():
    def any_order(actual, expected, inputs):
        assert torch.equal(expected, inputs["x"])
        assert torch.equal(actual.sort().values, expected.sort().values), "other values"

    assert own(any_order, X.flip(0)) == ()
    assert own(any_order, X + 1)[0].details[0][1].startswith("other values")
    assert own(any_order, X[1:])[0].cause == "shape"
    assert own(lambda actual, expected: actual == expected, X + 1)[0].severity == "error"
    assert [finding.check for finding in own(lambda actual, expected: True, X)] == ["vacuous"]
    with pytest.raises(UserError, match="ZeroDivisionError"):
        own(lambda actual, expected: 1 / 0, X)
