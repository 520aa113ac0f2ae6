"""One call of the op, captured into a graph that can be replayed on other values."""

import contextlib
import re
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from opharness.check_table import Check
from opharness.checks.calling.call import Call
from opharness.checks.calling.examination import Examination
from opharness.compare import flatten
from opharness.device import faults
from opharness.inputs.placement import Arguments
from opharness.inputs.poison import POISON
from opharness.results import Finding

# By CANN's codes, and CUDA's words.
_CAUSES = {
    r"pageable|unless the CPU tensor is pinned": "copies to or from memory that is not pinned",
    r"\b1070(30|41)\b|is synchronous": "makes a synchronous copy",
    r"\b10702[78]\b|not permitted when stream is capturing": (
        "waits for the device, as .item() and a synchronise do"
    ),
    r"\b107025\b|unjoined": "forks a stream, and never waits for it",
    r"\b1070(24|31|32)\b|uncaptured work|legacy stream": "waits across the edge of the capture",
}
_IGNORES_REFUSAL = Finding(
    Check.GRAPH,
    "warning",
    "goes on when a capture refuses one of its ACL calls, so a graph would silently lack it",
    "ignores a refusal",
).with_hint("check each status; copy with aclrtMemcpyAsync from pinned memory, and do not wait")


def warm_up(exam: Examination, stream: Any, arguments: Arguments) -> None:
    with exam.device.api.stream(stream):
        exam.subject.launch(arguments.values, arguments.case.block_dim)
    exam.subject.wait()


class CapturedCall:
    def __init__(self, exam: Examination, stream: Any, model: Call) -> None:
        """Captures a call like `model`, whose values the inputs hold meanwhile."""
        self._exam, case = exam, model.arguments.case
        self._arguments = exam.place(model.trial, case)
        api, subject = exam.device.api, exam.subject
        # As servers do, it warms up on the stream and the tensors that it will capture.
        warm_up(exam, stream, self._arguments)
        self._arguments.refill(model.arguments)
        self._graph = api.NPUGraph() if hasattr(api, "NPUGraph") else api.CUDAGraph()
        with subject.bound(self._arguments.values, case.block_dim) as call:
            self._results = flatten(self._capture(stream, call))

    def replay(self, model: Call) -> Call:
        """On the values of `model`, which must be laid out like the captured call."""
        subject = self._exam.subject
        arguments = self._arguments.refill(model.arguments)
        self._poison_results()
        with subject.watched():
            self._graph.replay()
        subject.wait()
        return Call.read(model.trial, arguments, self._results, model.blocks)

    def _capture(self, stream: Any, call: Callable[[], Any]) -> Any:
        api, ended, errors = self._exam.device.api, contextlib.ExitStack(), []
        left_open = False
        try:
            ended.enter_context(api.graph(self._graph, stream=stream))
        except RuntimeError as error:
            self._exam.spoiled = True  # torch has left its stream current
            raise faults.Unsupported(f"no capture can begin: {faults.first_line(error)}") from error
        # Ending a capture that has failed can raise too, but it is the first error that says why.
        try:
            with ended:
                try:
                    self._exam.device.take_last_error()
                    returned = call()
                    ignored = _known_cause(self._exam.device.take_last_error())
                except Exception as error:
                    errors.append(error)
        except Exception as error:
            errors.append(error)
            left_open = True
        if not errors and ignored:
            # It is not replayed: a kernel with no tiling could hang the card.
            self._exam.report([_IGNORES_REFUSAL])
            self._exam.spoiled = True  # its caches may describe work that never ran
            raise faults.Unsupported(f"cannot be captured: it {ignored}")
        if not errors:
            return returned
        self._exam.spoiled = left_open or faults.is_queue_failure(errors[0])
        if faults.is_out_of_memory(errors[0]) and not self._exam.spoiled:
            raise faults.OutOfMemory(faults.first_line(errors[0])) from errors[0]
        raise faults.Unsupported(f"cannot be captured: it {_cause(errors[0])}") from errors[0]

    def _poison_results(self) -> None:
        """Or a replay that writes nothing could pass on what the last one left."""
        inputs = {one.base.untyped_storage().data_ptr() for one in self._arguments.tensors}
        for result in self._results:
            if result is None or result.is_cpu or not result.is_contiguous():
                continue
            if result.numel() and result.untyped_storage().data_ptr() not in inputs:
                poison = torch.full((result.nbytes,), POISON, dtype=torch.uint8)
                result.detach().copy_(poison.view(result.dtype).view(result.shape))


def _known_cause(text: str) -> str | None:
    return next((one for words, one in _CAUSES.items() if re.search(words, text)), None)


def _cause(error: Exception) -> str:
    said = str(faults.as_fault(error)) if faults.is_queue_failure(error) else ""
    said, cause = said or faults.first_line(error), _known_cause(f"{said}\n{error}")
    frames = reversed(traceback.extract_tb(error.__traceback__))
    own = (one for one in frames if not _is_library(Path(one.filename)))
    place = next((f", at {Path(one.filename).name}:{one.lineno}" for one in own), "")
    return f"{cause}{place}" if cause else f"raised {said}{place}"


def _is_library(file: Path) -> bool:
    if file == Path(contextlib.__file__):
        return True
    homes = (Path(torch.__file__).parent, Path(__file__).parents[2])
    return (
        not file.is_absolute() or "torch_npu" in file.parts or any(map(file.is_relative_to, homes))
    )
