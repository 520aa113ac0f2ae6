"""report.html, summary.md and results.csv, from a run's record. Needs no torch or pytest."""

from opharness.report.writer import write_report

__all__ = ["write_report"]
