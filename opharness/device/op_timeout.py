"""CANN's own limit on a kernel's time. Without it, a hung kernel may outlive its process."""

import ctypes
import math

from opharness.errors import UserError

STEP_S = 2**32 / 1e9  # a card rounds its limit up to a whole number of these
_LONGEST_S = 1090
_SHARE_OF_TIMEOUT = 0.8  # so that the card gives up first, where its steps allow
_REPORT_S = 1.0  # for the card's error to reach the host


def limit_kernels(timeout_s: float) -> None:
    """Through CANN itself, since only the newest torch_npu has a call for it."""
    if status := ctypes.CDLL("libascendcl.so").aclrtSetOpExecuteTimeOut(_asked_s(timeout_s)):
        raise UserError(
            f"CANN refused an op timeout of {_asked_s(timeout_s)} s with error {status}, so a hung "
            "kernel could not be stopped. Upgrade CANN and the driver, and run `opharness doctor`."
        )


def overrun_s(timeout_s: float) -> float:
    """How long after a call's timeout the card may still be running its kernel."""
    limit_s = math.ceil(_asked_s(timeout_s) / STEP_S) * STEP_S
    return max(limit_s + _REPORT_S - timeout_s, 0.0)


def _asked_s(timeout_s: float) -> int:
    return math.ceil(min(_SHARE_OF_TIMEOUT * timeout_s, _LONGEST_S))
