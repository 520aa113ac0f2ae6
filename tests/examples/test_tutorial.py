"""Follows docs/tutorial.md: saves its files, runs its commands, and looks for its output."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

TUTORIAL = Path(__file__).parents[2] / "docs" / "tutorial.md"


def words(text):
    return " ".join(text.split())


def test_the_tutorial(tmp_path):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "COLUMNS": "200"}
    output, statuses = "", []
    for kind, note, body in re.findall(
        r"^```(\w+) ?(.*?)\n(.*?)^```", TUTORIAL.read_text(), re.S | re.M
    ):
        if note.startswith("title="):
            file = tmp_path / note.removeprefix("title=")
            file.parent.mkdir(exist_ok=True)
            file.write_text(body)
        elif kind == "sh":
            run = subprocess.run(
                ["bash", "-ec", body],
                cwd=tmp_path,
                env=environment,
                capture_output=True,
                text=True,
                timeout=1200,
            )
            output = run.stdout + run.stderr
            assert run.returncode == (1 if note == "fails" else 0), body + output[-6000:]
            statuses.append(run.returncode)
        else:
            for line in body.splitlines():
                assert words(line) in words(output), output[-6000:]
    assert statuses.count(1) == 1
    assert int(re.search(r"(\d+)% above its bound", output)[1]) <= 20
    records = map(json.loads, (tmp_path / "reports/latest/results.jsonl").read_text().splitlines())
    passed = {one["case"].rpartition("-")[2] for one in records if one["outcome"] == "passed"}
    assert passed >= {"graph", "compile"}
