"""Cases are sent ahead, and a run is still just what it would be one case at a time."""

import os
import signal

import pytest

from tests.plugin.conftest import wait_until

SIZES = list(range(1, 31))
CASES = [f"suites/noted.toml::float32-N{size}" for size in SIZES]


def noted(project, at_20):
    project.ops(
        f"""
        @op("(Tensor x) -> Tensor")
        def noted(x):
            print("called with", x.numel())
            with open("calls", "a") as calls:
                print(x.numel(), file=calls)
            if x.numel() == 20:
                {at_20}
            return -x
        """
    )
    project.suite("noted", str(SIZES))


def called(project):
    calls = project.path / "calls"
    return set(map(int, calls.read_text().split())) if calls.exists() else set()


def outcomes(project, run="reports/latest"):
    return [one["outcome"] for one in project.results(run)]


def test_the_device_works_while_pytest_reports(project):
    noted(project, "pass")
    project.write(
        "conftest.py",
        """
        import pathlib, time
        def pytest_runtest_logfinish(nodeid):
            # Any one batch may end early on a busy machine, but not all of them.
            time.sleep(0.02)
            if int(pathlib.Path("calls").read_text().split()[-1]) > int(nodeid.split("-N")[1]):
                pathlib.Path("ahead").touch()
        """,
    )

    run = project.run("--opharness-device=cpu", "-rP", *CASES)

    assert (project.path / "ahead").exists()
    run.assert_outcomes(passed=30)
    printed = run.stdout.str().partition("noted float32-N7 ")[2].partition("noted float32-N8 ")[0]
    assert {line for line in printed.splitlines() if "called" in line} == {"called with 7"}


@pytest.mark.parametrize("fault", ["return x.clone()", "os.abort()", "raise ValueError"])
def test_nothing_runs_after_the_failure_that_ends_a_run(project, fault):
    noted(project, fault)

    project.run("--opharness-device=cpu", "-x", *CASES).assert_outcomes(passed=19, failed=1)

    assert outcomes(project) == ["passed"] * 19 + ["failed"] + ["not_run"] * 10
    assert max(called(project)) == 20


@pytest.mark.parametrize("workers", ["-n0", "-n1"])
def test_a_crash_in_a_batch_costs_its_own_case(project, workers):
    noted(project, "os.abort()")

    project.run("--opharness-device=cpu", workers, *CASES)

    assert outcomes(project) == ["passed"] * 19 + ["failed"] + ["passed"] * 10


def test_an_interrupted_batch_is_accounted_for(project):
    noted(project, "time.sleep(1000)")
    process = project.start("--opharness-device=cpu", *CASES)
    wait_until(lambda: 20 in called(project))

    os.kill(process.pid, signal.SIGINT)

    assert process.wait(120) == pytest.ExitCode.INTERRUPTED
    found = outcomes(project)
    assert found == ["passed"] * found.count("passed") + ["not_run"] * (30 - found.count("passed"))
    assert found[19] == "not_run"
    wait_until(lambda: not project.processes())


@pytest.mark.parametrize(
    "hook",
    [
        "def pytest_itemcollected(item):\n"
        "    if item.name.endswith('N20'): item.add_marker(pytest.mark.skip)",
        "def pytest_runtest_setup(item):\n    if item.name.endswith('N20'): pytest.skip()",
    ],
)
def test_a_case_that_the_project_skips_never_runs(project, hook):
    noted(project, "pass")
    project.write("conftest.py", "pytest_plugins = ['hooks']")
    project.write("hooks.py", f"import pytest\n{hook}\n")

    project.run("--opharness-device=cpu", *CASES).assert_outcomes(passed=29, skipped=1)

    assert called(project) == set(SIZES) - {20}


def test_the_op_sees_what_a_conftest_puts_in_the_environment(project):
    noted(project, "assert os.environ['MODE'] == 'fast'")
    project.write(
        "conftest.py", "import os\ndef pytest_sessionstart(): os.environ['MODE'] = 'fast'"
    )

    project.run("--opharness-device=cpu", CASES[19]).assert_outcomes(passed=1)
