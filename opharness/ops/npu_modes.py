"""The settings of torch_npu that change an op's results or its time."""

import os
import sys

Modes = dict[str, str]


def launch_modes() -> Modes:
    """torch_npu reads these variables once, as it opens the device."""
    blocking = os.environ.get("ASCEND_LAUNCH_BLOCKING", "").strip() == "1"
    queue = os.environ.get("TASK_QUEUE_ENABLE", "1").strip()
    return {
        "launch_blocking": _word(blocking),
        "task_queue": queue if queue.isdecimal() and not blocking else "0",
    }


def option_modes() -> Modes:
    """Python code can change these at any time. Some have no public getter."""
    modes = {
        "hf32_matmul": _word(_option("ALLOW_MATMUL_HF32") == "enable"),
        "hf32_conv": _word(_option("ALLOW_CONV_HF32") != "disable"),
        "jit_compile": _word(not sys.modules["torch_npu"].npu.is_jit_compile_false()),
        "internal_formats": _word(_option("ALLOW_INTERNAL_FORMAT") != "disable"),
    }
    if math_type := _option("CUBE_MATH_TYPE"):  # which outranks HF32
        modes["cube_math_type"] = math_type
    return modes


def _option(name: str) -> str:
    value: bytes = sys.modules["torch_npu"]._C._npu_getOption(name) or b""
    return value.decode()


def _word(on: bool) -> str:
    return "on" if on else "off"
