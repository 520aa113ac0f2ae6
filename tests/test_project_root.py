import subprocess
import sys

import pytest

from opharness.project_root import find_root

OURS, PYTESTS, PLAIN = "[tool.opharness]", "[tool.pytest.ini_options]", "[project]"


@pytest.mark.parametrize(
    ("files", "root"),
    [
        ({"a/pyproject.toml": OURS, "a/b/pyproject.toml": PLAIN}, "a"),
        ({"a/pyproject.toml": OURS, "a/b/c/suites/x.toml": ""}, "a"),
        ({"a/pyproject.toml": PYTESTS, "a/b/pyproject.toml": OURS}, "a/b"),
        ({"a/pytest.ini": "", "a/b/pyproject.toml": PLAIN}, "a"),
        ({"a/tox.ini": "[pytest]", "a/b/tox.ini": "[tox]"}, "a"),
        ({"a/pyproject.toml": PLAIN, "suites/x.toml": ""}, "a"),
        ({"a/b/suites/x.toml": ""}, "a/b"),
        ({}, "a/b/c"),
    ],
)
def test_the_root_is_the_nearest_folder_with_settings(tmp_path, files, root):
    (tmp_path / "a/b/c").mkdir(parents=True)
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)

    assert find_root(tmp_path / "a/b/c") == tmp_path / root


def command(folder, *words):
    done = subprocess.run(
        [sys.executable, "-m", *words], cwd=folder, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_pytest_and_the_commands_share_one_reports_folder_from_anywhere(tmp_path):
    root, below = tmp_path / "ops", tmp_path / "ops/src/kernels"
    below.mkdir(parents=True)
    (root / "suites").mkdir()
    (tmp_path / "pytest.ini").touch()  # pytest's rootdir is the larger repository
    (root / "pyproject.toml").write_text(OURS)
    (root / "suites/neg.toml").write_text('op = "aten::neg"\nargs.self = "N"\nsweep.N = [8]')
    (below / "old.csv").write_text("date,op,case,time_us\n2025-01-01,add,small,3\n")
    options = ("pytest", "--opharness", "--opharness-device=cpu")

    command(below, *options, "-k", "float32-N8-large")
    command(tmp_path, *options, "ops/suites/neg.toml::float32-N8")
    command(below, "opharness", "import", "old.csv")

    assert list(tmp_path.rglob("reports")) == [root / "reports"]
    assert len(list((root / "reports/runs").iterdir())) == 3


def test_commands_simulate_the_projects_machine(tmp_path):
    table = '[tool.opharness.simulator]\nchip = "910B2"\ncards = 3\n'
    (tmp_path / "pyproject.toml").write_text(table)
    (below := tmp_path / "src").mkdir()
    shown = ("--", "printenv", "SOC_VERSION", "OPHARNESS_SIM_CARDS")

    assert command(below, "opharness", "sim", *shown).split() == ["Ascend910B2", "3"]
    assert command(below, "opharness", "sim", "--cards=1", *shown).split() == ["Ascend910B2", "1"]
    assert command(below, "opharness", "doctor", "--no-samples").count("simulated Ascend910B2") == 3


@pytest.mark.parametrize("rootdir", [(), ("--rootdir=.",)])
def test_suites_outside_the_project_are_each_recorded_in_it(tmp_path, rootdir):
    root, outside = tmp_path / "ops", tmp_path / "outside"
    for folder in (root, outside):
        folder.mkdir()
    (root / "pyproject.toml").write_text(OURS)
    for op in ("neg", "abs"):
        (outside / f"{op}.toml").write_text(f'op = "aten::{op}"\nargs.self = "N"\nsweep.N = [8]')
    cases = [f"../outside/{op}.toml::float32-N8" for op in ("neg", "abs")]

    command(root, "pytest", "--opharness", "--opharness-device=cpu", *rootdir, *cases)

    assert len((root / "reports/latest/results.jsonl").read_text().splitlines()) == 2
