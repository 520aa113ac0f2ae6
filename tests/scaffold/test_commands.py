import json
import subprocess
import sys
from pathlib import Path

import pytest

from opharness.cli import main
from opharness.suite.reading.binding import read_suite
from opharness.suite.reading.settings import load_settings
from tests.build.folders import HEAD, write

OPS = """
import torch
from torch import Tensor

@torch.library.custom_op("mine::add", mutates_args=())
def add(x: Tensor, y: Tensor, alpha: float = 1.0) -> Tensor:
    return torch.add(x, y, alpha=alpha)

@torch.library.custom_op("mine::twice", mutates_args=())
def twice(x: Tensor) -> Tensor:
    return x * 2

@torch.library.custom_op("mine::shift_", mutates_args=["x"])
def shift_(x: Tensor, bias: Tensor | None, by: float, mode: str = "a") -> None:
    x += by
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def project(folder):
    (folder / "ops.py").write_text(OPS)
    (folder / "pyproject.toml").write_text('[tool.opharness]\nload = "ops.py"\n')
    (folder / "references").mkdir()
    (folder / "references" / "twice.py").write_text("def doubled(x):\n    return x + x\n")
    return folder


def test_a_plain_function_gets_a_suite_that_loads(folder, capsys):
    wrapper = "def twice(x, by=2.0):\n    return x * by\n"
    write(
        folder,
        {
            "pyproject.toml": "",
            "python/wrap.py": wrapper,
            "suites/twice.toml": 'op = "aten::neg"\nargs.self = "N"',
        },
    )
    assert main(["init", "wrap:twice", "--load", "python/wrap.py", "--device", "cpu"]) == 0
    capsys.readouterr()
    assert main(["list", "--json", "--device", "cpu"]) == 0

    row = json.loads(capsys.readouterr().out)[1]
    assert (row["schema"], row["suites"]) == (
        "wrap:twice(Tensor x, float by) -> Any",
        ["suites/wrap_twice.toml"],
    )
    assert row["registered_at"] == "python/wrap.py:1"


def test_the_sample_project(folder):
    assert main(["init", "--sample"]) == 0
    settings = load_settings(folder)
    assert (folder / settings.load[0] / "csrc" / "kernel" / "add_custom.cpp").is_file()
    ops = {read_suite(path, folder, settings).op for path in settings.suites.iterdir()}
    assert ops == {"npu::my_add", "npu::my_matmul_leakyrelu"}


def test_the_sample_project_overwrites_nothing(folder, capsys):
    mine = {folder / "pyproject.toml": "[project]\n", folder / "references/my_add.py": "# mine\n"}
    (folder / "references").mkdir()
    for path, text in mine.items():
        path.write_text(text)
    assert main(["init", "--sample"]) == 0
    assert {path: path.read_text() for path in mine} == mine
    assert "kept   references/my_add.py" in capsys.readouterr().out
    file = read_suite(folder / "suites/my_add.toml", folder, load_settings(folder))
    assert file.load == ("cpp_extension",)


def untracked(folder):
    subprocess.run(["git", "init", "-q"], cwd=folder, check=True)
    command = ["git", "ls-files", "--others", "--exclude-standard"]
    return set(subprocess.check_output(command, cwd=folder, text=True).split())


@pytest.mark.parametrize("reports", ["reports", "docs", "."])
def test_init_keeps_runs_out_of_git_and_nothing_of_the_users(folder, reports):
    (folder / "pyproject.toml").write_text(f'[tool.opharness]\nreports = "{reports}"')
    (folder / "docs").mkdir()
    (folder / "docs/notes.md").write_text("mine")
    assert main(["init", "--sample"]) == 0
    (folder / reports / "runs").mkdir()
    for name in ("runs/run.json", "history.db", ".history.lock"):
        (folder / reports / name).touch()
    seen = untracked(folder)
    assert {"docs/notes.md", "suites/my_add.toml", str(Path(reports, ".gitignore"))} <= seen
    assert not [name for name in seen if "run" in name or "history" in name]


def test_init_keeps_the_users_gitignore_files(folder):
    (folder / "reports").mkdir()
    mine = [folder / ".gitignore", folder / "reports/.gitignore"]
    for path in mine:
        path.write_text("*.log")
    assert main(["init", "--sample"]) == 0
    assert [path.read_text() for path in mine] == ["*.log"] * 2


@pytest.mark.parametrize(
    ("command", "file", "text"),
    [
        (["list"], "suites/a.toml", 'op = "mine::a"\nload = "ext"'),
        (["list"], "pyproject.toml", '[tool.opharness]\nload = "ext"'),
        (["init", "a"], "suites/b.toml", 'op = "mine::b"\nload = "ext"'),
    ],
    ids=["list-suite", "list-settings", "init"],
)
def test_a_compilers_error_is_shown(folder, capsys, command, file, text):
    files = {"ext/CMakeLists.txt": HEAD + "add_library(a SHARED a.c)", "ext/a.c": "int a = oops;"}
    write(folder, {"pyproject.toml": "", **files, file: text})
    assert main([*command, "--device", "cpu"]) == 2
    output = capsys.readouterr()
    assert "a.c:1" in output.err and "oops" in output.err
    assert output.out == ""


def test_list_shows_how_each_op_is_covered(project, capsys):
    (project / "suites").mkdir()
    (project / "suites" / "abs.toml").write_text('op = "aten::abs"\nargs.self = "*S"')
    (project / "suites" / "bad.toml").write_text("op = 3")
    assert main(["list", "--device", "cpu", "--json"]) == 2
    output = capsys.readouterr()
    assert {row["op"]: (row["status"], row["reference"]) for row in json.loads(output.out)} == {
        "aten::abs": ("suite", "aten::abs"),
        "mine::add": ("inferred", "aten::add.Tensor"),
        "mine::twice": ("inferred", "references.twice:doubled"),
        "mine::shift_": ("uncovered", None),
    }
    assert "suites/bad.toml: op: should be a valid string" in output.err


def test_init_writes_suites_that_run(project):
    (project / "pyproject.toml").write_text("")
    assert main(["init", "add", "--device", "cpu", "--load", "ops.py"]) == 0
    assert main(["init", "mine::shift_", "--device", "cpu"]) == 0
    reference = project / "references" / "shift_.py"
    head, unfinished, _ = reference.read_text().partition("raise NotImplementedError")
    assert unfinished
    reference.write_text(head + "x += by\n")
    options = ["--opharness-device=cpu", "--opharness-sweep=smoke", "--opharness-only=correctness"]
    command = [sys.executable, "-m", "pytest", "--opharness", "-k", "float32", *options]
    run = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert run.returncode == 0, run.stdout
    records = map(json.loads, (project / "reports/latest/results.jsonl").read_text().splitlines())
    passed = {record["op"] for record in records if record["outcome"] == "passed"}
    assert passed == {"mine::add", "mine::shift_", "mine::twice"}
    assert {name for name in untracked(project) if "reports" in name} == {"reports/.gitignore"}


def test_init_keeps_what_is_there(project, capsys):
    (project / "suites").mkdir()
    (project / "suites" / "twice.toml").write_text("# mine")
    assert main(["init", "twice", "--device", "cpu"]) == 0
    assert (project / "suites" / "twice.toml").read_text() == "# mine"
    assert "doubled" in (project / "references" / "twice.py").read_text()
    assert capsys.readouterr().out.count("kept") == 2
