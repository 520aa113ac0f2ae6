"""A graph gives the op's answer on new values, whatever has been called or captured since."""

import itertools
from typing import Any

from opharness.check_table import Check
from opharness.checks.calling import same_answer
from opharness.checks.calling.call import Call
from opharness.checks.calling.examination import Circumstance, Examination
from opharness.checks.graphs.captured_call import CapturedCall, warm_up
from opharness.checks.graphs.free_memory import FreeMemory
from opharness.device.faults import DeviceFault, Refusal, Skip, Unsupported
from opharness.results import Finding
from opharness.suite.description import describe

_OTHER_GRAPHS = 2
_DRAWS = 4

_NEW_VALUES = Circumstance(
    Check.GRAPH,
    "when a captured graph is replayed on new values",
    "is not all in the graph",
    "a replay runs only what was queued on the current stream, and no host code; "
    "check the status of each aclrt call, since a capture refuses synchronous ones",
)
_SHARED = (
    "a graph keeps addresses, and a later call has rewritten or freed its tiling or workspace; "
    "pass a tiling by value, or allocate it in each call, or keep one for each shape for good"
)
_REUSED = Circumstance(
    Check.GRAPH,
    "when a graph is replayed after freed memory was reused",
    "uses memory that it has freed",
    "a graph keeps addresses; never free or replace a cached buffer that a captured launch uses",
)
_OUTGROWN = Finding(
    Check.GRAPH,
    "warning",
    "frees a workspace when a larger size first comes, and earlier graphs still write to it",
    "outgrown workspace",
).with_hint("allocate it in each call, or call the largest size before any capture")


def check(exam: Examination) -> None:
    _require_graphs(exam)
    if (first := exam.plain_call()) is None:
        return
    if first.arguments.moved:
        raise Unsupported("cannot be replayed: it resizes an argument, which only host code can do")
    second = exam.plain_call(exam.other_trial(1))
    if second is None or not second.arguments.matches(first.arguments):
        second = first
    # A wrong replay may have written to the op's own buffers, behind its caches.
    exam.spoiled = not _Server(exam, first, second).passes()


def _require_graphs(exam: Examination) -> None:
    device = exam.device
    if not hasattr(device.api, "graph"):
        raise Skip(f"{device.info.name} has no graphs")
    if ("task_queue", "2") in device.info.modes:
        raise Skip("torch_npu captures no graph under TASK_QUEUE_ENABLE=2")


class _Server:
    """Captures a call, makes and captures others, and replays in between."""

    def __init__(self, exam: Examination, first: Call, second: Call) -> None:
        self._exam, self._first = exam, first
        self._models = itertools.cycle((first, second))
        self._stream: Any = exam.device.api.Stream()
        self._graph = CapturedCall(exam, self._stream, second)

    def passes(self) -> bool:
        exam = self._exam
        if not all(self._holds(self._graph, next(self._models), _NEW_VALUES) for _ in range(2)):
            return False
        if exam.suite.nondeterministic:
            _compare_draws(exam, self._graph, self._first)
        if (others := self._call_others()) is None:
            return False
        overwrites = self._replay_amid_tensors([])
        if exam.failed:
            return False
        if overwrites:  # it may only have outgrown a workspace, which it would not do again
            self._graph = CapturedCall(exam, self._stream, self._first)
            if self._call_others() is None:
                return False
        graphs = [(CapturedCall(exam, self._stream, one), one) for one in others[:_OTHER_GRAPHS]]
        if self._replay_amid_tensors(graphs):
            exam.fail(f"overwrites another tensor {_REUSED.when}", _REUSED.hint, _REUSED.cause)
        elif overwrites and not exam.failed:
            exam.report([_OUTGROWN])
        return not (exam.failed or overwrites)

    def _call_others(self) -> list[Call] | None:
        """Replays after each call. It gives the calls that a graph could hold, unless one fails."""
        exam, made = self._exam, []
        # Where no other size is known to be legal, other tensors of the same sizes have to do.
        for case in exam.case.neighbours or (exam.case,):
            if (call := exam.call_beside(case, 2)) and not call.arguments.moved:
                made.append(call.off_device())
                if len(made) <= _OTHER_GRAPHS:
                    warm_up(exam, self._stream, exam.place(call.trial, case))
            del call
            when = f"when a graph is replayed after a call on ({describe(exam.suite, case)})"
            shared = Circumstance(Check.GRAPH, when, "shares a buffer with later calls", _SHARED)
            if not self._holds(self._graph, next(self._models), shared):
                return None
        return made

    def _replay_amid_tensors(self, others: list[tuple[CapturedCall, Call]]) -> bool:
        """Gives the free memory to tensors first. Whether right replays have overwritten one."""
        device = self._exam.device
        free = FreeMemory(device, [self._stream, device.api.current_stream()])
        graphs = [(self._graph, next(self._models)), *others]
        return all(self._holds(*one, _REUSED) for one in graphs) and free.overwritten

    def _holds(self, graph: CapturedCall, model: Call, circumstance: Circumstance) -> bool:
        exam = self._exam
        try:
            replayed = graph.replay(model)
        except Refusal as refusal:
            exam.fail(
                f"raised {refusal} {circumstance.when}", circumstance.hint, circumstance.cause
            )
            return False
        except DeviceFault as fault:
            raise DeviceFault(f"{fault}, {circumstance.when}", fault.code) from fault
        return exam.holds_if_steady(replayed, model, circumstance)


def _compare_draws(exam: Examination, graph: CapturedCall, model: Call) -> None:
    """A warning, since a race between atomics may also end alike in every replay."""
    drawn = graph.replay(model).outputs
    if not all(same_answer.identical(graph.replay(model).outputs, drawn) for _ in range(_DRAWS)):
        return
    calls = itertools.chain([model], (exam.call() for _ in range(_DRAWS)))
    if all(same_answer.check(one, last.outputs) for last, one in itertools.pairwise(calls)):
        message = "gives another answer in each call, but the same one in each replay of a graph"
        hint = "a seed that the host passes to a kernel is fixed at capture; keep it in a tensor"
        exam.report([Finding(Check.GRAPH, "warning", message, "frozen seed").with_hint(hint)])
