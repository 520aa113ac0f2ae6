import json
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from opharness import load_history
from opharness.errors import UserError
from opharness.history import RunWriter, check_baseline, find_run, judge, read_run
from opharness.history.open_items import open_items
from opharness.history.store import digest
from opharness.history.store.acceptances import add_acceptances, read_acceptances
from opharness.history.store.index import read_index
from opharness.history.store.records import store_run
from tests.history.nights import ADD, CARD, Nights, checked, statuses, timed


def start(reports):
    writer = RunWriter(reports, reports.parent, {"seed": 0})
    writer.describe(replace(writer.info, device=CARD, ops=(ADD,), planned=1))
    return writer


def times(reports):
    return load_history(reports)["time_us"].tolist()


def test_a_run_reads_back_as_written(reports):
    results = (checked("小 <b>\u2028", "failed"), timed(12.5))
    writer = start(reports)
    for result in results:
        writer.append(result)
    assert read_run(writer.path).info.status == "running"
    writer.finish("complete")
    run = read_run(reports / "latest")
    assert (run.results, run.info.device, run.info.status) == (results, CARD, "complete")
    record = json.loads((writer.path / "run.json").read_text())
    assert (record["format"], record["chip"], record["versions"]) == (1, CARD.name, {"cann": "8.2"})


def test_the_commit_is_recorded(reports, tmp_path):
    git = ["git", "-C", tmp_path, "-c", "user.name=t", "-c", "user.email=t@example.org"]
    subprocess.run([*git, "init", "-q"], check=True)
    assert read_run(start(reports).path).info.commit is None
    subprocess.run([*git, "commit", "-q", "--allow-empty", "--no-gpg-sign", "-m", "x"], check=True)
    head = subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()
    assert read_run(start(reports).path).info.commit == head
    (tmp_path / "suites").mkdir()
    for name, dirty in (("notes.toml", False), ("suites/draft.toml", True)):
        (tmp_path / name).touch()
        assert RunWriter(reports, tmp_path, {}, suites=tmp_path / "suites").info.dirty == dirty


def test_a_run_cut_at_any_byte_keeps_its_whole_lines(nights, reports):
    path = nights.record([timed(1, "a"), timed(2, "b")], status="running") / "results.jsonl"
    content = path.read_bytes()
    for size in [*range(0, len(content), 61), len(content) - 1]:
        path.write_bytes(content[:size])
        verdict = judge(reports, nights.path)
        assert len(verdict.series) == content[: size + 1].count(b"\n")
        assert verdict.exit_status == 1 and "unfinished" in verdict.headline
        assert "damaged" not in verdict.headline


def test_a_full_disk_is_told_and_loses_nothing(reports):
    script = """if True:
        import resource, sys
        from pathlib import Path
        from opharness.errors import UserError
        from opharness.history import judge
        from tests.history.nights import timed
        from opharness.history import RunWriter
        reports = Path(sys.argv[1])
        writer = RunWriter(reports, reports.parent, {})
        resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))
        try:
            for count in range(100):
                writer.append(timed(10, str(count)))
        except UserError as error:
            print(count, len(judge(reports, writer.path).series), error)
    """
    root = Path(__file__).parents[3]
    output = subprocess.check_output(
        [sys.executable, "-B", "-c", script, reports], cwd=root, text=True
    )
    written, judged, message = output.split(" ", 2)
    assert "results.jsonl" in message and "Free some space" in message
    assert int(written) == int(judged) == len(times(reports)) > 0
    assert (reports / "latest/results.jsonl").read_bytes().endswith(b"}\n")


def test_runs_at_once_are_all_kept(reports):
    def night(number):
        writer = start(reports)
        writer.append(timed(100, f"case{number}"))
        writer.finish("complete")
        return len(judge(reports, writer.path).series)

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(night, range(6))) == [1] * 6
    assert len(times(reports)) == 6
    assert read_run(reports / "latest").info.status == "complete"


def test_a_damaged_index_is_rebuilt(nights, reports):
    nights.past([1, 2, 3])
    assert times(reports) == [1, 2, 3]
    index = reports / "history.db"
    sound = index.read_bytes()
    for damaged in (b"", b"rubbish" * 999, sound[:5000], sound[:4096] + bytes(len(sound) - 4096)):
        index.write_bytes(damaged)
        assert times(reports) == [1, 2, 3]
    for change in (
        "UPDATE runs SET points = substr(points, 1, 20)",
        "UPDATE series SET key = replace(key, 'big', 'bog')",
        "DELETE FROM series",
        "DELETE FROM runs",
        "DROP TABLE runs",
        "DELETE FROM standings",
        "PRAGMA user_version = 77",
        "UPDATE runs SET header = NULL",
        "UPDATE series SET key = '[1]'",
    ):
        with closing(sqlite3.connect(index)) as database, database:
            database.execute(change)
        frame = load_history(reports)
        assert (frame["time_us"].tolist(), set(frame["case"])) == ([1, 2, 3], {"big"})


