"""Write a suite and a reference for an op, or the bundled samples as a new project."""

import argparse
import json
import os
import re
from contextlib import suppress
from pathlib import Path

from opharness.commands.options import add_device_option
from opharness.device.protocol import job
from opharness.errors import UserError
from opharness.ops.schema import OpInfo, is_function
from opharness.project_root import find_root
from opharness.runner.project import JOBS, Options, Project
from opharness.scaffold.gitignore import reports_gitignore
from opharness.scaffold.sample import sample_project
from opharness.scaffold.templates import python_name, reference_text, suite_text
from opharness.suite.reading.document import json_schema
from opharness.suite.reading.inference import find_reference, function_spec
from opharness.suite.reading.settings import load_settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument("op", nargs="?", metavar="OP", help="name, ns::name or module:function")
    what.add_argument("--sample", action="store_true", help="copy the samples into this folder")
    what.add_argument("--schema", action="store_true", help="print a suite's JSON Schema")
    parser.add_argument(
        "--load",
        action="append",
        default=[],
        metavar="WHAT",
        help="a module, .py, .so or folder to build that has OP, if the project doesn't load it",
    )
    add_device_option(parser)


def run(args: argparse.Namespace) -> int:
    if args.schema:
        print(json.dumps(json_schema(), indent=2))
    elif args.sample:
        root = Path.cwd()
        _create(sample_project(root) | reports_gitignore(root, load_settings(root)))
        print("Next: pytest --opharness")
    else:
        with Project(find_root(Path.cwd()), Options(args.device)) as project:
            _init_op(project, args.op, args.load)
    return 0


def _init_op(project: Project, name: str, given_loads: list[str]) -> None:
    root, settings = project.root, project.settings
    loads = [os.path.relpath(one, root) if Path(one).exists() else one for one in given_loads]
    project.load(loads, "--load")
    try:
        op = _find(project, name)
    except UserError:
        loads += _load_for(project, name)
        op = _find(project, name)
    suite_path = _suite_path(project, op)
    reference_path = settings.references / f"{op.short_name}.py"
    reference = find_reference(op, root, settings)
    is_written = reference_path.exists()
    try:
        signature = project.call(job(JOBS.signature, op, reference))
    except UserError:  # a reference that is unfinished is no reason to stop
        signature = project.call(job(JOBS.signature, op, None))
    if reference is None or not is_written:
        reference = function_spec(reference_path, root, python_name(op.short_name))
    guessed = op.is_function and project.call(job(JOBS.guess_function, name))[1]
    suite = suite_text(op, signature, reference, loads, guessed)
    _create({suite_path: suite, reference_path: reference_text(op)})
    _create(reports_gitignore(root, settings))
    todo = "" if is_written or op.aten_twin else "fill in the reference, "
    print(f"Next: {todo}check the suite, and run pytest --opharness {os.path.relpath(suite_path)}")


def _suite_path(project: Project, op: OpInfo) -> Path:
    path = project.settings.suites / f"{op.name.rpartition(':')[2].replace('.', '_')}.toml"
    with suppress(UserError):  # a wrapper often has the name of the op that it calls
        if op.is_function and project.read(path).op != op.name:
            return path.with_stem(re.sub(r"\W+", "_", op.name).strip("_"))
    return path


def _find(project: Project, name: str) -> OpInfo:
    """A bare name may be in any namespace, if only one of the user's ops has it."""
    if is_function(name):
        return project.call(job(JOBS.guess_function, name))[0]
    matches = [op for op in project.call(job(JOBS.discover, ())) if op.short_name == name]
    return matches[0] if len(matches) == 1 else project.describe(name)


def _load_for(project: Project, name: str) -> tuple[str, ...]:
    """The `load` of another suite that registers this op too."""
    failures = []
    for path in project.suite_paths:
        with suppress(UserError):
            file = project.read(path)
            try:
                project.load(file.load, file.path)
            except UserError as error:
                failures.append(error)
            _find(project, name)
            return file.load
    if failures:  # the op may be in what failed to build
        raise failures[0]
    return ()


def _create(contents: dict[Path, str]) -> None:
    """Overwrites nothing."""
    for path, text in contents.items():
        name = os.path.relpath(path)
        if os.path.lexists(path):
            print(f"kept   {name}, which already exists")
            continue
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("x", encoding="utf-8") as file:
                file.write(text)
        except OSError as error:
            raise UserError(
                f"Cannot write {name}: {error}. Make {os.path.relpath(path.parent)} a folder that "
                "you can write to."
            ) from None
        print(f"wrote  {name}")
