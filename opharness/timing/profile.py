"""Profiles one case, in the device process."""

from pathlib import Path

from opharness.device.subject import Subject
from opharness.profiling.call import Call
from opharness.profiling.card import profile_on_card
from opharness.profiling.card_call import CardCall
from opharness.timing.peaks import peak_bytes_per_s
from opharness.timing.sampler import Sampler
from opharness.timing.workload import Workload


def profile_case(subject: Subject, work: Workload, folder: Path) -> Call | CardCall:
    device = subject.device
    call = Sampler(device, work, subject.suite.timing.cache, detailed=True).call
    if device.info.simulated:
        return call
    # Copies of what the op overwrites would be profiled as its kernels, so one set serves.
    arguments = work.fresh_arguments()

    def once() -> None:
        with work.bind(arguments) as bare:
            bare()

    kernels, trace = profile_on_card(once, subject.wait, folder)
    cores = device.info.cube_cores, device.info.vector_cores
    return CardCall(kernels, call.tensor_bytes, peak_bytes_per_s(device), cores, trace)
