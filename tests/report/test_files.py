import csv
import json
import math
import re
import subprocess
import sys
from dataclasses import replace
from datetime import timedelta

import pytest

from opharness import cli, wording
from opharness.check_table import Check
from opharness.history.failure_groups import group_failures, group_warnings
from opharness.history.store.records import to_record
from opharness.report import tables
from opharness.results import Finding, WrongMap
from opharness.wording import MODELLED
from tests.history.nights import ADD, CARD, FIRST_NIGHT, Nights, checked, timed
from tests.report.runs import HOSTILE, RERUN, TAIL, benchmarks, single


def read(page, name="report.html"):
    return page.with_name(name).read_text(encoding="utf-8")


def csv_rows(page):
    with page.with_name("results.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_the_summary_has_the_verdict_the_failure_and_the_caveat(eventful):
    summary = read(eventful, "summary.md")
    assert summary.startswith("## ❌ opharness: 2 ops: 1 newly failing, 1 slower")
    assert "| npu::matmul | slower |" in summary
    assert summary.count("is wrong in 8 of 1,000 elements") == 1
    assert f"```\n{RERUN}\n```" in summary
    assert MODELLED in summary


def test_the_csv_has_every_result_with_its_rates(eventful):
    rows = csv_rows(eventful)
    assert len(rows) == len(read(eventful, "results.jsonl").splitlines())
    row = next(row for row in rows if (row["op"], row["case"]) == (ADD, "bench-1000-bd8"))
    assert (row["block_dim"], row["bytes_moved"], row["time_us"]) == ("8", "6000", "10.0")
    assert (float(row["bytes_per_s"]), float(row["speed_up"])) == pytest.approx((6e8, 2))
    assert rows[0]["time_us"] == ""
    assert row.keys() >= to_record(timed(1)).keys() - {"pair", "work"}


def test_users_text_stays_text_in_the_csv(hostile):
    rows = csv_rows(hostile)
    assert rows[0]["op"] == f"'{HOSTILE}"
    assert not [cell for row in rows for cell in row.values() if cell.startswith(tuple("=+-@"))]


def test_users_text_stays_text_in_the_summary(hostile):
    before, command, after = read(hostile, "summary.md").split("````")
    assert HOSTILE in command
    prose = before + after
    assert "加法" in prose
    assert set(re.findall(r"</?(\w+)", prose)) == {"details", "summary"}
    assert not re.search(r"(?<!\\)[\[$]", prose)
    rows = [line for line in prose.splitlines() if line.startswith("|")]
    assert {len(re.findall(r"(?<!\\)\|", row)) for row in rows} == {4, 6}  # 6 for blockDims


def test_a_cards_report_does_not_say_simulated(tmp_path):
    page = single(tmp_path, benchmarks(CARD), CARD)
    assert "<svg" in read(page)
    assert not re.search("simulated|modelled", read(page) + read(page, "summary.md"))


@pytest.mark.parametrize(
    ("results", "status", "tone"),
    [
        ([checked("a")], "complete", "good"),
        ([], "complete", "bad"),
        ([checked("a", "skipped")], "complete", "bad"),
        ([checked("a", values="no_reference")], "complete", "warn"),
        ([checked("a"), checked("b", "not_run")], "complete", "bad"),
        ([checked("a")], "running", "bad"),
        ([checked("a", "failed")], "complete", "bad"),
    ],
)
def test_only_a_finished_run_with_passes_looks_good(tmp_path, results, status, tone):
    assert f'<h1 class="{tone}">' in read(single(tmp_path, results, CARD, status=status))


def test_a_large_run_shows_what_matters_and_says_what_it_left_out(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "MOST_ROWS", 20)
    results = [each for n in range(5) for each in benchmarks(CARD, f"npu::op{n}")]
    findings = [
        replace(TAIL, cause=str(n), message="wrong " * 500, wrong_map=None) for n in range(120)
    ]
    results += [
        checked(f"case-{n}", "failed", "npu::op3", findings=(finding,))
        for n, finding in enumerate(findings)
    ]
    results.append(checked("lone", "failed", "npu::op4", findings=(TAIL,)))
    page = Nights(tmp_path).record(results) / "report.html"
    assert cli.main(["report", "--reports", str(tmp_path), "--plots", "1"]) == 0
    html = read(page)
    assert re.findall(r"<figcaption><b>(.*?)</b>", html) == ["npu::op3"] * 2
    assert "npu::op4 is wrong in 8" in html
    for left_out in ("21 more causes", "4 more ops", "10 more rows", "131 more rows"):
        assert f"{left_out} left out" in html
    assert len(read(page, "summary.md")) < 10_000
    assert len(csv_rows(page)) == len(results)


def test_zero_huge_and_missing_figures_are_drawn(tmp_path):
    odd = [0.0, 1e-9, math.nan, math.inf, 1e15, 3.0]
    results = [
        replace(
            each,
            allowance_used=value,
            timing=replace(each.timing, time_us=value, low_us=math.nan, peak_bytes_per_s=0.0),
        )
        for each, value in zip(benchmarks(CARD), odd, strict=True)
    ]
    results.append(checked("a", "failed", findings=(replace(TAIL, wrong_map=WrongMap((0,), ())),)))
    Nights(tmp_path).record(results)
    html = read(single(tmp_path, results, CARD, started=FIRST_NIGHT + timedelta(1), tag="next"))
    assert html.count("<svg") >= 4
    assert not re.search(r"\b(nan|inf)\b", html[html.index("<main>") :])


def test_the_command_redraws_a_damaged_run_with_no_torch_or_pytest(tmp_path):
    page = single(tmp_path, [checked("a"), timed(5.0)], CARD)
    page.unlink()
    with page.with_name("results.jsonl").open("a") as results:
        results.write(
            "not json\n" + json.dumps(to_record(checked("b")) | {"findings": [3]}) + "\n{"
        )
    script = (
        "import sys; from opharness.cli import main; status = main(sys.argv[1:]); "
        "assert not {'torch', 'pytest', 'matplotlib'} & set(sys.modules); sys.exit(status)"
    )
    command = [sys.executable, "-c", script, "report", "--reports", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    assert str(page) in done.stdout
    assert "cannot be read" in read(page)


def test_the_command_says_when_there_is_no_run(tmp_path, capsys):
    assert cli.main(["report", "--reports", str(tmp_path)]) == 2
    assert "There is no run in" in capsys.readouterr().err


def test_a_separate_error_is_a_cause_too():
    view = Finding(Check.LAYOUTS, "error", "ignores strides", "strides", separate=True)
    results = [checked(name, "failed", findings=(TAIL, view)) for name in ("one", "other")]
    groups = group_failures(results)
    assert [(group.finding, len(group.members)) for group in groups] == [(TAIL, 2), (view, 2)]


def test_failures_group_by_their_first_error_and_the_shrunk_one_leads():
    warning = Finding(Check.VACUOUS, "warning", "would pass zeros")
    results = [
        checked("plain", "failed", findings=(warning, replace(TAIL, details=()))),
        checked("other", "failed", findings=(replace(TAIL, cause="nan"), TAIL)),
        checked("shrunk", "failed", findings=(TAIL,), elements=99),
        checked("known", "xfailed", findings=(TAIL, warning, warning)),
    ]
    groups = group_failures(results)
    assert [[each.case for each in group.members] for group in groups] == [
        ["shrunk", "plain"],
        ["other"],
    ]
    assert groups == group_failures(reversed(results))
    assert [(len(group.members), group.finding) for group in group_warnings(results)] == [
        (2, warning)
    ]


@pytest.mark.parametrize(
    ("us", "text"),
    [(0.5, "0.5 µs"), (999.4, "999 µs"), (999.7, "1 ms"), (2.5e9, "2,500 s"), (float("nan"), "")],
)
def test_durations_take_the_unit_that_fits(us, text):
    assert wording.duration(us) == text
