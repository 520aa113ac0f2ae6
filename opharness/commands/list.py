"""Show the ops found, with their suites and references."""

import argparse
import json
import sys
from dataclasses import asdict, dataclass
from pathlib import Path

from opharness.commands.options import add_device_option
from opharness.device.protocol import job
from opharness.errors import UserError
from opharness.ops.schema import OpInfo, is_function
from opharness.project_root import find_root
from opharness.runner.project import JOBS, Options, Project
from opharness.suite import Suite
from opharness.wording import counted


@dataclass(frozen=True)
class _Row:
    op: str
    schema: str
    registered_at: str
    dispatch_keys: tuple[str, ...]
    status: str  # "suite", "inferred", "uncovered", or "untested" for a pybind11 function
    suites: tuple[str, ...]
    reference: str | None


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print a list of objects")
    add_device_option(parser)


def run(args: argparse.Namespace) -> int:
    problems: list[UserError] = []
    with Project(find_root(Path.cwd()), Options(args.device)) as project:
        project.start()
        suites: dict[str, list[Suite]] = {}
        # Before discovery, which would be the first to meet a failure to load, and keeps it quiet.
        for path in project.suite_paths:
            try:
                suite = project.suite(path)
            except UserError as error:
                problems.append(error)
            else:
                suites.setdefault(suite.op.name, []).append(suite)
        ops = {name: found[0].op for name, found in suites.items()}
        ops |= {op.name: op for op in project.discover()}
        tested = [name for name in suites if is_function(name)]
        ops |= {op.name: op for op in project.call(job(JOBS.extension_functions, tested))}
        rows = [_row(project, ops[name], suites.get(name, []), problems) for name in sorted(ops)]
    if args.json:
        print(json.dumps([asdict(row) for row in rows], indent=2))
    elif rows or not problems:
        print(_text(rows))
    for problem in problems:
        print(f"opharness: {problem}", file=sys.stderr)
    return 2 if problems else 0


def _row(project: Project, op: OpInfo, suites: list[Suite], problems: list[UserError]) -> _Row:
    paths, inferred = tuple(suite.path for suite in suites), None
    try:
        inferred = None if suites or op.is_function else project.inferred(op)
    except UserError as error:
        problems.append(error)
    references = (suite.reference for suite in (*suites, inferred) if suite and suite.reference)
    without = "untested" if op.is_function else "uncovered"
    return _Row(
        op.name,
        op.schema,
        op.registered_at.removeprefix(f"{project.root}/"),
        op.dispatch_keys,
        "suite" if suites else "inferred" if inferred else without,
        paths,
        next(references, None),
    )


def _text(rows: list[_Row]) -> str:
    if not rows:
        return (
            "No ops found. Name what registers them in pyproject.toml:\n\n"
            '  [tool.opharness]\n  load = ["my_extension"]\n\n'
            "Or start from the samples: opharness init --sample"
        )
    blocks = []
    for row in rows:
        mend = f"run `opharness init {row.op.removeprefix('npu::')}`"
        without = {"inferred": f"inferred; to edit it, {mend}", "uncovered": f"uncovered; {mend}"}
        without["untested"] = f"none; {mend}"
        fields = {
            "registered": row.registered_at or "unknown",
            "keys": ", ".join(row.dispatch_keys) or "none",
            "suite": without.get(row.status) or ", ".join(row.suites),
            "reference": row.reference or "none",
        }
        if is_function(row.op):
            del fields["keys"]
            fields = {"defined": fields.pop("registered"), **fields}
        blocks.append("\n".join([row.schema, *(f"  {k:<11}{v}" for k, v in fields.items())]))
    uncovered = sum(row.status == "uncovered" for row in rows)
    untested = sum(row.status == "untested" for row in rows)
    more = f", {counted(untested, 'function')} with no suite" * bool(untested)
    return "\n\n".join([*blocks, f"{counted(len(rows), 'op')}, {uncovered} uncovered{more}"])
