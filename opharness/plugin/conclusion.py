"""The end of a run: suspects are measured again, then come the verdict and the report."""

from dataclasses import dataclass
from pathlib import Path

from opharness import history
from opharness.errors import UserError
from opharness.plugin.collection import INFERRED
from opharness.plugin.manifest import Manifest
from opharness.plugin.state import State
from opharness.suite import Case, Suite


@dataclass(frozen=True)
class Conclusion:
    verdict: tuple[str, ...] = ()
    report: Path | None = None
    notes: tuple[str, ...] = ()
    problems: tuple[str, ...] = ()  # each fails the run


def conclude(
    state: State, manifest: Manifest, writer: history.RunWriter, baseline: Path | None, whole: bool
) -> Conclusion:
    """A run that was cut short is not `whole`, and its user is not kept waiting."""
    from opharness.report import write_report

    notes = []
    try:
        while whole and (suspects := history.suspects(state.reports, writer.path, baseline)):
            _remeasure(state, manifest, writer, set(suspects))
    except UserError as error:
        notes.append(f"Suspected slowdowns could not be measured again: {error}")
    writer.finish("complete" if whole else "interrupted")
    verdict = history.judge(state.reports, writer.path, baseline)
    problems = []
    if state.config.option.opharness_gate and verdict.slowdowns:
        problems.append("--opharness-gate: a slowdown is open. Fix it, or run `opharness accept`.")
    if state.config.option.opharness_strict and verdict.missing_ops:
        gone = ", ".join(verdict.missing_ops)
        problems.append(f"--opharness-strict: {gone} vanished since the last run.")
    report = write_report(writer.path, verdict)
    return Conclusion(tuple(verdict.lines()), report, tuple(notes), tuple(problems))


def _remeasure(
    state: State, manifest: Manifest, writer: history.RunWriter, suspects: set[tuple[str, str]]
) -> None:
    """A whole process can run fast or slow, so each round has a fresh one."""
    if (here := state.project.info.name) != manifest.device.name:
        raise UserError(f"this machine has {here}, and the workers had {manifest.device.name}.")
    cases = [
        _find(state, nodeid, planned.op)
        for nodeid, planned in manifest.cases.items()
        if (planned.op, planned.case) in suspects
    ]
    if terminal := state.config.pluginmanager.getplugin("terminalreporter"):
        terminal.write_line(f"\nMeasuring {len(cases)} suspects again, in a fresh process")
    state.project.supervisor.replace()
    for suite, case in cases:
        writer.add_remeasurement(state.runner.run(suite, case))


def _find(state: State, nodeid: str, op: str) -> tuple[Suite, Case]:
    """The xdist controller has no items, so it finds a case from its node id."""
    file, within, *rest = nodeid.split("::")
    if not within.startswith(INFERRED):
        path = state.project.root / file
        suite = state.project.suite(path)
        return suite, state.plan.cases(suite, path)[within]
    inferred = state.project.inferred(next(o for o in state.project.discover() if o.name == op))
    assert inferred is not None
    return inferred, state.plan.cases(inferred)[rest[0]]
