"""Times the samples on the simulator, sanitizer on, beside ATen on one thread of the same host."""

import argparse
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import opharness
from opharness import simulator
from opharness.build.folders import build_folder
from opharness.machine.target import Target

SAMPLE = Path(opharness.__file__).with_name("samples") / "cpp_extension"
TARGET = Target("sim")


def median_seconds(
    *calls: Callable[[], object], repeats: int, clock: Callable[[], float]
) -> list[float]:
    """Takes turns among the calls, so that a change in the machine's load meets them all."""
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(repeats + 1):
        for call, seconds in zip(calls, times, strict=True):
            start = clock()
            call()
            seconds.append(clock() - start)
    return [statistics.median(seconds[1:]) for seconds in times]


def time_kernels(repeats: int, clock: Callable[[], float]) -> None:
    import torch  # only now that the simulator is active
    import torch_npu

    torch.set_num_threads(1)
    torch.manual_seed(0)

    def compare(name: str, op: Callable, inputs: list, peer: Callable, target: str) -> None:
        on_device = [tensor.npu() for tensor in inputs]
        torch.testing.assert_close(op(*on_device).cpu(), peer(), rtol=1e-3, atol=1e-3)

        def simulate() -> None:
            op(*on_device)
            torch_npu.npu.synchronize()

        ours, aten = median_seconds(simulate, peer, repeats=repeats, clock=clock)
        print(
            f"{name:<34}{ours * 1e3:>10.3f} ms{aten * 1e3:>9.3f} ms{ours / aten:>8.1f}x  {target}"
        )

    print(f"{'':<34}{'simulator':>13}{'ATen':>12}{'ratio':>9}  target")
    for length, target in ((4 * 2**20, "20x"), (1024, "")):
        x, y = torch.randn(2, length).half()
        name = f"my_add, {length:,} halves"
        compare(name, torch.ops.npu.my_add, [x, y], lambda x=x, y=y: x + y, target)

    a, b, bias = torch.randn(1024, 256).half(), torch.randn(256, 640).half(), torch.randn(640)
    wide = a.float(), b.float()
    compare(
        "my_matmul_leakyrelu, 1024x256x640",
        torch.ops.npu.my_matmul_leakyrelu,
        [a, b, bias],
        lambda: torch.nn.functional.leaky_relu_(torch.addmm(bias, *wide), 0.001),
        "20x",
    )


def time_rebuilds(project: Path) -> None:
    (unchanged,) = median_seconds(
        lambda: build_folder(project, TARGET), repeats=5, clock=time.perf_counter
    )
    print(f"{'build with nothing changed':<36}{unchanged:>9.2f} s")
    for kernel in sorted(project.glob("csrc/kernel/*.cpp")):
        # A new line of code each time, so that no compiler cache has met the file.
        with kernel.open("a") as file:
            file.write(f"static_assert({time.time_ns()} > 0);\n")
        start = time.perf_counter()
        build_folder(project, TARGET)
        print(f"{'rebuild ' + kernel.name:<36}{time.perf_counter() - start:>9.2f} s{'5 s':>26}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=30)
    parser.add_argument("--cpu-time", action="store_true", help="time kernels on a busy machine")
    options = parser.parse_args()

    simulator.activate(TARGET.sim)
    import torch

    with tempfile.TemporaryDirectory() as folder:
        project = Path(shutil.copytree(SAMPLE, Path(folder, SAMPLE.name)))
        for library in build_folder(project, TARGET).libraries:
            torch.ops.load_library(library)
        time_kernels(options.repeats, time.process_time if options.cpu_time else time.perf_counter)
        time_rebuilds(project)


if __name__ == "__main__":
    main()
