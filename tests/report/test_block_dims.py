"""The best blockDim against the op's own choice: the rule, the report and the exports."""

import csv
import io
import json
import subprocess
from dataclasses import replace

import pytest

from opharness import cli
from opharness.block_dims import best_block_dims
from opharness.results import Timing
from tests.history.nights import ADD, MODEL, Nights, checked, timed
from tests.report import runs

CARD = replace(MODEL, kind="npu", name="Ascend910B4", clock="device")


def sweep(times, sizes="S=(1000,)", op=ADD, dtype="float16", device=MODEL, spread=0.0, **flags):
    """`times` are by blockDim, where None is the op's own choice."""
    return [
        replace(
            timed(us, f"bench-{dtype}-{sizes}{f'-bd{given}' * bool(given)}-abcd", op, device),
            timing=Timing(us, us * (1 - spread), us * (1 + spread), 30, **flags),
            block_dim=given,
            blocks=40 if given == "vector" else given,
            sizes=sizes,
            dtype=dtype,
        )
        for given, us in times.items()
    ]


def export(reports, capsys, form):
    assert cli.main(["block-dims", "--reports", str(reports), "--format", form]) == 0
    return capsys.readouterr()


@pytest.mark.parametrize(
    ("results", "winner", "gain", "ties"),
    [
        (sweep({None: 60, 1: 240, 8: 30, "vector": 15}), "vector (40)", 4, []),
        (sweep({None: 60, 8: 15}), "8", 4, []),
        (sweep({None: 15, 1: 240, 8: 15}), "the op's own", 1, ["8"]),
        (sweep({None: 15.5, 8: 15}), "the op's own", 1, ["8"]),  # within the threshold
        (sweep({None: 18, 8: 15}, spread=0.1), "the op's own", 1, ["8"]),  # the intervals meet
        (sweep({None: 60, 8: 15}, launch_bound=True), "the op's own", 1, ["8"]),
        (sweep({None: 60, 16: 15, 8: 15}), "8", 4, ["16"]),
        (sweep({None: 20, 16: 16}) + sweep({8: 15}, spread=0.5), "16", 1.25, ["8"]),
        (sweep({1: 60, 8: 15}), "8", None, []),
    ],
)
def test_a_block_dim_wins_only_beyond_noise(results, winner, gain, ties):
    [best] = best_block_dims(results)
    assert (best.winner.name, best.gain, [one.name for one in best.ties]) == (winner, gain, ties)


def test_only_cases_that_differ_in_nothing_else_are_compared():
    other_suite = [replace(one, case=f"more/{one.case}") for one in sweep({8: 15})]
    others = sweep({8: 15}, dtype="int32") + sweep({8: 15}, "S=(9,)") + sweep({8: 15}, op="b::b")
    untimed = sweep({1: 0}) + sweep({2: 1}, escapes_stream=True)
    assert best_block_dims(sweep({None: 60}) + other_suite + others + untimed) == []


def test_a_block_dim_that_fails_at_any_size_is_never_advised(tmp_path):
    wrong = replace(checked("tail-bd40", "failed", findings=(runs.TAIL,)), block_dim=40, blocks=40)
    page = runs.single(tmp_path, [*sweep({None: 60, 8: 30, "vector": 15}), wrong])
    row = "| 60 µs | 8; faster, but fails a case: vector (40) | 30 µs | 2.00× |"
    assert row in page.with_name("summary.md").read_text()


def test_nor_is_one_with_a_known_fault_that_the_others_lack():
    def winner(*excused):
        known = [replace(checked(f"tail-bd{one}", "xfailed"), block_dim=one) for one in excused]
        (best,) = best_block_dims([*sweep({None: 60, 8: 30, "vector": 15}), *known])
        return best.winner.result.block_dim

    assert (winner("vector"), winner(8, "vector")) == (8, "vector")


def test_the_summary_and_the_page_give_both_times_and_the_gain(tmp_path):
    results = sweep({None: 5, 8: 5}, "S=(9,)") + sweep({None: 60, 1: 240, 8: 15})
    page = runs.single(tmp_path, results)
    summary = page.with_name("summary.md").read_text()
    assert "<details open><summary>Best blockDim: beats the op's own choice in 1 of 2" in summary
    assert "cases (simulated)" in summary
    assert summary.index("| 60 µs | 8 | 15 µs | 4.00× |") < summary.index("| 5 µs | none |")
    assert "| bench-float16-S=(1000,)-abcd | 60 µs |" in summary
    table = page.read_text().partition('id="block-dims"')[2].partition("</table>")[0]
    assert all(text in table for text in (">60 µs<", ">15 µs<", ">4.00×<", "simulated"))


