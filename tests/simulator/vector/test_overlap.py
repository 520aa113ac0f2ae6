"""Which overlaps of a destination and its sources a card bears, and how wide a mask may be."""

import numpy as np
import pytest

from tests.simulator.vector.snippets import Snippet, Snippets

HALVES = "d.ReinterpretCast<half>()"
OFFSETS = "auto o = t.ReinterpretCast<int32_t>(); CreateVecIndex(o, 0, 128); Muls(o, o, {}, 128);"
GATHER = OFFSETS + "Adds(o, o, {}, 128); Gather(d, d, t.ReinterpretCast<uint32_t>(), 0, {})"
ALLOWED = [
    "Add(d, d, d, 200)",
    "Add(d, d[64], a, 200)",
    "Add(d, d, d[8], 8)",
    "Adds(d, d, 1.0f, 8, 4, {1, 1, 1, 1})",
    "Adds(d, d[8], 1.0f, 32, 2, {2, 2, 8, 8})",
    "Max(d, a, d, 64, 4, {1, 1, 1, 0, 8, 0})",
    f"Cast({HALVES}, d, RoundMode::CAST_RINT, 300)",
    f"Cast(d, {HALVES}[256], RoundMode::CAST_NONE, 256)",
    "WholeReduceSum(d, d, 64, 4, 1, 1, 8)",
    "BlockReduceMax(d, d, 4, 64, 1, 1, 8)",
    "ReduceSum(d, d, d, 300)",
    "DataCopy(d, d[8], 64)",
    GATHER.format(-4, 252, 64),
    "SetMaskCount(); Adds(d, a, 1.0f, 300, 1, {}); SetMaskNorm()",
]
OVERLAPPING = [
    "Add(d[8], d, a, 64)",
    "Add(d, a, d[8], 64)",
    "Add(d[64], d, a, 200)",
    "Mul(d, a, d, 64, 1, {1, 1, 0, 8, 8, 8})",
    "Max(d, d, a, 64, 4, {1, 1, 1, 0, 0, 8})",
    "Div(d, a, d, 64, 4, {1, 1, 1, 0, 8, 0})",
    f"Cast(d, {HALVES}, RoundMode::CAST_NONE, 128)",
    f"Axpy(d, {HALVES}, half(2), 64)",
    "Copy(d[8], d, 64, 1, {})",
    "Select(d[8], a.ReinterpretCast<uint8_t>(), d, 0.0f, SELMODE::VSEL_TENSOR_SCALAR_MODE, 64)",
    "WholeReduceSum(d[128], d, 64, 4, 1, 1, 8)",
    "Brcb(d, d, 1, {})",
    "DataCopy(d[8], d, 64)",
    GATHER.format(-4, 508, 128),
]
TOO_WIDE = [
    "Adds(d, a, 1.0f, 65, 1, {})",
    "Duplicate(d, 1.0f, 128, 1, 1, 8)",
    f"Duplicate({HALVES}, half(1), 129, 1, 1, 8)",
    f"Cast({HALVES}, a, RoundMode::CAST_RINT, 128, 1, {{1, 1, 4, 8}})",
    "WholeReduceSum(d, a, 128, 1, 1, 1, 8)",
    "SetVectorMask<float>(128)",
]
A = np.arange(512, dtype=np.float32)


@pytest.fixture(scope="module")
def run(build_kernels):
    return Snippets(build_kernels, {c: Snippet(c) for c in (*ALLOWED, *OVERLAPPING, *TOO_WIDE)})


@pytest.mark.parametrize(
    ("code", "kinds"),
    [(code, []) for code in ALLOWED]
    + [(code, ["operand-overlap"]) for code in OVERLAPPING]
    + [(code, ["mask-range"]) for code in TOO_WIDE],
)
def test_findings(run, code, kinds):
    launch = run.launch(code, A, d=A)
    assert launch.kinds == [error.kind for error in launch.errors] == kinds


def test_the_message_says_where(run):
    message = run.launch("Add(d[64], d, a, 200)", A, d=A).only.message
    assert "reads local byte 16640 in repeat 1, after an earlier repeat wrote it" in message
