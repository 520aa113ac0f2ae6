"""A call as a model makes it: between a producer and a consumer on one stream, with no waiting."""

from dataclasses import replace

import torch

from opharness.checks.calling.call import Call
from opharness.checks.calling.examination import Circumstance, Examination
from opharness.checks.calling.trial import Trial
from opharness.checks.streams.backlog import Backlog
from opharness.compare import flatten
from opharness.suite import Case


class QueuedCall:
    """Until the producer has run, and again after the op, the inputs hold a decoy's values.

    These are legal too, so an op that runs out of turn gives a wrong answer and does not crash.
    """

    def __init__(
        self, exam: Examination, number: int, case: Case, card: torch.device | None = None
    ) -> None:
        self._exam, self._case = exam, case
        # Values of its own, so that no block in the allocator's cache holds the right answer.
        self._trial: Trial = exam.other_trial(2 * number, case)
        self._source = exam.place(self._trial, case, card=card)
        decoy = exam.other_trial(2 * number + 1, case)
        self._decoy = exam.place(decoy, case, card=card)
        if not self._decoy.matches(self._source):
            decoy, self._decoy = self._trial, self._source
        self._arguments = exam.place(decoy, case, card=card)
        # Whether the producer had yet to run when the op was called, and when it returned.
        self.was_behind = self.stayed_behind = False
        self.results: list[torch.Tensor | None] = []
        self._consumed: list[torch.Tensor | None] = []
        self._bases: list[torch.Tensor] = []

    def launch(self, backlog: Backlog) -> None:
        inputs = [placed.base for placed in self._arguments.tensors]
        for base, source in zip(inputs, self._source.tensors, strict=True):
            base.copy_(source.base)
        self.was_behind = backlog.busy
        self.results = flatten(
            self._exam.subject.launch(self._arguments.values, self._case.block_dim)
        )
        self.stayed_behind = backlog.busy
        self._consumed = [None if one is None else one.detach().clone() for one in self.results]
        self._bases = [base.clone() for base in inputs]
        for base, placed, decoy in zip(
            inputs, self._arguments.tensors, self._decoy.tensors, strict=True
        ):
            if not placed.moved:
                base.copy_(decoy.base)

    def holds(self, circumstance: Circumstance) -> bool:
        """Once the device is idle: did the consumer see what a call at rest gives?"""
        exam = self._exam
        calm = exam.plain_call(self._trial, self._case)
        if calm is None:
            return False
        seen = Call.read(self._trial, self._arguments, self._consumed, calm.blocks, self._bases)
        return exam.holds(replace(seen, arguments=calm.arguments), calm.outputs, circumstance)
