"""From what a model's calls left in the spool to each op's suite."""

import contextlib
from pathlib import Path

from opharness import cache
from opharness.capture.choosing import choose
from opharness.capture.spool import Captured, Counted
from opharness.capture.suite_file import RecordedSuite, toml_text
from opharness.check_table import Check
from opharness.device.protocol import job
from opharness.errors import UserError
from opharness.ops.schema import OpInfo
from opharness.project_root import shown
from opharness.runner.captured_ops import CapturedOps
from opharness.runner.case_runner import CaseRunner
from opharness.runner.project import JOBS
from opharness.suite import Case, Suite
from opharness.suite.reading.calls_table import call_bytes, given_call, nearest_in_size
from opharness.suite.reading.document import CallTable
from opharness.suite.reading.toml import validate
from opharness.wording import counted


class Recording:
    def __init__(self, ops: CapturedOps, spool: Path) -> None:
        self._ops, self._project, self._spool = ops, ops.project, spool
        self._runner = CaseRunner(ops.project)

    def write(self, seen: Counted) -> list[str]:
        """Gives what to tell the user. Raises UserError if no call could be kept."""
        first = next(iter(seen.calls.values()))
        op, path, loads = self._ops.find(first)
        pairs = [(self._case(op, call), call) for call in seen.calls.values()]
        captured = {case.id: call for case, call in pairs}
        cases = {case.id: case for case, _ in pairs}
        counts = {name: seen.counts[call.outline] for name, call in captured.items()}
        heading = "" if path else self._heading(op, loads, any(o.random for o in captured.values()))
        path = path or self._new_path(op)
        with cache.locked(cache.section("recordings") / cache.digest(str(path))):
            file = RecordedSuite(path, heading)
            kept, timed = choose([o for o in cases.values() if not file.was_deleted(o.id)], counts)
            refusals = {one.id: self._refusal(op, one) for one in kept if one.id not in file}
            for call in (one for one in kept if not refusals.get(one.id)):
                file.add(call.id, call.caller, captured[call.id].args, self._spool)
            refused = [why for why in refusals.values() if why]
            present = [call for call in cases.values() if call.id in file]
            if not present and refused:
                raise UserError(f"in a fresh process it {refused[0]}")
            for call in timed:
                file.time(call.id)
            others = [(call_bytes(o), counts[o.id]) for o in cases.values() if o.id not in file]
            for call in present:
                file.count(call.id, "count", counts[call.id])
            for size, count in (*others, *seen.unkept.items()) if present else ():
                file.count(nearest_in_size(size, present).id, "similar", count)
            file.save()
        lines = [f"{shown(path)}: {counted(file.added, 'new call')}"]
        if others or seen.unkept:
            lines.append("Its rarer calls were only counted, with the nearest in size.")
        if refused:
            lines.append(
                f"{counted(len(refused), 'call')} left out: in a fresh process it {refused[0]}"
            )
        return lines

    def _case(self, op: OpInfo, call: Captured) -> Case:
        table = validate(CallTable, {"args": call.args, "caller": call.caller})
        return given_call(table, op, None, self._spool, call.outline)

    def _refusal(self, op: OpInfo, call: Case) -> str:
        """An op that needs its model round it would fail every night. A crash may be real."""
        suite = Suite(op, timeout=self._project.settings.timeout, checks_off=frozenset(Check))
        refusal = self._runner.check(suite, call).refusal
        return refusal.message if refusal and refusal.check == Check.CALL else ""

    def _heading(self, op: OpInfo, loads: list[str], random: bool) -> str:
        lines = [f"# {op.schema}", f"op = {toml_text(op.name.removeprefix('npu::'))}"]
        lines += [f"load = {toml_text(loads)}"] * bool(loads)
        lines += ["nondeterministic = true  # it draws random numbers"] * random
        if not (reference := self._project.bare(op, guess=not random).reference):
            return "\n".join(
                [*lines, '# reference = "module:function"  # to check its values too', ""]
            )
        lines.append(f"reference = {toml_text(reference)}")
        with contextlib.suppress(UserError):
            if self._project.inferred(op):  # its sweep would be lost, now that it has a suite
                guessed = self._project.call(job(JOBS.signature, op, reference)).arguments
                lines += ["", "[args]", *(f"{name} = {toml_text(one)}" for name, one in guessed)]
        return "\n".join([*lines, ""])

    def _new_path(self, op: OpInfo) -> Path:
        namespace, _, name = op.name.replace(".", "_").partition("::")
        stems = (name, f"{namespace}_{name}", f"{namespace}_{name}_recorded")
        paths = [self._project.settings.suites / f"{stem}.toml" for stem in stems]
        if free := next((path for path in paths if not path.exists()), None):
            return free
        raise UserError(f"{shown(paths[0])} is another op's suite. Rename it.")
