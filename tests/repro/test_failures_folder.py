import os
import zipfile

import pytest

from opharness.repro import failures_folder
from opharness.repro.failures_folder import COMPARATOR, INPUTS, SCRIPT, FailuresFolder


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    monkeypatch.setattr(failures_folder, "MOST_FOLDERS", 3)
    monkeypatch.setattr(failures_folder, "MOST_BYTES", 10_000)


def save(run, label, day=None, size=10):
    """On a day of 1970, or now."""
    with run.adding(label, "0123abcd") as folder:
        (folder / INPUTS).write_bytes(bytes(size))
        with zipfile.ZipFile(folder / COMPARATOR, "w") as archive:
            archive.writestr(SCRIPT, "print()")
        (folder / SCRIPT).write_text("print()")
        for file in folder.iterdir() if day else ():
            os.utime(file, (day * 86400, day * 86400))
    return folder


def labels(path):
    return sorted(one.name.removesuffix("-0123abcd") for one in path.iterdir())


def test_the_oldest_go_first(tmp_path):
    for day, label in enumerate("edcba", start=1):
        save(FailuresFolder(tmp_path), label, day)

    assert labels(tmp_path) == ["a", "b", "c"]


def test_bytes_are_bounded_too(tmp_path):
    for day, label in enumerate("abc", start=1):
        save(FailuresFolder(tmp_path), label, day, size=6000)

    assert labels(tmp_path) == ["c"]


def test_what_any_worker_of_this_run_saved_stays(tmp_path):
    save(FailuresFolder(tmp_path), "old", 1)
    last_worker = FailuresFolder(tmp_path)
    for label in "abcd":
        save(FailuresFolder(tmp_path), label)

    assert "old" not in labels(tmp_path)
    kept = labels(tmp_path)
    save(last_worker, "e", size=20_000)

    assert labels(tmp_path) == [*kept, "e"]


def test_what_a_run_that_is_still_going_saved_stays_until_it_ends(tmp_path):
    slow = FailuresFolder(tmp_path)
    save(slow, "a", 1)
    for day, label in enumerate("bcd", start=2):
        save(FailuresFolder(tmp_path), label, day)
    assert labels(tmp_path) == ["a", "b", "c", "d"]

    del slow
    save(FailuresFolder(tmp_path), "e")

    assert labels(tmp_path) == ["c", "d", "e"]


def test_what_the_user_made_or_changed_stays(tmp_path):
    (save(FailuresFolder(tmp_path), "noted", 1) / "notes.txt").touch()
    (save(FailuresFolder(tmp_path), "edited", 2) / SCRIPT).write_text("print(1)")
    os.utime(tmp_path / "edited-0123abcd" / SCRIPT, (0, 0))
    save(FailuresFolder(tmp_path), "x", 3).rename(tmp_path / "renamed")
    (tmp_path / "link-0123abcd").symlink_to("renamed")
    (tmp_path / "file-0123abcd").touch()

    for day, label in enumerate("abcd", start=4):
        save(FailuresFolder(tmp_path), label, day)

    assert labels(tmp_path) == ["b", "c", "d", "edited", "file", "link", "noted", "renamed"]
