"""torch_npu's errors, as it words them, become one line that says what went wrong."""

import os

import pytest

from opharness.device import faults

QUEUE = (
    "The Inner error is reported as above. The process exits for this inner error, and the current "
    "working operator name is my_kernel.\nSince the operator is called asynchronously, ...\n"
    "[ERROR] 2026-12-30-07:35:12 (PID:9589, Device:0) ERR00100 PTA call acl api failed.\n"
)
CANN = "EZ9999: Inner Error!\nEZ1001: [PID: 7] 2026-01-01-00:00:00.000.000 x must be contiguous.\n"


@pytest.mark.parametrize(
    ("printed", "appended", "reason"),
    [
        ("[E1230 07:35:12.77 OpParamMaker.cpp:580] N must be even\nframe #0", "", "N must be even"),
        ("[E compiler_depend.ts:442] N must be even\n", CANN, "N must be even"),
        ("[W1230 07:35:12.77 Other.cpp:168] Warning\n", CANN, "EZ1001: x must be contiguous."),
        ("", "", "it returned an error code, and no message"),
    ],
)
def test_a_queued_launch_gives_its_own_message(capfd, printed, appended, reason):
    os.write(2, printed.encode())

    fault = faults.as_fault(RuntimeError(QUEUE + appended))

    assert str(fault) == f"the queued launch of my_kernel failed: {reason}"


def test_a_refusal_has_canns_reason():
    line = faults.first_line(RuntimeError(f"call aclnnFoo failed\n[ERROR] ERR00100\n{CANN}"))

    assert line == "RuntimeError: call aclnnFoo failed: EZ1001: x must be contiguous."


@pytest.mark.parametrize("code", [507014, 507034, 507048])
def test_a_timeout_on_any_kind_of_core_is_a_hang(code):
    assert faults.as_fault(RuntimeError(f"failed, error code is {code}")).is_timeout
