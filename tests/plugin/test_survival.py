import os
import signal

import pytest

from tests.plugin.conftest import wait_until

STALLS_AT_40 = """
    @op("(Tensor x) -> Tensor")
    def stalls(x):
        if x.numel() == 40 and not os.path.exists("stalled"):
            open("stalled", "w").close()
            time.sleep(1000)
        return -x
"""


def test_a_crash_a_hang_or_an_exit_costs_only_its_own_cases(project):
    faults = {
        "segfaults": ("ctypes.string_at(8)", "crashed with SIGSEGV"),
        "exits": ("ctypes.CDLL(None).exit(0)", "exited with code 0"),
        "quits": ("sys.exit(3)", "exited with code 3"),
        "hangs": ("time.sleep(1000)", "hung: a call took over 3 s"),
    }
    source = ""
    for name, (fault, _) in faults.items():
        source += f"@op('(Tensor x) -> Tensor')\ndef {name}(x):\n"
        source += f"    if x.numel() == 40: {fault}\n    return -x\n"
        project.suite(name, "[8, 40, 41]", top="timeout = 3" if name == "hangs" else "")
    project.ops(source)
    cases = [f"suites/{name}.toml::float32-N{size}" for name in faults for size in (8, 40, 41)]

    run = project.check("--opharness-sweep=default", *cases)

    run.assert_outcomes(passed=8, failed=4)
    run.stdout.no_fnmatch_line("*Traceback*")
    for name, (_, message) in faults.items():
        run.stdout.fnmatch_lines([f"demo::{name} {message}*float32, N=40, cpu"])
    wait_until(lambda: not project.processes())


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_keeps_its_results_and_leaves_nothing_running(project, how):
    project.ops(STALLS_AT_40)
    project.suite("stalls")
    cases = [f"suites/stalls.toml::float32-N{size}" for size in (8, 40)]
    process = project.start("--opharness-device=cpu", *cases)
    wait_until((project.path / "stalled").exists)

    os.kill(process.pid, how)

    assert process.wait(120) != 0
    wait_until(lambda: not project.processes())
    [run] = (project.path / "reports/runs").glob("[!.]*")
    outcomes = [one["outcome"] for one in project.results(run)]
    assert outcomes == (["passed", "not_run"] if how == signal.SIGINT else ["passed"])
    assert project.summary().startswith("## ❌") and "unfinished" in project.summary()
    project.run("--opharness-device=cpu", *cases).assert_outcomes(passed=2)


def test_a_worker_that_waits_for_a_card_is_heard_and_the_run_ends_red(project, monkeypatch):
    monkeypatch.setenv("OPHARNESS_CARD_WAIT", "1")
    project.ops(STALLS_AT_40)
    project.suite("stalls", "[8]")
    project.write(  # takes the card between collection and the first case, while pytest captures
        "conftest.py",
        """
        import pytest
        from opharness.device.cards import Card
        from opharness.device.locks import CardLocks

        held = CardLocks("cpu").using(Card(0, "0"), alone=True)

        @pytest.hookimpl(hookwrapper=True)
        def pytest_collection_finish():
            yield
            held.__enter__()
        """,
    )

    run = project.check("-n1")

    assert run.ret == 1
    run.stderr.fnmatch_lines(["*Waiting for card 0*held by pid * (`* -mpytest *`), since *"])
    assert {one["outcome"] for one in project.results()} == {"not_run"}
    assert "Gave up waiting for card 0" in project.results()[0]["reason"]
