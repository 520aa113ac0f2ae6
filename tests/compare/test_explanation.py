import json
from dataclasses import asdict

import pytest
import torch

from opharness.compare import Context, differing
from opharness.compare.error_patterns import locate, wrong_map
from tests.compare.judging import FLOATS, errors, judge, randn


def marked(shape, where):
    mask = torch.zeros(shape, dtype=torch.bool)
    mask[where] = True
    return mask


def dropped_tail(length, dtype):
    x = randn(length, dtype=dtype)
    actual = x.clone()
    actual.view(torch.uint8)[actual.nbytes // 32 * 32 :] = 0xFF
    return judge(actual, torch.clone, x, context=Context(blocks=8, poison=0xFF))


def test_a_dropped_tail_explains_itself():
    comparison = dropped_tail(1000, torch.float16)
    (finding,) = comparison.findings
    details = dict(finding.details)
    assert finding.message == "is wrong in 8 of 1,000 elements"
    assert details["where"] == (
        "[992:1000], the 16 bytes after the last whole 32-byte block; never written"
    )
    assert details["worst"].startswith("[992]  actual nan, expected ")
    assert "DataCopyPad" in details["hint"]
    json.dumps(asdict(comparison), allow_nan=False)


def test_one_fault_has_one_cause_at_every_size_and_dtype():
    found = [dropped_tail(n, dtype).findings[0] for n in (1, 7, 17, 4099) for dtype in FLOATS]
    assert {(f.cause, "DataCopyPad" in dict(f.details)["hint"]) for f in found} == {
        ("never written", True)
    }


@pytest.mark.parametrize(
    ("shape", "where", "blocks", "text"),
    [
        ((64,), slice(None), None, "everywhere"),
        ((64, 64), (5, 7), None, "[5, 7], one element"),
        ((8, 41), (..., slice(32, None)), None, "[..., 32:41], the 18 bytes after each row's last"),
        ((8, 192), (..., slice(128, None)), None, "[..., 128:192], the end of each row"),
        ((8, 64), (..., 3), None, "[..., 3:4], the same columns of each row"),
        ((2, 9), 1, None, "every row but the first"),
        ((9, 64), 4, None, "row 4 of 9"),
        ((19, 64), slice(16, None), None, "rows 16 to 18, the last of 19"),
        ((8192,), slice(3072, 4096), 8, "[3072:4096], the slice of core 3 of 8"),
        ((16, 64), slice(4, 6), 8, "rows 4 to 5 of 16: [256:384] of the flattened output, the sl"),
        ((1200,), slice(1152, None), 8, "[1152:1200], what is left after 8 equal shares of 144"),
        ((5008,), slice(4096, None), None, "[4096:5008], all that follows the last multiple of"),
        ((800,), torch.arange(800) % 100 >= 96, 8, "the end of each core's 100 elements"),
        ((5000,), slice(100, 200), None, "[100:200], one stretch"),
        ((50, 100), ([1, 20, 44], [90, 3, 50]), 8, "scattered, from [1, 90] to [44, 50]"),
    ],
)
def test_places(shape, where, blocks, text):
    assert locate(marked(shape, where), 2, blocks).text.startswith(text)


def test_the_map_shows_shares_and_lone_elements():
    assert wrong_map(marked((2, 3), (1, 2))).cells == ((0, 0, 0), (0, 0, 1))
    cells = torch.tensor(wrong_map(marked((1024, 1024), slice(512, None))).cells)
    assert cells[:8].max() == 0 and cells[8:].min() > 0.9
    assert wrong_map(marked((1 << 22,), -1)).cells[0][-1] > 0


def test_a_count_stays_exact_when_places_are_thinned():
    x = randn(1 << 20).abs() + 1
    actual = x.clone()
    actual[1001:-1002] *= -1
    (finding,) = errors(actual, torch.clone, x, rtol=0, atol=0)
    assert finding.message == "is wrong in 1,046,573 of 1,048,576 elements"
    assert dict(finding.details)["where"] == (
        "[1001:1047574], one stretch; each -1 times what is expected"
    )


def test_differing_goes_by_bits():
    x = torch.tensor([[0.0, torch.nan], [1, 2]])
    assert differing(x, x.clone()) is None
    assert differing(x.T, x.T.contiguous()) is None
    assert differing(x[:0], x[:0]) is None
    assert differing(x[0, 0], -x[0, 0]).item()
    assert differing(x > 0, x > 1).tolist() == [[False, False], [True, False]]


@pytest.mark.parametrize(
    ("given", "returned", "cast"),
    [
        (torch.float32, torch.float16, "x.dtype"),
        (torch.float16, torch.float32, "torch.float32"),
        (torch.float16, torch.int8, "torch.int8"),
        (torch.int64, torch.int32, "torch.int32"),
    ],
)
def test_a_wrong_dtype_is_shown_a_cast_that_mends_it(given, returned, cast):
    x = randn(8, dtype=given)
    (error,) = errors(x.to(returned), torch.clone, x)
    assert f".to({cast})" in dict(error.details)["hint"]
