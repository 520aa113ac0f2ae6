import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"
PRODUCTION_SIZES = ["D128-S4096", "P32", "T4096-H32", "M8192-N8192", "T16384-E256", "N11008"]


@pytest.mark.parametrize("device", ["cpu", "sim"])
def test_the_examples_pass(tmp_path, device):
    project = shutil.copytree(EXAMPLES, tmp_path / "examples", ignore=lambda *_: ["reports"])
    quick = f"not (repeats or {' or '.join(PRODUCTION_SIZES)})"
    options = [f"--opharness-device={device}", "--opharness-sweep=smoke", "-k", quick]
    command = [sys.executable, "-m", "pytest", "--opharness", "--opharness-only=correctness"]
    run = subprocess.run(
        command + options, cwd=project, capture_output=True, text=True, timeout=900
    )
    assert run.returncode == 0, run.stdout[-6000:]
    records = map(json.loads, (project / "reports/latest/results.jsonl").read_text().splitlines())
    passed = {record["op"] for record in records if record["outcome"] == "passed"}
    sources = "".join(path.read_text() for path in EXAMPLES.glob("*_ops.py"))
    assert len(passed) == sources.count("@custom_op")
