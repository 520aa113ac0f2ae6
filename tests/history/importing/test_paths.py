import json
from datetime import date, timedelta

import pytest

from opharness import load_history
from opharness.errors import UserError
from opharness.history import judge, read_run
from opharness.history.importing.csv_table import Dialect
from opharness.history.importing.paths import import_paths
from opharness.history.open_items import accept
from opharness.history.store.run_folders import run_folders
from tests.history.nights import (
    ADD,
    CARD,
    FIRST_NIGHT,
    MODEL,
    Nights,
    checked,
    ops_with,
    statuses,
    timed,
)


@pytest.fixture
def add(reports):
    return lambda *paths, device=None: import_paths(reports, paths, Dialect(), device)


def sheet(folder, times, op="add", case="big"):
    days = (date(2025, 1, 1) + timedelta(days=day) for day in range(len(times)))
    rows = (f"{day},{op},{case},{time}\n" for day, time in zip(days, times, strict=True))
    path = folder / "old.csv"
    path.write_text("date,op,case,time_us\n" + "".join(rows))
    return path


def test_regressions_come_from_a_csv_alone(tmp_path, reports, command):
    path = sheet(tmp_path, [100, 101, 99] * 6 + [120, 121, 119] * 2, "../../x", "<b>/../y")
    status, output = command("import", path, "--gate")
    assert status == 1 and "added 24 timings in 24 runs" in output
    assert (reports / "latest/report.html").is_file()
    (reports / "history.db").unlink()
    (found,) = json.loads(command("regressions", "--json")[1])
    assert (found["op"], found["case"], found["since"]) == ("../../x", "<b>/../y", "2025-01-19")
    assert found["change"] == pytest.approx(0.2, abs=0.005)
    assert sorted(tmp_path.iterdir()) == [path, reports]


def test_a_csv_adds_only_what_is_new(tmp_path, reports, add):
    add(sheet(tmp_path, [1, 2, 2]))
    assert add(sheet(tmp_path, ["1.0", 2, 2])).changed == []
    add(sheet(tmp_path, [1, 2, 2, 3]))
    assert load_history(reports)["time_us"].tolist() == [1, 2, 2, 3]


def test_repeats_are_one_point_and_later_hours_another(tmp_path, reports, add):
    path = tmp_path / "old.csv"
    rows = ["2025-01-01 18:00,a,b,9", *(f"2025-01-01,a,b,{time}" for time in (1, 2, 6))]
    path.write_text("\n".join(["date,op,case,time_us", *rows]))
    add(path)
    add(path)
    assert load_history(reports)["time_us"].tolist() == [2, 9]


def test_runs_continue_the_series_of_a_csv_for_their_device(tmp_path, nights, add):
    add(sheet(tmp_path, [100, 101, 99] * 4), device=CARD.name)
    (slowdown,) = nights.time(110).slowdowns
    assert slowdown.key.op == nights.open()[0].key.op == ADD


def test_another_machines_runs_and_acceptances_come_once(tmp_path, reports, nights, add):
    other = Nights(tmp_path / "other")
    other.time(100)
    other.time(130)
    accept(other.reports, ADD, "needed")
    assert add(other.reports).messages == ("added 2 runs",)
    assert add(other.reports, other.path).messages == ("nothing new",)
    assert load_history(reports)["time_us"].tolist() == [100, 130]
    assert nights.open() == []
    assert len((reports / "accepted.jsonl").read_text().splitlines()) == 1


def test_a_run_that_grew_is_updated(tmp_path, reports, add):
    path = Nights(tmp_path / "other").record([timed(1, "a"), timed(2, "b")])
    lines = (path / "results.jsonl").read_text()
    (path / "results.jsonl").write_text(lines[:-20])
    add(path)
    (path / "results.jsonl").write_text(lines)
    add(path)
    assert load_history(reports)["time_us"].tolist() == [1, 2]


@pytest.mark.parametrize("name", ["../../out", "/out", "..", ".hidden", "", "a\0b"])
def test_an_id_never_leads_out_of_reports(tmp_path, reports, add, name):
    info = Nights(tmp_path / "other").record([timed(1)]) / "run.json"
    info.write_text(json.dumps(json.loads(info.read_text()) | {"id": name}))
    assert add(info.parent).changed[-1].resolve().parent == reports / "runs"
    assert add(info.parent).changed == []
    assert len(load_history(reports)) == 1


def test_a_refusal_imports_nothing(tmp_path, reports, add):
    other = Nights(tmp_path / "other")
    other.past([1, 2])
    (other.path / "run.json").write_text('{"format": 9}')
    with pytest.raises(UserError, match="format 9"):
        add(sheet(tmp_path, [1]), other.reports)
    assert not reports.exists()


def shard(folder, index, night, results, minutes=0, **info):
    started = FIRST_NIGHT + timedelta(days=night, minutes=minutes + index)
    machine = Nights(folder, MODEL)
    return machine.record(results, shard=(index, 2), started=started, commit=f"c{night}", **info)


def on_model(time_us, op):
    return timed(time_us, op=op, device=MODEL)


def test_shards_make_one_night_with_one_verdict(tmp_path, reports, add):
    shard(tmp_path / "in/1", 1, 0, [on_model(100, ADD), on_model(5, "npu::gone")])
    shard(tmp_path / "in/2", 2, 0, [on_model(100, "npu::mul")])
    add(tmp_path / "in")
    late = shard(tmp_path / "1", 1, 1, [on_model(120, ADD)])
    early = shard(tmp_path / "2", 2, 1, [checked("a", "failed", "npu::mul", MODEL)])
    half = judge(reports, add(early).changed[-1])
    assert not ops_with(half, "missing") and "Of 2 shards, this night lacks 1." in half.reasons[0]
    whole = judge(reports, add(late).changed[-1])
    assert (statuses(whole), statuses(whole, "npu::mul")) == (["slower"], ["newly failing"])
    assert ops_with(whole, "missing") == ("npu::gone",)
    assert len(read_run(reports / "latest").results) == len(run_folders(reports)) == 2
    assert add(tmp_path / "in", late, early).changed == []


def test_shards_that_shared_the_reports_folder_count_once(reports, add):
    for minutes in (0, 10):  # two nights of one commit, close together
        shard(reports, 1, 0, [on_model(100, ADD)], minutes)
        shard(reports, 2, 0, [on_model(100, "npu::mul")], minutes)
    add(reports)
    history = load_history(reports)
    assert (len(history), history["run"].nunique()) == (4, 2)
    assert add(reports).changed == []


def test_a_retried_shard_completes_its_night(tmp_path, reports, add):
    shard(tmp_path / "in", 1, 0, [on_model(100, ADD)])
    shard(tmp_path / "in", 2, 0, [checked("big", "not_run", "npu::mul")], status="interrupted")
    assert read_run(add(tmp_path / "in").changed[-1]).info.status == "interrupted"
    shard(tmp_path / "in", 2, 0, [on_model(100, "npu::mul")], minutes=30)
    night = read_run(add(tmp_path / "in").changed[-1])
    assert [result.outcome for result in night.results] == ["passed", "passed"]
    assert night.info.whole
