"""What the runner asks of the device process."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

import torch

from opharness.check_table import Allocator
from opharness.checks.calling.trial import LastTrial
from opharness.checks.memory.npu_allocator import install_guards
from opharness.device.block_dim import SLOT
from opharness.device.device_jobs import DeviceJobs
from opharness.device.interface import tensor_marker
from opharness.device.subject import Subject
from opharness.errors import UserError
from opharness.machine.target import Target
from opharness.ops import code_files, discovery, functions, references
from opharness.ops.schema import OpInfo, Signature
from opharness.ops.signature import probe
from opharness.repro.save import save_case
from opharness.results import DeviceInfo
from opharness.runner.attempt import Attempt
from opharness.runner.block_dim_effect import with_effect
from opharness.runner.check_runner import attempted, run_check, unless_crowded
from opharness.runner.provenance import Loaded
from opharness.suite import Case, Suite
from opharness.timing.benchmark import measure_case, workload_of
from opharness.timing.profile import profile_case
from opharness.timing.sampler import Sampler
from opharness.timing.workload import Workload


class Jobs(DeviceJobs):
    _subject: Subject
    _sampler: Sampler | None

    def open(self, target: Target, card: int, allocator: Allocator) -> DeviceInfo:
        guards = install_guards(tensor_marker(target)) if allocator == "guarded" else None
        if allocator == "stock":  # only the process that times is asked for its files
            code_files.watch()
        info = super().open(target, card, allocator)
        self.device.guards, self._trials = guards, LastTrial()
        return info

    def describe(self, name: str, signature: str | None = None) -> OpInfo:
        return discovery.describe(name, signature)

    def guess_function(self, name: str) -> tuple[OpInfo, bool]:
        """A plain function, and whether its suite needs a `signature`."""
        try:
            return functions.describe(name), False
        except UserError:
            return functions.describe(name, guess=True), True

    def extension_functions(self, but: Sequence[str]) -> list[OpInfo]:
        return functions.in_extensions(but)

    def discover(self, namespaces: Sequence[str]) -> list[OpInfo]:
        return discovery.discover(namespaces)

    def signature(self, op: OpInfo, reference: str | None) -> Signature:
        return probe(op, reference)

    def resolve(self, suite: Suite) -> None:
        if suite.reference is not None:
            references.resolve(suite.reference, suite.op, suite.block_dim_argument)
        for function in filter(None, (suite.inputs, suite.compare)):
            references.load_function(function)

    def select(self, suite: Suite) -> None:
        """Names the suite of the cases that follow."""
        self._subject = Subject(suite, self.device)
        self.device.limit_kernels(suite.timeout)

    def check(self, case: Case, seed: int, second_card: int | None) -> Attempt:
        device, subject = self.device, self._subject
        if second_card is not None:
            device.second_card = torch.device(device.torch_device.type, second_card)
        SLOT.reads = 0
        device.take_block_dims()
        attempt = attempted(subject, lambda: run_check(subject, case, seed, self._trials))
        device.second_card = None
        if case.probe:
            attempt = unless_crowded(subject, attempt)
        if (blocks := device.info.blocks(case.block_dim)) is None:
            return attempt
        attempt = dataclasses.replace(attempt, blocks=blocks)
        if attempt.spoiled or attempt.refusal or attempt.skipped:
            return attempt
        return with_effect(
            attempt,
            blocks,
            asked=None if subject.suite.block_dim_argument else SLOT.reads > 0,
            launched=device.take_block_dims(),
            optional=case.probe or case.has_empty_tensor,
        )

    def time(self, case: Case, seed: int) -> Attempt:
        def work() -> Attempt:
            timing, findings = measure_case(self._subject, case, self._workload(case, seed))
            return Attempt(findings, timing=timing)

        self.device.take_block_dims()
        return attempted(self._subject, work)

    def begin_turns(self, case: Case, seed: int) -> Attempt:
        def work() -> Attempt:
            self._sampler, cache = None, self._subject.suite.timing.cache  # its memory comes free
            self._sampler = Sampler(self.device, self._workload(case, seed), cache)
            return Attempt()

        return attempted(self._subject, work)

    def turn(self, samples: int) -> Attempt:
        sampler = self._sampler
        assert sampler is not None
        return attempted(self._subject, lambda: Attempt(timing=sampler.turn(samples)))

    def profile(self, case: Case, seed: int, folder: Path) -> Attempt:
        """`folder` is for what a card's profiler writes."""
        subject = self._subject
        return attempted(
            subject,
            lambda: Attempt(profile=profile_case(subject, self._workload(case, seed), folder)),
        )

    def files(self, loads: Sequence[str]) -> Loaded:
        return Loaded(code_files.read(), code_files.holding(self._subject.suite.op, loads))

    def save(self, case: Case, seed: int, folder: Path, loads: Sequence[str]) -> Path:
        return save_case(self._subject.suite, case, seed, folder, loads, self.device.info)

    def _workload(self, case: Case, seed: int) -> Workload:
        inputs = self._trials.get(self._subject.suite, case, seed).inputs
        return workload_of(self._subject, case, inputs)
