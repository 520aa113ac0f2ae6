"""The ACL runtime, without torch."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from opharness import simulator
from opharness.cache import tools
from opharness.errors import UserError

from .compiling import compile_against_runtime

SOURCE = Path(__file__).with_name("acl_scenarios.cpp")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    program = compile_against_runtime(SOURCE.name, tmp_path_factory.mktemp("acl") / "scenarios")

    def run(scenario, **variables):
        environment = {
            **{name: value for name, value in os.environ.items() if "ASCEND" not in name},
            **simulator.SimSettings().variables(),
            **variables,
        }
        done = subprocess.run(
            [program, scenario], env=environment, capture_output=True, text=True, timeout=120
        )
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout.split()

    return run


@pytest.mark.parametrize("scenario", re.findall(r"SCENARIO\((\w+)\),", SOURCE.read_text()))
def test_scenario(run, scenario):
    assert run(scenario) == []


@pytest.mark.parametrize("chip", simulator.CHIPS)
def test_the_runtime_knows_each_chip(run, chip):
    assert run("print_machine", OPHARNESS_SIM_CHIP=chip) == [chip, "2"]


@pytest.mark.parametrize(
    ("visible", "count"),
    [("0,1,2,3,4,5,6,7", 8), ("3", 1), ("1,2, 3", 2), ("6,9", 1), ("2,1", 0), ("1,1", 0), ("", 0)],
)
def test_visible_devices(run, visible, count):
    machine = run("print_machine", OPHARNESS_SIM_CARDS="8", ASCEND_RT_VISIBLE_DEVICES=visible)
    assert int(machine[1]) == count


def test_every_function_that_the_headers_declare_links():
    home = simulator.toolkit()
    listing = subprocess.check_output(
        [*tools.compiler(), "-E", "-P", f"-I{home}/include", home / "include/acl/acl.h"], text=True
    )
    visible = r'visibility\("default"\)\)\)[\w\s*]*?\b(acl\w+)\s*\('
    declared = set(
        re.findall(r"\baclError\s+(acl\w+)\s*\(", listing) + re.findall(visible, listing)
    )
    exported = subprocess.check_output(["nm", "-D", home / "lib64/libascendcl.so"], text=True)
    assert len(declared) > 100 and declared - set(exported.split()) == set()


def test_settings_come_from_the_environment(monkeypatch):
    for name, value in {"CHIP": "910b1", "CLOCK": "wall", "CARDS": "8"}.items():
        monkeypatch.setenv(f"OPHARNESS_SIM_{name}", value)
    settings = simulator.SimSettings.from_environment()
    assert (settings.chip, settings.clock, settings.cards) == ("Ascend910B1", "wall", 8)


@pytest.mark.parametrize(
    ("name", "value"), [("CHIP", "910Z"), ("CLOCK", "real"), ("CARDS", "two"), ("CARDS", "0")]
)
def test_a_bad_setting_is_named(monkeypatch, name, value):
    monkeypatch.setenv(f"OPHARNESS_SIM_{name}", value)
    with pytest.raises(UserError, match=f"OPHARNESS_SIM_{name}.*{value}.*Use"):
        simulator.SimSettings.from_environment()
