"""What `opharness record` adds to a repeated call, beside a dispatch mode that only counts them.

python benchmarks/recording.py
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

MODEL = "--model"
CALLS, ROUNDS = 20_000, 7
MANY = 1_000_000


def model(kind: str) -> None:
    import torch
    from torch.utils._python_dispatch import TorchDispatchMode

    class Counting(TorchDispatchMode):
        counts: Counter[Any] = Counter()  # noqa: RUF012

        def __torch_dispatch__(self, op: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
            self.counts[op, tuple(getattr(one, "shape", one) for one in args)] += 1
            return op(*args, **kwargs or {})

    x, figures = torch.zeros(64, 128), {}
    calls = {
        "2 tensors": (torch.ops.bench.small, (x, x)),
        "10 tensors and 4 scalars": (torch.ops.bench.large, (*[x] * 10, 1, 2, 0.5, True)),
        "an ATen op": (torch.ops.aten.neg_.default, (torch.zeros(1),)),
    }
    if kind == "dispatch mode":
        Counting().__enter__()
    for name, (op, arguments) in calls.items():
        times = []
        for _ in range(ROUNDS):
            began = time.process_time()
            for _ in range(CALLS):
                op(*arguments)
            times.append((time.process_time() - began) / CALLS * 1e6)
        figures[name] = min(times)
    peaks = []
    for number in range(MANY if kind == "recorded" else 0):  # every tenth call is a new one
        torch.ops.bench.large(*[x] * 10, number * (number % 10 == 0), 2, 0.5, True)
        if number in (MANY // 10, MANY - 1):
            peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
    print(json.dumps([figures, peaks]))


def register() -> Any:
    import torch

    library = torch.library.Library("bench", "DEF")
    tensors = ", ".join(f"Tensor t{at}" for at in range(10))
    schemas = {"small": "Tensor x, Tensor y", "large": f"{tensors}, int a, int b, float c, bool d"}
    for name, schema in schemas.items():
        library.define(f"{name}({schema}) -> ()")
        library.impl(name, lambda *_: None, "CPU")
    return library


def main() -> None:
    script = [sys.executable, str(Path(__file__).resolve()), MODEL]
    plain = ["env", "TORCH_DEVICE_BACKEND_AUTOLOAD=0"]
    record = [sys.executable, "-m", "opharness", "record", "--device=cpu", "--"]
    with tempfile.TemporaryDirectory() as folder:
        for kind, prefix in {"plain": plain, "recorded": record, "dispatch mode": plain}.items():
            printed = subprocess.check_output([*prefix, *script, kind], cwd=folder)
            times, peaks = json.loads(printed)
            print(f"{kind}:", "; ".join(f"{name} {us:.1f} µs" for name, us in times.items()))
            if peaks:
                print("  MiB after 100,000 and 1,000,000 calls: {:.1f}, {:.1f}".format(*peaks))


if __name__ == "__main__" and MODEL not in sys.argv:
    main()
else:
    _LIBRARY = register()  # on import too, since `record` loads the ops again
    if __name__ == "__main__":
        model(sys.argv[-1])
