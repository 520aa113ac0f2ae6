"""The terminal's summary: a table of ops, each cause of failure once, and the verdict."""

from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING, get_args

import pytest

from opharness.block_dims import Best
from opharness.history.failure_groups import group_failures
from opharness.plugin.recorder import Recorder
from opharness.plugin.state import State
from opharness.project_root import shown
from opharness.results import Outcome
from opharness.runner.tally import Tally
from opharness.wording import MODELLED, aligned, duration

if TYPE_CHECKING:
    from _pytest.terminal import TerminalReporter

_MAX_WARNINGS = 12
_MAX_GAINS = 8
_DOUBTS = ("warning", "not run", "set aside")


class Summary:
    def __init__(self, state: State, recorder: Recorder) -> None:
        self._run = state.run
        self._recorder = recorder

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(
        self, terminalreporter: "TerminalReporter"
    ) -> Generator[None, None, None]:
        """Shows one failure of each cause, or all under -v. The counts stay whole."""
        stats, failed = terminalreporter.stats, self._run.tally.failed
        everything = stats.get("failed", [])
        if failed and terminalreporter.verbosity <= 0:
            examples = {id(group.example) for group in group_failures(failed.values())}
            hidden = {nodeid for nodeid, result in failed.items() if id(result) not in examples}
            tests = self._recorder.cases_of.items()
            hidden |= {test for test, keys in tests if hidden >= failed.keys() & keys}
            stats["failed"] = [report for report in everything if report.nodeid not in hidden]
        try:
            yield
        finally:
            if everything:
                stats["failed"] = everything
        self._write(terminalreporter)

    def _write(self, terminal: "TerminalReporter") -> None:
        manifest = self._run.manifest
        title = f"opharness on {manifest.device.name}" if manifest else "opharness"
        if manifest and manifest.device.clock == "model":
            title += f" ({MODELLED})"
        terminal.write_sep("=", title)
        if self._run.tally.ops:
            terminal.write_line("\n".join(_table(self._run.tally)) + "\n")
        for label, text in self._remarks():
            terminal.write(f"{label:<10} ", red=label == "failed", yellow=label in _DOUBTS)
            terminal.write_line(text)

    def _remarks(self) -> Iterator[tuple[str, str]]:
        tally, conclusion = self._run.tally, self._recorder.conclusion
        for group in group_failures(tally.failed.values()):
            cases = _cases(group.example.case, len(group.members))
            yield "failed", f"{group.op} {group.finding.message}  {cases}"
        for key, count in tally.warnings.most_common(_MAX_WARNINGS):
            result, finding = tally.first_warnings[key]
            yield "warning", f"{result.op} {finding.message}  {_cases(result.case, count)}"
        if len(tally.warnings) > _MAX_WARNINGS:
            yield "warning", f"and {len(tally.warnings) - _MAX_WARNINGS} more, in the report"
        for reason, count in tally.not_run.items():
            yield "not run", f"{count:,} cases: {reason}"
        for card, reason in sorted(self._recorder.set_aside.items()):
            yield "set aside", f"card {card}: {reason}"
        yield from (("blockDim", line) for line in _gains(tally.best_block_dims()))
        if conclusion:
            yield from (("verdict", line) for line in conclusion.verdict.lines())
            yield "report", shown(conclusion.report)
        if self._recorder.trouble:
            yield "failed", self._recorder.trouble


def _cases(first: str, count: int) -> str:
    return f"({first} and {count - 1:,} more)" if count > 1 else f"({first})"


def _gains(bests: list[Best]) -> Iterator[str]:
    """For each op, the case in which another blockDim saves the most time."""
    ops: dict[str, list[Best]] = {}
    for best in bests:
        if best.saved_us > 0:
            ops.setdefault(best.winner.result.op, []).append(best)
    for op, (best, *others) in list(ops.items())[:_MAX_GAINS]:
        assert best.own
        own, winner = best.own, best.winner
        yield (
            f"{op} takes {duration(own.timing.time_us)} at its own choice, and "
            f"{duration(winner.timing.time_us)} at {winner.name}: {best.gain:,.2f}× as fast"
            f"{', simulated' * own.result.simulated}  {_cases(own.result.case, 1 + len(others))}"
        )
    if ops:
        more = f"and {len(ops) - _MAX_GAINS:,} more; " * (len(ops) > _MAX_GAINS)
        yield f"{more}`opharness block-dims` exports the best for each case"


def _table(tally: Tally) -> list[str]:
    seen = {outcome for op in tally.ops.values() for outcome in op.outcomes} | {"passed", "failed"}
    outcomes = [outcome for outcome in get_args(Outcome) if outcome in seen]
    titles = (one.replace("_", " ") for one in outcomes)
    rows = [["op", *titles, "allowance used", "cost in model", "time"]]
    in_model = sum(op.model_us for op in tally.ops.values())
    for name, op in sorted(tally.ops.items()):
        counts = (f"{op.outcomes[outcome]:,}" for outcome in outcomes)
        used = "" if op.allowance_used is None else f"{op.allowance_used:.0%}"
        used = used or "values not compared" * op.has_no_reference
        timed = op.headline
        time = f"{duration(timed.timing.time_us)}  {timed.case}" if timed and timed.timing else ""
        cost = f"{op.model_us / in_model:.0%}" if op.model_us else ""
        rows.append([name, *counts, used, cost, time])
    # With no reference, no recorded calls or no benchmark, a column would be empty.
    heading, *columns = (one for one in zip(*rows, strict=True) if any(one[1:]))
    numeric = range(1, len(columns) + (columns[-1][0] != "time"))
    return aligned(zip(heading, *columns, strict=True), right=numeric)
