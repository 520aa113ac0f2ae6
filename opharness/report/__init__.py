"""report.html, summary.md and results.csv, from a run's record. Needs no torch or pytest."""

from opharness.report.writer import MOST_PLOTS, write_report

__all__ = ["MOST_PLOTS", "write_report"]
