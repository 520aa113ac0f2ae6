"""Recording again merges, and overwrites no edit."""

import pytest

from opharness.capture.suite_file import RecordedSuite
from opharness.errors import UserError
from opharness.suite.reading.toml import read_toml


def record(path, *names):
    file = RecordedSuite(path, 'op = "my_op"\n')
    for name in (one for one in names if not file.was_deleted(one)):
        file.add(name, "模型.py:1", {"x": {"shape": [4], "range": [0, 1]}}, path.parent)
        file.count(name, "count", 10)
        file.time(name)
    file.save()
    return {one["id"]: one for one in read_toml(path)["call"]}


@pytest.mark.parametrize(("start", "line_end"), [("", "\n"), ("\ufeff", "\r\n")])
def test_counts_add_up_and_every_edit_stays(tmp_path, start, line_end):
    path = tmp_path / "my_op.toml"
    record(path, "deleted", "ranged", "counted", "untimed")
    head, _, ranged, counted, untimed = path.read_text().split("[[call]]")
    parts = (
        f"{head}timeout = 5  # 秒\n",
        ranged.replace("[0, 1]", "[0,   9]"),
        counted.replace("count = 10", "count = 77"),
        untimed.replace("benchmark = true\n", "") + "[checks]\nleaks = false",
    )
    edited = start + "[[call]]".join(parts).replace("\n", line_end)
    path.write_bytes(edited.encode())

    calls = record(path, "deleted", "ranged", "counted", "untimed", "new")

    counts = {name: one["count"] for name, one in calls.items()}
    assert counts == {"ranged": 20, "counted": 77, "untimed": 20, "new": 10}
    assert [name for name, one in calls.items() if not one.get("benchmark")] == ["untimed"]
    text = path.read_bytes().decode()
    assert text.startswith(edited.replace("count = 10", "count = 20"))
    assert text.count("\n") == text.count(line_end)


def test_a_damaged_memo_is_named_and_nothing_is_written(tmp_path):
    record(path := tmp_path / "my_op.toml", "one")
    (tmp_path / "my_op.recorded/written.json").write_text("<<<<<<< HEAD")
    with pytest.raises(UserError, match=r"written\.json is damaged"):
        record(path, "two")
    assert len(read_toml(path)["call"]) == 1
