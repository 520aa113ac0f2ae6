import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"
PRODUCTION_SIZES = ["D128-S4096", "P32", "T4096-H32", "M8192-N8192", "T16384-E256", "N11008"]


def passed_ops(folder, tmp_path, *options):
    project = shutil.copytree(folder, tmp_path / "examples", ignore=lambda *_: ["reports"])
    command = [sys.executable, "-m", "pytest", "--opharness", "--opharness-sweep=smoke", *options]
    run = subprocess.run(command, cwd=project, capture_output=True, text=True, timeout=900)
    assert run.returncode == 0, run.stdout[-6000:]
    records = map(json.loads, (project / "reports/latest/results.jsonl").read_text().splitlines())
    return {record["op"] for record in records if record["outcome"] == "passed"}


def test_the_ascend_c_project_passes(tmp_path):
    passed = passed_ops(EXAMPLES / "ascend_c", tmp_path, "--opharness-strict")
    assert passed == {"npu::my_add_rms_norm", "npu::my_softmax"}


@pytest.mark.parametrize("device", ["cpu", "sim"])
def test_the_examples_pass(tmp_path, device):
    quick = f"not (repeats or {' or '.join(PRODUCTION_SIZES)})"
    options = [f"--opharness-device={device}", "--opharness-only=correctness", "-k", quick]
    passed = passed_ops(EXAMPLES, tmp_path, *options)
    sources = "".join(path.read_text() for path in EXAMPLES.glob("*_ops.py"))
    assert len(passed) == sources.count("@custom_op")