@pytest.mark.parametrize("device", [MODEL, CARD], ids=["simulated", "card"])
def test_each_export_has_the_best_and_says_if_it_is_simulated(tmp_path, capsys, device):
    results = sweep({None: 60, "vector": 15}, device=device)
    Nights(tmp_path, device).record(results + sweep({None: 5, 8: 6}, "S=(9,)", device=device))
    printed = export(tmp_path, capsys, "json")
    rows = json.loads(printed.out)
    facts = ("sizes", "block_dim", "time_us", "own_time_us", "gain", "simulated")
    assert [tuple(map(row.get, facts)) for row in rows] == [
        ("S=(1000,)", 40, 15, 60, 4, device.simulated),
        ("S=(9,)", None, 5, 5, 1, device.simulated),
    ]
    assert list(csv.DictReader(io.StringIO(export(tmp_path, capsys, "csv").out))) == [
        {key: "" if value is None else str(value) for key, value in row.items()} for row in rows
    ]
    assert ("simulated" in printed.err) == device.simulated
    assert ("Note: simulated" in export(tmp_path, capsys, "cpp").out) == device.simulated


def test_an_op_that_has_taken_the_table_gets_it_back(tmp_path, capsys):
    Nights(tmp_path, MODEL).record(sweep({None: 15, 1: 60, 8: 15.2}))
    [row] = json.loads(export(tmp_path, capsys, "json").out)
    assert (row["block_dim"], row["beats_own"], row["gain"]) == (8, False, 1)


def test_a_run_with_no_sweep_says_how_to_get_one(tmp_path, capsys):
    Nights(tmp_path, MODEL).record(sweep({None: 60}))
    assert cli.main(["block-dims", "--reports", str(tmp_path)]) == 2
    assert "block_dim = [1, 8" in capsys.readouterr().err


def test_users_text_is_no_formula_in_the_csv(hostile, capsys):
    text = export(hostile.parents[2], capsys, "csv").out
    assert {row["op"] for row in csv.DictReader(io.StringIO(text))} == {f"'{runs.HOSTILE}"}


def test_the_header_compiles_and_finds_the_exact_case_or_the_nearest(tmp_path, capsys):
    odd = '"*/ 加 ??/\n#error\\'
    results = [
        *sweep({None: 60, 2: 15}, "S=(8, 2048)", "a::add"),
        *sweep({None: 60, 3: 15}, "S=(2048, 8)", "a::add"),
        *sweep({None: 60, "vector": 15}, "S=(1024, 1024)", "a::add"),
        *sweep({None: 15, 8: 60}, "S=(64,)", "a::add"),
        *sweep({None: 60, 4: 15}, "S=(8, 2048)", "a::add", "float32"),
        *sweep({1: 60, 5: 15}, "M=1, N=4096", "a_add"),  # a name that collides in C++
        *sweep({1: 60, 6: 15}, "M=64, N=64", "a_add"),
        *sweep({1: 60, 9: 15}, "M=64, N=64, dim=-1, bias=float32[2, 3]", "a_add"),
        *sweep({1: 60, 10: 15}, f"mode={odd}", odd, odd),
    ]
    Nights(tmp_path, replace(MODEL, name=odd)).record(results)
    (tmp_path / "table.h").write_text(export(tmp_path, capsys, "cpp").out)
    expected = {
        'for_a_add("float16", {8, 2048}, 7)': 2,
        'for_a_add("float16", {2048, 8}, 7)': 3,
        'for_a_add("float16", {2, 4, 3000}, 7)': 2,
        'for_a_add("float16", {1 << 20}, 7)': 40,
        'for_a_add("float16", {0}, 7)': 7,  # nearest to where its own choice won
        'for_a_add("float32", {1 << 20}, 7)': 4,
        'for_a_add("int8", {8, 2048}, 7)': 7,
        'for_a_add_2("float16", {2, 2048}, 7)': 5,
        'for_a_add_2("float16", {64, 64}, 7)': 6,
        'for_a_add_2("float16", {1, 4096}, 7, "dim=-1, bias=float32[2, 3]")': 9,
        f'for_error(R"({odd})", {{}}, 7)': 10,
        "kSimulated": 1,
    }
    prints = "".join(f'std::printf("%u ", unsigned({call}));\n' for call in expected)
    (tmp_path / "main.cpp").write_text(
        '#include "table.h"\n#include <cstdio>\nusing namespace opharness::block_dims;\n'
        f"int main() {{\n{prints}}}\n"
    )
    build = ["g++", "-std=c++11", "-Wall", "-Wextra", "-Wpedantic", "-Werror", "main.cpp"]
    subprocess.run(build, cwd=tmp_path, check=True)
    found = subprocess.check_output([tmp_path / "a.out"]).split()
    assert dict(zip(expected, map(int, found), strict=True)) == expected