def test_a_fault_in_the_code_does_not_cost_the_index(nights, reports):
    nights.past([1])
    read_index(reports)
    calls = []

    def faulty(runs):
        calls.append(runs)
        raise KeyError("a bug")

    with pytest.raises(KeyError):
        read_index(reports, faulty)
    assert len(calls) == 1  # and not again after a rebuild


def test_rows_of_another_version_are_made_again(nights, reports, monkeypatch):
    nights.run([timed(1, cache="warm")])
    monkeypatch.setattr("opharness.history.store.points._CACHES", {"warm": 7})
    assert read_index(reports).entries[0].points["cache"] != 7
    monkeypatch.setattr(digest, "VERSION", digest.VERSION + 1)
    assert read_index(reports).entries[0].points["cache"] == 7


def test_the_index_follows_the_folders(nights, reports):
    nights.past([1, 2, 3])
    assert times(reports) == [1, 2, 3]
    shutil.rmtree(nights.path)
    assert times(reports) == [1, 2]


def test_a_damaged_run_or_line_costs_only_itself(nights, reports):
    nights.past([1])
    (nights.path / "run.json").write_text("{")
    results = nights.record([timed(2)]) / "results.jsonl"
    results.write_bytes(b'\0\xff\n[1]\n{"op": 3}\n' + results.read_bytes())
    verdict = judge(reports, nights.path)
    assert "3 lines cannot be read" in verdict.reasons[0]
    assert "run.json is damaged" in verdict.doubts[0]
    assert times(reports) == [2]


@pytest.mark.parametrize("name", ["run.json", "accepted.jsonl"])
def test_a_newer_format_is_refused_and_left_alone(nights, reports, command, name):
    nights.time(100)
    path = (nights.path if name == "run.json" else reports) / name
    path.write_text('{"format": 2}\n')
    before = path.read_bytes()
    status, output = command("regressions")
    assert status == 2 and f"{name} is in format 2" in output and "Upgrade" in output
    assert path.read_bytes() == before


def test_format_1_stays_readable(reports):
    """The files in format_1/ are as the first release wrote them. Never make them again."""
    shutil.copytree(Path(__file__).parent / "format_1", reports)
    assert sorted(times(reports)) == [50, 65, 99.5, 100, 130]
    (slowdown,) = open_items(reports).slowdowns  # the other was accepted
    assert (slowdown.key.case, round(slowdown.change, 2)) == ("big", 0.3)
    latest = find_run(reports)
    assert statuses(judge(reports, latest)) == ["newly failing", "slower"]
    assert read_run(latest).results[0].findings[0].message == "is wrong in 8 of 1,000 elements"


def test_format_1_is_written_as_it_was(reports):
    old = Path(__file__).parent / "format_1"
    for folder in (old / "runs").iterdir():
        copy = store_run(reports, read_run(folder).info, {})
        was, now = (json.loads((one / "run.json").read_text()) for one in (folder, copy))
        assert was.items() <= now.items()
        assert len(read_run(folder).results) == (folder / "results.jsonl").read_text().count("\n")
    add_acceptances(reports, read_acceptances(old))
    assert (reports / "accepted.jsonl").read_text() == (old / "accepted.jsonl").read_text()


def test_runs_are_found_by_name(nights, reports):
    first, second = nights.record([]), nights.record([])
    assert find_run(reports) == second
    assert find_run(reports, "previous") == find_run(reports, "20250301") == first
    with pytest.raises(UserError, match="fits several runs"):
        find_run(reports, "2025")
    with pytest.raises(UserError, match="not a run folder"):
        check_baseline(reports)


def test_a_baseline_stays_put_when_latest_moves(reports):
    first = start(reports)
    first.finish("complete")
    baseline = check_baseline(reports / "latest")
    second = start(reports)
    second.finish("complete")
    assert (baseline, find_run(reports)) == (first.path, second.path)


def test_a_baseline_of_latest_is_never_a_run_that_is_still_going(reports):
    first = start(reports)
    first.append(timed(1))
    first.finish("complete")
    second = start(reports)
    assert (find_run(reports), check_baseline(reports / "latest")) == (second.path, first.path)


def test_latest_recovers_from_being_copied_as_a_folder(reports):
    (reports / "latest").mkdir(parents=True)
    writer = start(reports)
    writer.finish("complete")
    assert (reports / "latest").resolve() == writer.path


def test_load_history(nights, reports):
    reports.mkdir()
    assert load_history(reports).empty
    nights.time(100)
    nights.run([timed(150, card="a:1")], again=lambda: [timed(101)])
    row = load_history(str(reports)).iloc[1]
    assert (row["op"], row["case"], row["device"], row["cann"]) == (ADD, "big", CARD.name, "8.2")
    assert (row["time_us"], row["remeasured_us"], row["date"].day) == (150, 101, 2)


def test_load_history_finds_the_projects_reports(tmp_path, monkeypatch):
    (tmp_path / "pyproject.toml").write_text('[tool.opharness]\nreports = "nightly"')
    Nights(tmp_path / "nightly").past([7])
    monkeypatch.chdir(tmp_path / "nightly/runs")
    assert load_history()["time_us"].tolist() == [7]
