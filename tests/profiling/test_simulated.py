"""Each slow kernel beside its mended twin."""

import json
from collections import defaultdict
from itertools import pairwise

import numpy as np
import pytest

from opharness import simulator
from opharness.profiling.as_json import as_json
from opharness.profiling.as_text import as_text
from opharness.profiling.changes import what_changed
from opharness.profiling.chrome_trace import chrome_trace
from opharness.report import write_report
from tests.history.nights import MODEL, Nights, timed
from tests.profiling.conftest import CORES, SOUND, WIDTH

ROW_BYTES = 2 * WIDTH
# How it is slow; the advice; the line that this names; and what a run says has changed.
FAULTS = {
    "one buffer": (
        {"buffers": 1, "repeats": 4},
        "double_buffering",
        "InitBuffer(in",
        "has lost its double buffering",
    ),
    "reloads": ({"reloads": True}, "read_again", "if (reloads)", "reads 1.9 times the bytes"),
    "pieces": ({"piece": 64}, "tiny_copies", "DataCopy(a[at]", "times as many copies"),
    "by hand": ({"by_hand": True, "rows": 80}, "scalar_loop", "b.SetValue", "the scalar pipe"),
    "few blocks": ({"blocks": 4}, "idle_cores", "KERNEL scale", "works on 4 of the 40 cores"),
    "uneven": ({"first_share": 80}, "idle_cores", "KERNEL scale", "less evenly"),
}


def twin_of(fault):
    return {name: fault[name] for name in ("rows", "repeats") if name in fault}


@pytest.mark.parametrize("name", FAULTS)
def test_advice_names_the_line_and_the_mended_twin_gets_none(profile, kernels, name):
    fault, kind, text, change = FAULTS[name]
    slow, mended = profile(**fault), profile(**twin_of(fault))

    (advice,) = slow.advice

    assert (advice.kind, advice.line) == (kind, kernels.line_of(text))
    assert mended.advice == []
    assert slow.time_us - mended.time_us == pytest.approx(advice.saves_us, rel=0.5)
    old, new = (profile(detailed=False, **one).work() for one in (twin_of(fault), fault))
    assert change in what_changed(old, new).partition(", and ")[0]
    assert what_changed(old, new).partition(", and ")[0].endswith(f".cpp:{advice.line}")
    assert what_changed(old, old) == ""


@pytest.mark.parametrize(
    "changes, limit, words",
    [
        ({}, "memory", "the least that it needs"),
        ({"rows": 1}, "launch", "the launch"),
        ({"repeats": 40}, "pipe", "the vector pipe"),
        ({"by_hand": True, "rows": 80}, "pipe", "the scalar pipe"),
        ({"blocks": 2}, "imbalance", "2 of 40 work"),
        ({"blocks": 41, "repeats": 4}, "imbalance", "some end long before others"),
        ({"buffers": 1, "repeats": 4}, "waiting", "busiest pipe"),
    ],
    ids=str,
)
def test_one_sentence_says_what_bounds_it(profile, changes, limit, words):
    call = profile(**changes)
    assert call.limit[0] == limit and words in call.sentence, "\n".join(as_text(call))
    assert call.bound_us <= call.time_us - call.limit[2] + 1e-9 <= call.time_us + 1e-9
    assert call.sentence in " ".join(as_text(call))


def test_bytes_are_those_really_moved_beside_the_least(profile):
    rows = SOUND["rows"]
    found = as_json(profile(reloads=True))

    assert json.loads(json.dumps(found)) == found
    assert found["bytes_read"] == (2 * rows + CORES) * ROW_BYTES
    assert found["least_bytes_read"] == (rows + 1) * ROW_BYTES
    assert found["bytes_written"] == found["least_bytes_written"] == rows * ROW_BYTES
    (kernel,) = found["kernels"]
    assert kernel["buffer_use"] == {
        "the unified buffer": {"bytes": 7 * ROW_BYTES, "room": 192 << 10}
    }


def test_each_cores_pipes_add_up_to_the_lines_and_to_the_timeline(profile):
    call = profile(blocks=50, rows=200)
    (kernel,) = as_json(call)["kernels"]
    events = chrome_trace(call)["traceEvents"]
    names = {(one["pid"], one["tid"]): one["args"]["name"] for one in events if one["ph"] == "M"}
    tracks = defaultdict(list)
    for one in (one for one in events if one["ph"] == "X" and one["pid"] > 1):
        tracks[names[one["pid"], 0], names[one["pid"], one["tid"]].split()[0]].append(one)

    assert sorted(one["blocks"] for one in kernel["cores"]) == [1] * 30 + [2] * 10
    for core in kernel["cores"]:
        for pipe in ("V", "MTE2", "MTE3"):
            times, track = core["pipes"][pipe], tracks[core["name"].replace(" ", " core "), pipe]
            assert sum(one["dur"] for one in track) == pytest.approx(times["busy_us"], rel=0.01)
            assert times["busy_us"] + times["stalled_us"] <= core["end_us"]
    for track in tracks.values():
        assert all(a["ts"] + a["dur"] <= b["ts"] + 1e-6 for a, b in pairwise(track))
    by_lines = sum(one.busy_us for one in call.lines if one.pipe == "MTE2")
    assert by_lines == pytest.approx(call.pipes["MTE2"][0], rel=1e-3)


def test_profiling_leaves_the_time_alone_and_stops_when_it_is_told(profile, kernels):
    x, found = np.ones((SOUND["rows"], WIDTH), np.float16), []
    expected = profile().time_us

    plain = kernels.launch("scale", CORES, x, x[0], x, *SOUND.values())

    with simulator.profiling(found, False):
        assert plain.time_us == pytest.approx(expected, abs=0.002)
    assert found == []


def test_a_slowdown_and_its_report_say_what_changed(profile, tmp_path):
    nights = Nights(tmp_path, MODEL)
    for call in (profile(), profile(reloads=True)):
        verdict = nights.run([timed(call.time_us, device=MODEL, work=call.work())])

    said = f"it reads 1.9 times the bytes, at {call.advice[0].place}"
    assert said in verdict.lines()[1]
    page = write_report(nights.path, verdict).read_text()
    assert all(text in page for text in (said, "Roofline", "copy-in (MTE2)"))
