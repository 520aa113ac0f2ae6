"""What a profile adds to a simulated launch, beside the same launch with none.

Run it from the repository's root: python -m benchmarks.profiling_cost
"""

import contextlib
import tempfile
import time

import numpy as np

from opharness import simulator
from tests.profiling.conftest import CORES, SOUND, SOURCE, WIDTH
from tests.simulator.kernels import Kernels

KERNELS = {"16 KiB tiles": {}, "128-byte copies": {"piece": 64}, "a scalar loop": {"by_hand": True}}
DETAILS = {"none": None, "totals": False, "everything": True}


def main():
    with tempfile.TemporaryDirectory() as folder:
        kernels = Kernels(SOURCE, folder)
        x = np.ones((SOUND["rows"], WIDTH), np.float16)
        for name, changes in KERNELS.items():
            seconds = {detail: [] for detail in DETAILS}
            for detail in list(DETAILS) * 5:
                wanted = DETAILS[detail]
                began = time.process_time()
                with (
                    contextlib.nullcontext() if wanted is None else simulator.profiling([], wanted)
                ):
                    kernels.launch("scale", CORES, x, x[0], x, *(SOUND | changes).values())
                seconds[detail].append(time.process_time() - began)
            print(
                f"{name:18}",
                *(f"{one} {min(seconds[one]) * 1e3:.1f} ms" for one in DETAILS),
                sep="  ",
            )


if __name__ == "__main__":
    main()
