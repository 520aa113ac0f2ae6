"""Say what bounds a case's kernels, and what would make them faster."""

import argparse
import json
import os
import shutil
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from opharness.check_table import Check
from opharness.commands.options import add_device_option
from opharness.device.faults import NoCard
from opharness.device.protocol import job
from opharness.errors import UserError
from opharness.profiling.as_json import as_json
from opharness.profiling.as_text import as_text
from opharness.profiling.call import Call
from opharness.profiling.card_call import CardCall
from opharness.profiling.chrome_trace import chrome_trace
from opharness.project_root import find_root
from opharness.report.contents import caveat
from opharness.runner.case_runner import CaseRunner
from opharness.runner.named_case import named_case
from opharness.runner.project import JOBS, Options, Project
from opharness.suite import Case, Suite


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "case", metavar="CASE", help="a pytest id, or a suite for its largest benchmark"
    )
    parser.add_argument("--json", action="store_true", help="print every figure as a JSON object")
    parser.add_argument("--trace", type=Path, metavar="FILE", help="write a timeline for Perfetto")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="of the inputs")
    add_device_option(parser, ("auto", "npu", "sim"))


def run(args: argparse.Namespace) -> int:
    if args.trace and (args.trace.is_dir() or not args.trace.parent.is_dir()):
        raise UserError(
            f"--trace {args.trace} cannot be written. Name a file in a folder that exists."
        )
    os.environ["OPHARNESS_SIM_CLOCK"] = "model"  # the host's own time says nothing of a kernel
    root = find_root(Path(args.case.partition("::")[0]).absolute().parent, Path.cwd())
    with Project(root, Options(args.device, seed=args.seed)) as project:
        suite, case = named_case(project, args.case)
        # It stays if the profiler fails, since its logs are there.
        folder = Path(tempfile.gettempdir(), f"opharness-profile-{os.getpid()}")
        call, fault = _profile(project, suite, case, folder)
        device = project.info
    if args.trace:
        _write_trace(call, args.trace)
    shutil.rmtree(folder, ignore_errors=True)
    label = caveat(device.simulated, device.clock)
    if args.json:
        about = {"op": suite.op.name, "case": case.id, "device": device.name, "clock": device.clock}
        print(json.dumps(about | {"fault": fault or None} | as_json(call), indent=2))
    else:
        print(f"{suite.op.name} {case.id} on {device.name}{f' ({label})' * bool(label)}\n")
        print(
            *[f"Mend it first: {suite.op.name} {fault}.\n"] * bool(fault), *as_text(call), sep="\n"
        )
    return int(bool(fault))


def _profile(
    project: Project, suite: Suite, case: Case, folder: Path
) -> tuple[Call | CardCall, str]:
    """With what is wrong with the op's answer, if anything is."""
    runner, name = CaseRunner(project), f"{suite.op.name} {case.id}"
    try:
        errors = runner.check(suite, replace(case, check=Check.ACCURACY)).errors
        with project.supervisor.seat.using(alone=True):
            attempt = runner.attempt(suite, job(JOBS.profile, case, project.options.seed, folder))
    except NoCard as error:
        raise UserError(str(error)) from None
    call = attempt.profile
    if call is None or (isinstance(call, Call) and attempt.errors and not call.launches):
        why = f"it {attempt.errors[0].message}" if attempt.errors else attempt.skipped
        raise UserError(f"{name} cannot be profiled: {why}")
    if not (call.launches if isinstance(call, Call) else call.kernels):
        raise UserError(
            f"{name} launches no Ascend C kernel. Only those are profiled, and not ATen's ops."
        )
    return call, errors[0].message if errors else ""


def _write_trace(call: Call | CardCall, path: Path) -> None:
    if isinstance(call, Call):
        path.write_text(json.dumps(chrome_trace(call)), encoding="utf-8")
    elif call.trace:
        shutil.copyfile(call.trace, path)
    else:
        raise UserError("torch_npu's profiler wrote no trace_view.json. Leave --trace out.")
    is_cut = isinstance(call, Call) and any(one.is_cut_short for one in call.launches)
    cut = ", with only the first instructions of each core" * is_cut
    print(f"opharness: wrote {path}{cut}. Open it in ui.perfetto.dev.", file=sys.stderr)
