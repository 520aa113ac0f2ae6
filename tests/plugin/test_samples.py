import json
import shlex
import subprocess
import sys
from xml.etree import ElementTree

from opharness import cli
from tests.plugin.conftest import ROOT

FIELDS = {"op", "case", "kind", "outcome", "findings", "dtype", "block_dim", "device"}
FIELDS |= {"simulated", "block_dim_effect", "clock", "time_us"}


def test_the_samples_are_checked_timed_recorded_and_reported(project, monkeypatch):
    monkeypatch.delenv("PYTEST_ADDOPTS")  # just as a user runs it, plots and all
    project.samples()

    run = project.run("--junitxml=junit.xml")

    assert run.ret == 0
    run.stdout.fnmatch_lines(["*opharness on simulated Ascend910B4 (modelled times*", "report *"])
    results = project.results()
    assert all(one.keys() >= FIELDS and one["simulated"] for one in results)
    assert not [one for one in results if one["findings"]]
    passed = [one for one in results if one["outcome"] == "passed"]
    assert sum(one["kind"] == "correctness" for one in passed) >= 200
    for op in ("npu::my_add", "npu::my_matmul_leakyrelu"):
        endings = {one["case"].rpartition("-")[2] for one in passed if one["op"] == op}
        assert endings >= {"graph", "compile"}
        timed = [one for one in passed if one["op"] == op and one["time_us"]]
        timed = [one for one in timed if one["block_dim"]]
        assert len({one["block_dim"] for one in timed}) >= 4
        assert {(one["clock"], one["block_dim_effect"]) for one in timed} == {
            ("model", "confirmed")
        }
    latest = project.path / "reports/latest"
    for name in ("report.html", "summary.md", "results.csv"):
        assert "simulated" in (latest / name).read_text()
    assert "simulated" in json.dumps(json.loads((latest / "run.json").read_text()))
    assert len(list(ElementTree.parse(project.path / "junit.xml").iter("testcase"))) == len(results)


def test_a_dropped_tail_copy_is_named_once_and_can_be_repeated(project):
    project.samples()
    kernel = project.path / "cpp_extension/csrc/kernel/add_custom.cpp"
    lines = kernel.read_text().splitlines(keepends=True)
    kernel.write_text("".join(line for line in lines if "the tail copy" not in line))

    run = project.run("suites/my_add.toml", "-k", "float16-1000-")

    assert run.ret == 1
    assert run.parseoutcomes()["failed"] > 5
    run.stdout.fnmatch_lines(
        [
            "npu::my_add is wrong in 8 of 1,000 elements    float16, S=(1000,), block_dim=*",
            "  where    [[]992:1000], the 16 bytes after the last whole 32-byte block; never*",
            "  smallest float16, S=(1,), block_dim=1",
        ]
    )
    told = [line.split(maxsplit=1) for line in run.outlines if line.startswith("  ")]
    [rerun] = [shlex.split(line[1]) for line in told if line[0] == "rerun"]
    [script] = [shlex.split(line[1]) for line in told if line[0] == "script"]
    project.run(*rerun[2:]).assert_outcomes(failed=1)
    command = [sys.executable if word == "python" else word for word in script]
    alone = subprocess.run([sys.executable, "-m", *command], capture_output=True, text=True)
    assert alone.returncode == 1
    assert "is wrong in 1 of 1 element\n" in alone.stdout


def test_the_gate_fails_a_kernel_that_lost_its_double_buffer_until_that_is_accepted(project):
    project.samples()
    timed = (
        "suites/my_add.toml",
        "--opharness-only=benchmark",
        "-k",
        "float32",
        "--opharness-gate",
    )
    assert project.run(*timed).ret == 0
    kernel = project.path / "cpp_extension/csrc/kernel/add_custom.cpp"
    kernel.write_text(kernel.read_text().replace("BUFFER_NUM = 2", "BUFFER_NUM = 1"))

    slower = project.run(*timed, "-n2")

    assert slower.ret == 1
    assert "failed" not in slower.parseoutcomes()
    slower.stdout.fnmatch_lines(
        ["Measuring * again*", "verdict *slower*", "*fails: *opharness accept npu::my_add*"]
    )
    assert cli.main(["accept", "my_add", "--reason", "less memory"]) == 0
    assert project.run(*timed).ret == 0


def test_this_repository_is_a_project_too():
    command = [sys.executable, "-m", "pytest", "--opharness", "--co", "-q"]

    listed = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)

    assert "suites/my_add.toml::float16-1000-bd8" in listed.stdout.splitlines()
