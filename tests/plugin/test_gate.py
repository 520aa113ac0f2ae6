"""What pytest puts on record for the judge."""

import pytest

from tests.plugin.test_collection import TWO_OPS


@pytest.mark.parametrize(
    "flag", ["--opharness-gate", "--opharness-strict", "--opharness-against=HEAD"]
)
def test_a_gate_without_the_plugin_is_a_usage_error(project, flag):
    project.write("test_own.py", "def test_own():\n    pass\n")

    run = project.pytester.runpytest_subprocess(flag)

    assert run.ret == pytest.ExitCode.USAGE_ERROR
    run.stderr.fnmatch_lines([f"*{flag.partition('=')[0]}*Add --opharness*"])


@pytest.mark.parametrize(
    "file, arguments", [("conftest.py", ()), ("ops.py", ("-n1",))], ids=["conftest", "worker"]
)
def test_a_run_that_dies_at_load_is_latest_and_red(project, file, arguments):
    project.ops(TWO_OPS)
    project.write(file, "import no_such_module\n")

    run = project.check(*arguments)

    assert run.ret != 0
    assert "no_such_module" in run.stdout.str() + run.stderr.str()
    assert "INTERNALERROR" not in run.stdout.str()
    assert project.summary().startswith("## ❌") and "no_such_module" in project.summary()


@pytest.mark.parametrize("option, recorded", [("--bogus", True), ("--cache-show", False)])
def test_a_bad_option_is_a_red_run_and_a_listing_is_none(project, option, recorded):
    project.ops(TWO_OPS)

    project.check(option)

    assert (project.path / "reports").exists() == recorded
    assert not recorded or project.summary().startswith("## ❌")


def test_a_run_is_whole_by_what_it_collected(project):
    project.ops(TWO_OPS.replace("x * 3", "-x"))
    project.suite("flip_sign")
    project.suite("mystery")

    project.check("suites", "-k", "not nothing")
    assert not project.info()["partial"]

    project.write("conftest.py", 'collect_ignore = ["suites/mystery.toml"]')
    run = project.check("--opharness-strict", "--opharness-gate")
    assert (run.ret, project.info()["whole_ops"]) == (0, ["demo::flip_sign"])


def test_an_op_with_no_reference_says_so_everywhere_and_fails_under_strict(project):
    project.ops(TWO_OPS.partition("\n\n")[0])
    project.write("suites/a.toml", 'op = "demo::flip_sign"\nargs.x = "N"\nsweep.dtype = "float32"')

    run = project.check("-v", "--junitxml=junit.xml", "--opharness-strict")

    assert run.ret == 1 and "failed" not in run.parseoutcomes()
    run.stdout.fnmatch_lines(["*PASSED (values not compared)*", "*values not compared  demo::*"])
    for name in ("junit.xml", "reports/latest/summary.md", "reports/latest/report.html"):
        assert "values not compared" in (project.path / name).read_text()
    assert "no_reference" in (project.path / "reports/latest/results.csv").read_text()
