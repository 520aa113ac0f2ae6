"""Builds the sample as a user does, into a wheel, and tests that on the simulator."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from opharness import simulator

SAMPLE = Path(__file__).parents[2] / "opharness/samples/cpp_extension"


def python(*arguments, cwd, path=None):
    """Runs Python on the simulator, and returns what it printed."""
    environment = os.environ | simulator.environment(simulator.SimSettings())
    if path is not None:
        environment["PYTHONPATH"] += f"{os.pathsep}{path}"
    done = subprocess.run(
        [sys.executable, *arguments],
        cwd=cwd,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=1200,
    )
    assert done.returncode == 0, done.stdout
    return done.stdout


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The folder that the wheel is unpacked in, and the build's output."""
    folder = tmp_path_factory.mktemp("wheel")
    source = shutil.copytree(SAMPLE, folder / "source")
    log = python("-m", "build", "--wheel", "--no-isolation", cwd=source)
    (wheel,) = source.glob("dist/op_extension-*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder / "site")
    return folder / "site", log


def test_it_compiles_without_warnings(built):
    _, log = built
    assert "Built target op_extension" in log or "Linking CXX shared library" in log
    assert ": warning:" not in log


def test_its_own_tests_and_ours_pass(built, tmp_path):
    site, _ = built
    files = SAMPLE / "test/test.py", Path(__file__).with_name("on_device.py")
    for file in files:
        shutil.copy(file, tmp_path)
    output = python("-m", "pytest", "-q", *(file.name for file in files), cwd=tmp_path, path=site)
    assert " passed" in output and "skipped" not in output
