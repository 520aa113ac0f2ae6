"""Opening a card: who is blamed for a failure, and what is set and recorded."""

import contextlib
import math

import pytest

from opharness.device import op_timeout
from opharness.device.faults import CannotOpen, Hung
from opharness.device.protocol import job
from opharness.runner.project import JOBS, Options, Project

# The card's own faults, which the simulator does not have, come from a file that the test writes.
FAULTY_JOBS = """
import pathlib, time, torch
from opharness.device.device_jobs import _as_fault
from opharness.ops.dispatch_mode import DispatchMode
from opharness.runner.jobs import Jobs

class StuckCores(DispatchMode):
    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        if func is torch.ops.aten.mm.default and not args[0].is_cpu:
            raise RuntimeError("synchronize failed, error code is 507048")
        return func(*args, **kwargs or {})

class Faulty(Jobs):
    def open(self, target, card, allocator):
        fault = pathlib.Path("faults").read_text().split()[card]
        with _as_fault():
            if fault == "python":
                raise RuntimeError("SetPrecisionMode: 500001\\n\\nNo module named 'tbe'")
            if fault == "busy":
                raise RuntimeError("error code is 507899\\nEL0005: The resources are busy")
        info = super().open(target, card, allocator)
        if fault == "cores":
            StuckCores().__enter__()
        return info

    def overrun(self):
        self.device.watchdog.grace_s = 600
        self.device.watchdog.arm(0)
        time.sleep(0.3)
        pathlib.Path("lived on").touch()
"""


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    root = tmp_path_factory.mktemp("faulty")
    (root / "faulty.py").write_text(FAULTY_JOBS)
    (root / "faults").write_text("none none")
    with pytest.MonkeyPatch.context() as patch, Project(root, Options("sim")) as project:
        patch.syspath_prepend(root)
        patch.setenv("TASK_QUEUE_ENABLE", "2")
        project.jobs = "faulty:Faulty"
        project.start()
        patch.undo()
        yield project


@contextlib.contextmanager
def starting_with(project, faults):
    """The supervisor as a new run has it, without the wait for another fork server."""
    supervisor = project.supervisor
    (project.root / "faults").write_text(faults)
    supervisor.replace()
    supervisor._info, supervisor.seat.card = None, supervisor.seat.cards[0]
    yield supervisor
    (project.root / "faults").write_text("none none")
    supervisor._unopenable = None
    supervisor.seat.set_aside.clear()


def test_what_fails_on_every_card_is_shown_whole_and_blamed_on_none(faulty):
    with starting_with(faulty, "python python") as supervisor:
        with pytest.raises(CannotOpen, match=r"(?s)500001.*No module named 'tbe'.*numpy<2"):
            supervisor.ready()

        assert supervisor.seat.set_aside == {}


@pytest.mark.parametrize(("fault", "words"), [("busy", "resources are busy"), ("cores", "507048")])
def test_what_fails_on_one_card_sets_that_card_aside(faulty, fault, words):
    with starting_with(faulty, f"{fault} none") as supervisor:
        supervisor.ready()

        [(card, why)] = supervisor.seat.set_aside.items()
        assert (card.index, supervisor.seat.card.index) == (0, 1) and words in why


def test_a_hung_process_lives_until_its_card_gives_up(faulty):
    with pytest.raises(Hung):
        faulty.supervisor.call(job(JOBS.overrun))

    assert (faulty.root / "lived on").exists()


@pytest.mark.parametrize(
    ("timeout_s", "card_s", "overrun_s"),
    [(0.1, 4.295, 5.195), (2, 4.295, 3.295), (6, 8.59, 3.59), (60, 51.54, 0), (1e10, 1090.9, 0)],
)
def test_the_cards_limit_goes_in_steps(timeout_s, card_s, overrun_s):
    steps = math.ceil(op_timeout._asked_s(timeout_s) / op_timeout.STEP_S)

    assert steps * op_timeout.STEP_S == pytest.approx(card_s, rel=1e-3)
    assert op_timeout.overrun_s(timeout_s) == pytest.approx(overrun_s, rel=1e-3)


def test_the_modes_are_those_that_the_loaded_code_left(faulty):
    (faulty.root / "tuned.py").write_text(
        "import os, torch\n"
        "torch.npu.matmul.allow_hf32, torch.npu.conv.allow_hf32 = True, False\n"
        "torch.npu.config.allow_internal_format = True\n"
        "torch.npu.set_compile_mode(jit_compile=True)\n"
        "os.environ['TASK_QUEUE_ENABLE'] = '0'  # too late to count\n"
    )
    before = dict(faulty.info.modes)

    faulty.load(["tuned.py"], "the test")
    faulty.supervisor.replace()
    faulty.supervisor.ready()

    fixed = {"task_queue": "2", "launch_blocking": "off"}
    changed = ("hf32_matmul", "internal_formats", "jit_compile")
    del before["internal_formats"]  # whose default goes by the version of torch_npu
    assert before == fixed | {"hf32_matmul": "off", "jit_compile": "off", "hf32_conv": "on"}
    assert dict(faulty.info.modes) == fixed | dict.fromkeys(changed, "on") | {"hf32_conv": "off"}
