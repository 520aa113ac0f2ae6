"""The unmodified torch_npu on the simulator, started as users start it."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from .compiling import compile_against_runtime

SCENARIOS = Path(__file__).with_name("torch_scenarios.py")


def sim(*words, **variables):
    command = [Path(sys.executable).with_name("opharness"), "sim", *words]
    environment = {**os.environ, "OMP_NUM_THREADS": "1", **variables}
    environment.pop("ASCEND_RT_VISIBLE_DEVICES", None)
    environment.pop("TORCH_DEVICE_BACKEND_AUTOLOAD", None)
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600)


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    kernel = tmp_path_factory.mktemp("kernel") / "faulty.so"
    compile_against_runtime("faulty_kernel.cpp", kernel, "-shared", "-fPIC")
    return kernel


@pytest.fixture(scope="module")
def scenarios(kernel):
    options = ("--chip", "910B2", "--cards", "3", "--clock", "model")
    return sim(*options, "--", "python", SCENARIOS, kernel)


@pytest.mark.parametrize("name", re.findall(r"^def scenario_(\w+)", SCENARIOS.read_text(), re.M))
def test_scenario(scenarios, name):
    assert f"scenario_{name} passed" in scenarios.stdout, scenarios.stderr


def test_an_op_fails_alone_without_the_task_queue_too():
    name = "scenario_an_op_of_torch_npus_fails_alone"
    done = sim("--", "python", SCENARIOS, "", name, TASK_QUEUE_ENABLE="0")
    assert done.stdout == f"{name} passed\n", done.stderr
    assert "not simulated" not in done.stderr  # nothing that torch_npu does unasked is lacking


def test_a_sanitizer_error_fails_a_command_that_ends_well(kernel):
    code = (
        "import ctypes, sys; acl = ctypes.CDLL('libascendcl.so'); acl.aclInit(None); "
        "acl.aclrtSetDevice(0); ctypes.CDLL(sys.argv[1]).launch_faulty(None, 8, 507035); "
        "acl.aclrtSynchronizeDevice(); print('ended')"
    )
    done = sim("--", "python", "-c", code, kernel)
    assert (done.returncode, done.stdout) == (1, "ended\n")
    assert "reported 1 error:\n  faulty.cpp:7: a message [some-kind]" in done.stderr


def test_npu_smi_names_the_simulated_chip():
    code = "from opharness.machine import npu_smi as s; print(s.soc_version(), len(s.chips()))"
    done = sim("--chip", "910B2", "--cards", "3", "--", "python", "-c", code)
    assert done.stdout == "Ascend910B2 3\n"


def test_the_commands_exit_status_and_the_users_sitecustomize_survive(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.mine = 7")
    done = sim("--", "python", "-c", "import sys; sys.exit(sys.mine)", PYTHONPATH=str(tmp_path))
    assert done.returncode == 7


@pytest.mark.parametrize(
    ("words", "message"), [([], "Name a command"), (["--", "no-such-program"], "Cannot run")]
)
def test_a_missing_command_is_explained(words, message):
    done = sim(*words)
    assert done.returncode != 0
    assert message in done.stderr
    assert "Traceback" not in done.stderr
