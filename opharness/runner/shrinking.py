"""For the first failure of each cause: the smallest case that still fails, and a script."""

import contextlib
import dataclasses
import hashlib
import shlex
import time
from pathlib import Path

from opharness.device.faults import DeviceFault, ProcessLost
from opharness.errors import UserError
from opharness.history.failure_groups import causes
from opharness.project_root import shown
from opharness.repro.failures_folder import FailuresFolder
from opharness.results import Finding, Label, Result
from opharness.runner.case_runner import CaseRunner
from opharness.suite import Case, Suite
from opharness.suite.description import describe
from opharness.suite.sweep.smaller_cases import smaller

_BUDGET_S = 20  # for one cause
_MAX_TRIES = 60
_MAX_CAUSES = 8  # of one op; past that it is too broken for more detail to help
_ALONE = "passed when run again in a fresh process, so it depends on earlier calls or on chance"


class Shrinker:
    def __init__(self, runner: CaseRunner, folder: Path) -> None:
        self._runner = runner
        self._folder = FailuresFolder(folder)
        self._causes: dict[str, set[tuple[str, str]]] = {}

    def explain(self, suite: Suite, case: Case, result: Result, rerun: str) -> Result:
        """Adds details to each cause of a failed result."""
        own = causes(result)
        findings = tuple(
            self._explained(suite, case, one, rerun) if one in own else one
            for one in result.findings
        )
        return dataclasses.replace(result, findings=findings)

    def _explained(self, suite: Suite, case: Case, fault: Finding, rerun: str) -> Finding:
        known = self._causes.setdefault(suite.op.name, set())
        details: list[tuple[str, str]] = [(Label.RERUN, rerun)] if rerun else []
        if _kind(fault) not in known and len(known) < _MAX_CAUSES:
            known.add(_kind(fault))
            if fault.check.spec.shrinks:
                with contextlib.suppress(UserError):  # no card is left
                    case, note = self._shrink(suite, case, fault)
                    details[:0] = [] if case.given and note[0] == Label.SMALLEST else [note]
            if fault.check.spec.saved:
                details.append((Label.SCRIPT, self._save(suite, case)))
        return dataclasses.replace(fault, details=(*fault.details, *details))

    def _shrink(self, suite: Suite, case: Case, fault: Finding) -> tuple[Case, tuple[str, str]]:
        deadline = time.monotonic() + _BUDGET_S
        supervisor = self._runner.project.supervisor
        supervisor.replace()
        candidates, smallest, tried = iter([case]), None, set()
        while (candidate := next(candidates, None)) is not None:
            if (key := dataclasses.replace(candidate, id="")) in tried:
                continue
            tried.add(key)
            attempt = self._runner.check(suite, candidate)
            if _kind(fault) in map(_kind, attempt.errors) and not attempt.hung:
                smallest, candidates = candidate, smaller(suite, candidate)
            if attempt.hung or len(tried) >= _MAX_TRIES or time.monotonic() > deadline:
                break
        supervisor.replace()  # later cases must not inherit what these calls left behind
        if smallest is None:
            return case, ("alone", _ALONE)
        return smallest, (Label.SMALLEST, describe(suite, smallest))

    def _save(self, suite: Suite, case: Case) -> str:
        label = f"{suite.op.name}-{case.id}"
        digest = hashlib.sha256(f"{label}{case}{self._runner.project.options}".encode()).hexdigest()
        try:
            with self._folder.adding(label, digest) as folder:
                script = self._runner.save(suite, case, folder)
        except (UserError, ProcessLost, DeviceFault, RuntimeError, OSError) as error:
            return f"not saved: {str(error).strip().splitlines()[-1]}"
        command = ["python", shown(script)]
        simulated = self._runner.project.info.simulated
        return shlex.join(["opharness", "sim", "--", *command] if simulated else command)


def _kind(finding: Finding) -> tuple[str, str]:
    """Held fixed while a case shrinks, or a gross error could end as a slight one."""
    return finding.check, finding.cause
