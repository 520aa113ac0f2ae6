"""A reference, inputs or compare function that never returns, or raises what is no Exception."""

import pytest

from opharness.errors import UserError
from opharness.runner import case_runner
from tests.device.conftest import Bench


def suite_with(bench, role, function):
    if role == "reference":
        return bench.suite("sound", reference=f"subjects:{function}")
    return bench.suite("sound", f'{role} = "subjects:{function}"')


@pytest.mark.parametrize("role", ["reference", "inputs", "compare"])
@pytest.mark.parametrize(
    ("function", "kind", "words"),
    [("skip", "Skipped", "needs scipy"), ("leave", "SystemExit", "no more")],
)
def test_a_skip_or_an_exit_is_the_suites_error(bench, role, function, kind, words):
    [error] = bench.run(suite_with(bench, role, function)).errors

    assert error.check == "suite"
    assert f"raised {kind}" in error.message and words in error.message


@pytest.mark.parametrize("role", ["reference", "inputs", "compare"])
def test_a_crash_is_not_blamed_on_the_op(bench, role):
    [error] = bench.run(suite_with(bench, role, "abort")).errors

    assert error.check == "suite" and "SIGABRT" in error.message


def test_a_skip_on_import_names_its_line(bench):
    (bench.project.root / "picky.py").write_text("import pytest\npytest.importorskip('nothing')\n")

    with pytest.raises(UserError, match=r"(?s)Skipped: could not import 'nothing'.*picky.py:2"):
        bench.suite("sound", reference="picky:f")


def test_a_skip_in_the_op_is_its_refusal(bench):
    [error] = bench.run(bench.suite("skips")).errors

    assert (error.check, error.message) == ("call", "raised Skipped: needs scipy")


def test_a_hang_stops_the_cases_of_its_op_and_of_no_other(project, monkeypatch):
    monkeypatch.setattr(case_runner, "WORK_LIMIT_S", 2)
    bench = Bench(project)
    suite = bench.suite("sound", "timeout = 0.2", "subjects:hang")

    first, second = bench.run(suite), bench.run(suite, "repeats")
    monkeypatch.undo()

    assert (first.outcome, [one.check for one in first.errors]) == ("failed", ["suite"])
    assert "subjects.py:" in first.errors[0].message
    assert second.outcome == "not_run" and f"hung in {first.case}" in second.reason
    assert bench.run(bench.suite("sound_composite")).outcome == "passed"
