"""The attempt of a case that met something which the simulator lacks."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from opharness.check_table import Check
from opharness.device import faults
from opharness.device.subject import Subject
from opharness.results import Finding
from opharness.runner.attempt import Attempt

# torch_npu, and an extension's own EXEC_NPU_CMD, look for these functions by name.
_NOT_FOUND = re.compile(
    r"\b(aclnn\w+) or \1GetWorkspaceSize not in libopapi|Failed to find function (acl\w+)"
)


def of(subject: Subject, seen: Sequence[Finding], raised: Exception | None) -> Attempt | None:
    """Nothing that came after the lack says anything of the op: no error, and no right answer."""
    errors = list(_chain(raised))
    first = next((at for at, one in enumerate(seen) if one.check == Check.NOT_SIMULATED), None)
    if first is not None:
        reason = seen[first].message
    elif missing := _NOT_FOUND.search("\n".join(map(str, errors))):
        reason = f"not simulated: {missing[1] or missing[2]}"
    else:
        return None
    # An op that went on without it may remember that, and its later cases would then pass.
    spoiled = raised is None or any(map(faults.is_queue_failure, errors)) or _is_stopped(subject)
    return Attempt(tuple(seen[:first]), skipped=reason, not_simulated=True, spoiled=spoiled)


def before_the_case(finding: Finding) -> Finding:
    if finding.check != Check.NOT_SIMULATED:
        return finding
    return replace(finding, message=f"ran after other code met what is {finding.message}")


def _is_stopped(subject: Subject) -> bool:
    try:
        subject.wait()
    except faults.DeviceFault:
        return True
    return False


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    if error is not None:
        yield error
        for earlier in {error.__cause__, error.__context__}:
            yield from _chain(earlier)
