"""What the doctor runs in the device process. Only the samples need a kernel."""

import contextlib
from collections.abc import Iterator

import torch

from opharness.device import faults
from opharness.device.interface import Device

_COPY_BYTES = 4 << 20


def copy_and_time(device: Device) -> str:
    sent = torch.randint(256, (_COPY_BYTES,), dtype=torch.uint8)
    with _as_fault():
        source = sent.to(device.torch_device)
        copy = torch.empty(_COPY_BYTES, dtype=torch.uint8, device=device.torch_device)
        copy.copy_(source)  # the first one also loads CANN's op library
        start, end = device.event(), device.event()
        start.record()
        copy.copy_(source)
        end.record()
        device.synchronize()
        microseconds = start.elapsed_time(end) * 1000
        received = copy.cpu()
        free, total = device.api.mem_get_info(device.torch_device.index)
    if not torch.equal(sent, received):
        raise faults.DeviceFault("a copy on the card came out changed")
    if not microseconds > 0:
        raise faults.DeviceFault(f"its events timed a copy at {microseconds} µs")
    name = device.api.get_device_name(device.torch_device.index)
    return (
        f"{'simulated ' if device.info.simulated else ''}{name}, "
        f"{free / 2**30:.0f} of {total / 2**30:.0f} GiB free, "
        f"copies {_COPY_BYTES >> 20} MiB in {microseconds:.1f} µs"
    )


def run_samples(device: Device) -> str:
    """Small whole numbers add and multiply exactly, and these sizes leave a tail everywhere."""
    x, y = torch.randint(-3, 4, (33, 50)).half(), torch.randint(-3, 4, (50, 17)).half()
    bias = torch.randint(-3, 4, (17,)).float()
    product = x.float() @ y.float() + bias
    cases = {
        "my_add": ((x, x.flip(0)), x + x.flip(0)),
        "my_matmul_leakyrelu": ((x, y, bias), torch.nn.functional.leaky_relu(product, 0.001)),
    }
    for name, (inputs, expected) in cases.items():
        with _as_fault():
            on_card = [one.to(device.torch_device) for one in inputs]
            actual = getattr(torch.ops.npu, name)(*on_card).cpu()
        if wrong := int((~torch.isclose(actual, expected, rtol=1e-3)).sum()):
            raise faults.DeviceFault(f"{name} is wrong in {wrong} of {expected.numel()} elements")
    return f"{' and '.join(cases)} build, and give the right answers"


@contextlib.contextmanager
def _as_fault() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise faults.as_fault(error) from None
