"""Profiles a call on a card with torch_npu's profiler. It runs in the device process."""

import multiprocessing
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from opharness.errors import UserError
from opharness.profiling.kernel_details import CardKernel, read_kernel_details

_WARM_UPS = 3  # a first call loads its kernels
_CALLS = 5
_OUTPUT = "*_ascend_pt/ASCEND_PROFILER_OUTPUT"
_SET_BY_MSPROF = ("PROFILER_SAMPLECONFIG", "PROFILING_MODE")  # either turns torch_npu's off


def profile_on_card(
    call: Callable[[], object], synchronize: Callable[[], None], folder: Path
) -> tuple[list[CardKernel], Path | None]:
    """The call's kernels, and their Chrome trace, which lies somewhere under `folder`."""
    if obstacles := " ".join(_obstacles()):
        raise UserError(f"torch_npu's profiler cannot work here. {obstacles}")
    from torch_npu import profiler

    def repeat(count: int) -> None:
        for _ in range(count):
            call()
        synchronize()

    repeat(_WARM_UPS)
    folder.mkdir(parents=True, exist_ok=True)
    own = Path(tempfile.mkdtemp(prefix="profile-", dir=folder))  # so no older file is taken for it
    with profiler.profile(
        activities=[profiler.ProfilerActivity.CPU, profiler.ProfilerActivity.NPU],
        on_trace_ready=profiler.tensorboard_trace_handler(str(own)),
        experimental_config=profiler._ExperimentalConfig(
            profiler_level=profiler.ProfilerLevel.Level1,  # the default level drops the metrics
            aic_metrics=profiler.AiCMetrics.PipeUtilization,
        ),
    ):
        repeat(_CALLS)
    # The profiler prints its errors and raises none, so only its files tell how it went.
    details = next(own.glob(f"{_OUTPUT}/kernel_details.csv"), None)
    if details is None:
        raise UserError(
            f"torch_npu's profiler wrote no kernel_details.csv in {own}. {' '.join(_suspects())}"
        )
    return read_kernel_details(details, _CALLS), next(own.glob(f"{_OUTPUT}/trace_view.json"), None)


def _obstacles() -> Iterator[str]:
    """With any of these it is sure to write no kernels."""
    if not shutil.which("msprof"):
        yield "CANN's msprof is not on PATH: source the toolkit's set_env.sh."
    if multiprocessing.current_process().daemon:
        yield "It does not read its data in a daemon process: profile from an ordinary one."
    for name in filter(os.environ.get, _SET_BY_MSPROF):
        yield f"{name} is set, which turns it off: unset that, and do not run under msprof."


def _suspects() -> Iterator[str]:
    msprof = shutil.which("msprof")
    if msprof and Path(msprof).stat().st_uid not in (0, os.getuid()):
        yield f"{msprof} belongs to another user: profile as that user, or use your own toolkit."
    if os.environ.get("ASCEND_RT_VISIBLE_DEVICES"):
        yield "ASCEND_RT_VISIBLE_DEVICES is set, and CANN does not profile with that: unset it."
    yield "Check that the op launches a kernel, and read the logs in that folder."
