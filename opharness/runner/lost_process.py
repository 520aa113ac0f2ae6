"""The attempt of a case that took its device process with it."""

import re

from opharness.check_table import Check
from opharness.device.faults import Crashed, CrashedInSuite, DeviceFault, Hung, ProcessLost
from opharness.results import Finding
from opharness.runner.attempt import Attempt
from opharness.suite import Suite

NEVER_RETURNED = "the suite's function never returned"
_PRINTED_LINES = 8
# C++ ends the process if a destructor or a thread throws.
_UNCAUGHT_LACK = re.compile(r"^  what\(\):  (not simulated: .+)", re.MULTILINE)


def lost(error: ProcessLost | DeviceFault, suite: Suite) -> Attempt:
    if isinstance(error, DeviceFault):
        finding = Finding(Check.DEVICE, "error", f"failed on the device: {error}", str(error.code))
        return Attempt((finding,), spoiled=True)
    if isinstance(error, Crashed) and (lack := _UNCAUGHT_LACK.search(error.output)):
        return Attempt(skipped=lack[1], not_simulated=True, spoiled=True)
    printed = "\n".join(error.output.strip().splitlines()[-_PRINTED_LINES:])
    details = (("printed", printed),) if printed else ()
    if isinstance(error, CrashedInSuite):
        hint = "if that function is sound, the host ran out of memory, or the op corrupted it"
        message = f"was not checked: its reference, inputs or compare function {error}"
        finding = Finding(Check.SUITE, "error", message, str(error), details).with_hint(hint)
    elif isinstance(error, Crashed):
        finding = Finding(Check.CRASH, "error", str(error), str(error), details)
    elif isinstance(error, Hung):
        hint = "a kernel that waits for ever; if it is only slow, raise `timeout` in the suite"
        message = f"hung: a call took over {suite.timeout:g} s"
        finding = Finding(Check.HANG, "error", message, "timeout", details).with_hint(hint)
    else:
        hint = f"if it is only slow, raise `timeout` in {suite.path}: such work has ten timeouts"
        message = f"was not checked: its reference, inputs or compare function {error}"
        finding = Finding(Check.SUITE, "error", message, NEVER_RETURNED, details).with_hint(hint)
    return Attempt((finding,), spoiled=True, hung=isinstance(error, Hung))
