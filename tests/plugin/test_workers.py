import socket
import subprocess
import sys

import execnet

from opharness import cli
from tests.plugin.conftest import wait_until

WRONG_AT_40 = """
    @op("(Tensor x) -> Tensor")
    def flaw(x):
        return x.clone() if x.numel() == 40 else -x
"""


def test_n_auto_is_a_worker_for_each_visible_card_and_changes_no_result(project, monkeypatch):
    project.ops(WRONG_AT_40)
    project.suite("flaw", "[8, 40, 41, 100]")
    monkeypatch.setenv("OPHARNESS_SIM_CARDS", "8")
    monkeypatch.setenv("ASCEND_RT_VISIBLE_DEVICES", "2,5,7")
    project.check(device="sim")
    alone = project.outcomes()

    run = project.check("-nauto", device="sim")

    run.stdout.fnmatch_lines(["3 workers *"])
    assert project.outcomes() == alone
    assert {"passed", "failed"} <= set(alone.values())
    assert {one["card"].rpartition(":")[2] for one in project.results()} == {"2", "5", "7"}
    assert len(list((project.path / "reports/runs").glob("[!.]*"))) == 2


def test_every_case_is_accounted_for_after_the_last_worker_dies(project):
    project.ops(WRONG_AT_40)
    project.suite("flaw", "[8, 41, 100]")
    project.write(
        "conftest.py",
        """
        import os
        calls = []
        def pytest_runtest_call(item):
            calls.append(item)
            if len(calls) == 3:
                os._exit(1)
        """,
    )

    run = project.check("-n1", "--max-worker-restart=0")

    outcomes = [one["outcome"] for one in project.results()]
    assert outcomes[:3] == ["passed", "passed", "failed"]
    assert set(outcomes[3:]) == {"not_run"}
    run.stdout.fnmatch_lines([f"1 worker [[]{len(outcomes)} items]", "not run *"])
    assert run.ret == 1
    wait_until(lambda: not project.processes())


def test_a_socket_gateway_runs_cases_and_the_controller_records_them(project):
    project.ops(WRONG_AT_40)
    project.suite("flaw", "[8, 41]")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    script = f"{execnet.__path__[0]}/script/socketserver.py"
    log = project.path / "gateway.log"
    with log.open("w") as output:
        server = subprocess.Popen([sys.executable, "-u", script, address], stdout=output)
    try:
        wait_until(lambda: "Accept" in log.read_text())
        run = project.check("--dist=load", f"--tx=socket={address}//chdir={project.path}")
    finally:
        server.kill()
        server.wait()

    assert run.ret == 0
    assert len(project.results()) >= run.parseoutcomes()["passed"] > 2


def test_shards_are_disjoint_and_complete_and_import_joins_them(project):
    project.ops(WRONG_AT_40)
    project.suite("flaw", "[8, 40, 41, 100]")
    project.check()
    whole, shards = project.outcomes(), []

    for index in (1, 2):
        project.check(f"--opharness-shard={index}/2", f"--opharness-reports=shard{index}")
        shards.append(project.outcomes(f"shard{index}/latest"))
        assert cli.main(["import", f"shard{index}", "--reports", "joined"]) == 0

    assert all(shards)
    assert not shards[0].keys() & shards[1].keys()
    assert shards[0] | shards[1] == whole
    assert cli.main(["report", "--reports", "joined"]) == 0
    [summary] = (project.path / "joined").rglob("summary.md")
    failures = sum(outcome == "failed" for outcome in whole.values())
    assert f"{failures} failed" in summary.read_text()


def test_a_shard_with_no_case_still_leaves_its_run(project):
    project.ops(WRONG_AT_40)
    project.suite("flaw")

    run = project.check("--opharness-shard=1/1000000", "-n1")

    assert (run.ret, project.results()) == (0, [])
