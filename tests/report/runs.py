"""Made-up runs with something for every part of the report."""

import math
import random
from dataclasses import replace

from opharness.check_table import Check
from opharness.history import judge
from opharness.report import write_report
from opharness.results import Finding, WrongMap
from tests.history.nights import ADD, MODEL, Nights, checked, timed

MATMUL = "npu::matmul"
HOSTILE = "=1+$\\frac{$ 加法 | </svg><img src=x onerror=alert(1)>\n*[a](b)* {{7*7}}"
RERUN = "pytest --opharness 'suites/add.toml::float16-1000-bd8'"
TAIL = Finding(
    Check.ACCURACY,
    "error",
    "is wrong in 8 of 1,000 elements",
    "the tail",
    (("where", "[992:1000]"), ("smallest", "S=(1,)"), ("rerun", RERUN)),
    WrongMap((2, 500), ((0.0, 0.0, 0.0), (0.0, 0.0, 0.02))),
)


def benchmarks(device, op=ADD, factor=1.0):
    """Two sizes by three blockDims, of which 8 is the best."""
    return [
        replace(
            timed(
                factor * size / 100 * cost,
                f"bench-{size}-bd{blocks}",
                op,
                device,
                bytes_moved=6 * size,
                peak_bytes_per_s=1.2e9,
                baseline_us=size / 50,
            ),
            block_dim=blocks,
            blocks=blocks,
            sizes=f"S=({size},)",
            elements=size,
        )
        for size in (1000, 100_000)
        for blocks, cost in ((1, 6), (8, 1), (100, 1.5))
    ]


def eventful(reports, device=MODEL):
    """Twelve nights. On the tenth matmul got slower, and on the last add began to fail."""
    nights, draw = Nights(reports, device), random.Random(0)
    for night in range(12):
        results = [
            checked(f"case-{n}", op=op, device=device, allowance_used=draw.random() / 2)
            for op in (ADD, MATMUL)
            for n in range(10)
        ]
        if night == 11:
            for n, finding in enumerate((replace(TAIL, details=()), TAIL)):
                results[n] = replace(results[n], outcome="failed", findings=(finding,))
            results.append(checked("strided", "unsupported", device=device, reason="needs dense x"))
        results += benchmarks(device) + benchmarks(device, MATMUL, 1.2 if night >= 9 else 1.0)
        verdict = nights.run(results)
    return write_report(nights.path, verdict)


def single(reports, results, device=MODEL, **info):
    path = Nights(reports, device).record(results, **info)
    return write_report(path, judge(reports, path))


def hostile(reports):
    """Two nights in which every name and message is markup of some kind."""
    device = replace(MODEL, name=HOSTILE, versions=((HOSTILE, HOSTILE),))
    details = (("hint", HOSTILE), (HOSTILE, "x" * 3000), ("rerun", f"```\n{HOSTILE}"))
    finding = replace(TAIL, check=Check(HOSTILE), message=HOSTILE, details=details)
    results = [
        checked(HOSTILE, "failed", HOSTILE, device, findings=(finding,), allowance_used=math.inf),
        checked("\ud800\0" + "w" * 400, "skipped", HOSTILE, device, reason=f"@{HOSTILE}"),
        *(
            replace(each, case=HOSTILE + each.case, dtype=f"_{HOSTILE}", sizes=HOSTILE + each.sizes)
            for each in benchmarks(device, HOSTILE)
        ),
    ]
    nights = Nights(reports, device)
    nights.record(results)
    verdict = nights.run(results, settings={HOSTILE: HOSTILE})
    return write_report(nights.path, verdict)
