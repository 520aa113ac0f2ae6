import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize("device", ["cpu", "sim"])
def test_the_examples_pass(tmp_path, device):
    project = shutil.copytree(EXAMPLES, tmp_path / "examples", ignore=lambda *_: ["reports"])
    options = [f"--opharness-device={device}", "--opharness-sweep=smoke", "-k", "not repeats"]
    command = [sys.executable, "-m", "pytest", "--opharness", "--opharness-only=correctness"]
    run = subprocess.run(
        command + options, cwd=project, capture_output=True, text=True, timeout=900
    )
    assert run.returncode == 0, run.stdout[-6000:]
    records = map(json.loads, (project / "reports/latest/results.jsonl").read_text().splitlines())
    passed = {record["op"] for record in records if record["outcome"] == "passed"}
    assert len(passed) == (EXAMPLES / "example_ops.py").read_text().count("@custom_op")
