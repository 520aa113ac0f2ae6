import subprocess
import sys

import pytest

# As on the machine of whoever gets the bug report.
WITHOUT_OPHARNESS = """
import runpy, sys
sys.meta_path[:] = [one for one in sys.meta_path if "opharness" not in repr(one)]
try:
    runpy.run_path(sys.argv[1], run_name="__main__")
finally:
    assert "comparator.zip" in sys.modules["opharness"].__file__
    print("judged by the copy")
"""


def run(script, folder):
    command = [sys.executable, "-c", WITHOUT_OPHARNESS, script]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)
    assert "judged by the copy" in done.stdout, done.stderr
    return done


@pytest.mark.parametrize(
    ("name", "status"),
    [
        ("zoo::strides_ignored", 1),
        ("zoo::strides_ignored_twin", 0),
        ("pyops.wrappers:one_input_left_strided", 1),
    ],
)
def test_it_fails_until_the_op_is_mended(cpu, tmp_path, name, status):
    suite = cpu.suite(name)
    case = next(one for one in cpu.cases(suite, "layouts") if "y_transposed" in one.id)
    done = run(cpu.script(suite, case, tmp_path), cpu.project.root)
    assert done.returncode == status, done.stderr
    assert ("it is wrong in" if status else "showed no fault") in done.stdout


@pytest.mark.parametrize(
    ("more", "verdict"),
    [("", "too large on average"), ('compare = "subjects:same_signs"', "showed no fault")],
)
def test_it_judges_as_the_suite_does(cpu, tmp_path, more, verdict):
    text = """reference = "subjects:twice"
args.x = "*S"
sweep = { dtype = ["bfloat16"], S = [[4096]] }
"""
    suite = cpu.suite("subjects::leans", text + more)
    case = next(one for one in cpu.cases(suite) if one.id == "bfloat16-4096")
    assert verdict in run(cpu.script(suite, case, tmp_path), cpu.project.root).stdout
