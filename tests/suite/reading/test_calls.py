"""[[call]] entries, and the cases that they get."""

import pytest

from opharness.errors import UserError
from opharness.ops.schema import OpInfo, Parameter
from opharness.suite.reading.binding import bind, read_suite
from opharness.suite.reading.settings import load_settings
from opharness.suite.sweep.all_cases import all_cases

PARAMETERS = (Parameter("x", "tensor", "Tensor"), Parameter("k", "other", "int"))
OP = OpInfo("npu::top", "npu::top(Tensor x, int k) -> Tensor", PARAMETERS, ("",))


def call(size, more="", k="1", tensor=""):
    x = f'{{ shape = [{size}], dtype = "int8"{tensor} }}'
    return f"[[call]]\n{more}\nargs.x = {x}\nargs.k = {k}\n"


def cases(folder, text, level="default"):
    (folder / "top.toml").write_text(f'op = "top"\n{text}')
    file = read_suite(folder / "top.toml", folder, load_settings(folder))
    return {one.id: one for one in all_cases(bind(file, OP), level)}


@pytest.mark.parametrize("level", ["smoke", "full"])
def test_calls_run_beside_a_sweep_at_every_level(tmp_path, level):
    found = cases(tmp_path, 'args = { x = "N", k = [1] }\n' + call(7, 'id = "a"'), level)
    assert {"a", "a-repeats", "a-layouts-x_sliced"} < found.keys()
    assert any(not one.given for one in found.values())


def test_costly_checks_come_again_only_at_a_much_larger_size(tmp_path):
    found = cases(tmp_path, "".join(call(size, f'id = "n{size}"') for size in (4, 5, 64)))
    assert [name for name in found if name.endswith("repeats")] == ["n4-repeats", "n64-repeats"]
    assert [one.id for one in found["n5-order"].neighbours] == ["n4", "n64"]


def test_an_untimed_call_counts_with_the_benchmark_nearest_in_size(tmp_path):
    text = call(8, "count = 5\nsimilar = 1\nbenchmark = true") + call(9, "count = 20\nsimilar = 2")
    text += call(9000, "count = 3\nbenchmark = true")
    timed = [one for one in cases(tmp_path, text).values() if one.kind == "benchmark"]
    assert [(one.calls, one.similar_calls) for one in timed] == [(5, 23), (3, 0)]
    edited = cases(tmp_path, text.replace("count = 5", "count = 6").replace("9000", "9001"))
    assert [one.id in edited for one in timed] == [True, False]


def test_an_xfail_can_name_a_call_or_its_scalars(tmp_path):
    text = 'xfail = [{ reason = "r", when = "k > 1" }, { reason = "r", case = "c" }]\n'
    text += call(1, 'id = "a"') + call(1, 'id = "b"', k="2") + call(2, 'id = "c"')
    assert [cases(tmp_path, text)[name].xfail for name in "abc"] == [None, "r", "r"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (call(2, tensor=", values = [1]"), "args.x: its shape needs 2 values, not 1"),
        (call(1, tensor=", values = [300]"), "args.x: 300 is no int8"),
        (call(2, tensor=", strides = [1, 1]"), "args.x: strides needs 1 number"),
        (call(2, tensor=f", strides = [{1 << 50}]"), "args.x: it is over the limit"),
        (call(2, tensor=', file = "gone.pt"'), "args.x: gone.pt is not beside the suite"),
        (call(2, k='"N"'), "args.k: a call has no named sizes"),
        (call(2, "args.kk = 1"), "args.kk: .* Did you mean 'k'"),
        ("[[call]]\nargs.k = 1", "args.x: it is missing"),
        (call(2) * 2, "an earlier call has the id"),
    ],
)
def test_a_slip_is_named(tmp_path, text, words):
    with pytest.raises(UserError, match=rf"top.toml: \[\[call\]\] number \d: {words}"):
        cases(tmp_path, text)
