import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.simulator.vector.snippets import C_TYPES, Snippet, Snippets, places, values

FLOATS = ("float16", "float32")
ONLY_VALUE = "ReduceOrder::ORDER_ONLY_VALUE"


def tree(rows):
    while rows.shape[-1] > 1:
        rows = rows[..., ::2] + rows[..., 1::2]
    return rows[..., 0]


# Three repeats under a mask of 41, with a repeat stride of 9 and a dst stride of 2.
GROUPED = {
    "PairReduceSum(d, a, 3, 41, 2, 1, 9)": ("pair", "sum"),
    "BlockReduceSum(d, a, 3, 41, 2, 1, 9)": ("block", "sum"),
    "BlockReduceMax(d, a, 3, 41, 2, 1, 9)": ("block", "max"),
    "BlockReduceMin(d, a, 3, 41, 2, 1, 9)": ("block", "min"),
    "WholeReduceSum(d, a, 41, 3, 2, 1, 9)": ("repeat", "sum"),
    f"WholeReduceMax(d, a, 41, 3, 2, 1, 9, {ONLY_VALUE})": ("repeat", "max"),
    f"WholeReduceMin(d, a, 41, 3, 2, 1, 9, {ONLY_VALUE})": ("repeat", "min"),
    "RepeatReduceSum(d, a, 3, 41, 0, 1, 2, 9)": ("repeat", "sum"),
    "ReducePairElem<ReduceType::SUM>(d, a, 41, 3, 2, 1, 9)": ("pair", "sum"),
    "ReduceDataBlock<ReduceType::MIN>(d, a, 41, 3, 2, 1, 9)": ("block", "min"),
    "ReduceRepeat<ReduceType::SUM>(d, a, 41, 3, 2, 1, 9)": ("repeat", "sum"),
}
OTHERS = {
    "sum": "ReduceSum(d, a, t, n); d.SetValue(1, GetAccVal<T>())",
    "masked sum": "ReduceSum(d, a, t, 41, 4, 9)",
    "rows": "Sum(d, a, {3, 48, 41})",
    "max": "ReduceMax(d, a, t, n, true)",
    "min": "ReduceMin(d, a, t, n)",
    "masked min": "ReduceMin(d, a, t, 41, 4, 9, true)",
    "orders": "WholeReduceMax(d, a, 41, 1, 1, 1, 8, ReduceOrder(n))",
    "counter": "SetMaskCount(); SetVectorMask<T, MaskMode::COUNTER>(n);"
    "WholeReduceSum<T, false>(d, a, MASK_PLACEHOLDER, 1, 1, 1, 8); SetMaskNorm()",
    "many repeats": "WholeReduceSum(d, a, 8, n, 1, 1, 0)",
}


@pytest.fixture(scope="module")
def run(build_kernels):
    calls = {call: call for call in GROUPED} | OTHERS
    snippets = {
        (name, dtype): Snippet(call, C_TYPES[dtype])
        for name, call in calls.items()
        for dtype in FLOATS
    }
    return Snippets(build_kernels, snippets)


def in_repeats(rows, filler=0):
    padded = np.full((len(rows), 256 // rows.itemsize), filler, rows.dtype)
    padded[:, : rows.shape[1]] = rows
    return padded


def as_index(array):
    return array.view(f"uint{8 * array.itemsize}")


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("call", GROUPED)
def test_groups_with_no_element_under_the_mask_are_left_alone(run, call, dtype):
    group, kind = GROUPED[call]
    a, d = values(dtype, 512), values(dtype, 512, 1)
    width = {"pair": 2, "block": 32 // a.itemsize, "repeat": 256 // a.itemsize}[group]
    filler = {"sum": 0, "max": -np.inf, "min": np.inf}[kind]
    groups = in_repeats(a[places(dtype, range(41), 3, 1, 9)], filler).reshape(3, -1, width)
    results = tree(groups) if kind == "sum" else getattr(groups, kind)(axis=-1)
    expected, used = d.copy(), -(-41 // width)
    expected[np.arange(3)[:, None] * 2 * groups.shape[1] + np.arange(used)] = results[:, :used]
    assert_array_equal(run((call, dtype), a, d=d), expected)


@pytest.mark.parametrize("dtype", FLOATS)
def test_sums_round_at_each_step_of_the_documented_order(run, dtype):
    a = values(dtype, 1024)
    a[1000:] = 0
    by_repeat = tree(a.reshape(-1, 256 // a.itemsize))
    in_order = np.cumsum(by_repeat, dtype=dtype)[-1]
    assert_array_equal(run(("sum", dtype), a[:1000], n=1000)[:3], [in_order, in_order, 0])
    assert_array_equal(run(("counter", dtype), a[:1000], n=1000)[: len(by_repeat)], by_repeat)
    masked = tree(tree(in_repeats(a[places(dtype, range(41), 4, 1, 9)])))
    assert run(("masked sum", dtype), a)[0] == masked
    rows = tree(in_repeats(a[:144].reshape(3, 48)[:, :41]))
    assert_array_equal(run(("rows", dtype), a)[:3], rows)


@pytest.mark.parametrize("dtype", FLOATS)
def test_extremes_give_the_first_index(run, dtype):
    a = values(dtype, 1000)
    a[[700, 900]] = 50
    found = run(("max", dtype), a, n=1000)
    assert (found[0], as_index(found)[1]) == (50, 700)
    assert_array_equal(run(("min", dtype), a, n=1000)[:2], [a.min(), 0])

    chosen = places(dtype, range(41), 4, 1, 9).ravel()
    found = run(("masked min", dtype), a)
    assert (found[0], as_index(found)[1]) == (a[chosen].min(), chosen[a[chosen].argmin()])

    a[500] = np.nan
    assert np.isnan(run(("max", dtype), a, n=1000)[0])


@pytest.mark.parametrize("dtype", FLOATS)
def test_orders_of_value_and_index(run, dtype):
    a = values(dtype, 64)
    value, index = as_index(a)[a[:41].argmax()], a[:41].argmax()
    found = [as_index(run(("orders", dtype), a, n=order))[:2].tolist() for order in range(4)]
    assert found == [[value, index], [index, value], [value, 0], [index, 0]]


def test_a_sum_over_one_unwritten_element_is_undefined(run):
    a, d = values("float32", 33), np.zeros(1, "float32")
    assert run.launch(("sum", "float32"), a, d=d, n=33).findings == []
    assert run.launch(("sum", "float32"), a, d=d, n=34).errors


def test_more_than_255_repeats_is_an_error(run):
    a = values("float32", 64)
    assert run.launch(("many repeats", "float32"), a, n=255).kinds == []
    assert run.launch(("many repeats", "float32"), a, n=256).kinds == ["repeat-count"]
