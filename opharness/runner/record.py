"""The terms of a run, and the start of its record."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path

from opharness import history
from opharness.results import Kind
from opharness.runner.planning import shard_of
from opharness.runner.project import Options
from opharness.suite import Case, Suite


@dataclass(frozen=True)
class Terms:
    """Where a run is kept, what part of the work it is, and what fails it."""

    reports: Path
    baseline: Path | None = None
    gate: bool = False
    strict: bool = False
    only: Kind | None = None
    shard: tuple[int, int] | None = None
    reports_option: str | None = None  # as it was typed, for the commands that a verdict suggests
    watch: bool = False  # its cases come from the user's own tests
    against: str | None = None  # the commit to time in turns with, whatever the history says

    def wants(self, suite: Suite, case: Case) -> bool:
        index, count = self.shard or (1, 1)
        in_shard = count == 1 or shard_of(suite.op.name, case, count) == index
        return in_shard and self.only in (None, case.kind)


def open_record(
    root: Path, options: Options, terms: Terms, suites: Path | None = None
) -> history.RunWriter:
    settings = dataclasses.asdict(options) | {
        "only": terms.only,
        "gate": terms.gate,
        "strict": terms.strict,
        "baseline": terms.baseline and str(terms.baseline),
        "reports": terms.reports_option,
    }
    settings |= {"watch": True} if terms.watch else {}
    settings |= {"against": terms.against} if terms.against else {}
    return history.RunWriter(terms.reports, root, settings, terms.shard, suites)


def write_verdict_alone(writer: history.RunWriter) -> None:
    """A red report, which stays if the run gets no further."""
    from opharness.report import write_report  # pandas is slow to import

    write_report(writer.path, history.judge_alone(writer.path))
