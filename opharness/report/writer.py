"""Writes a run's three readable files beside its record."""

import gc
from pathlib import Path

from opharness.history import Verdict
from opharness.history.store.files import replace_file
from opharness.report.contents import read_contents
from opharness.report.markdown import render_summary
from opharness.report.page import render_page
from opharness.report.results_table import as_csv

MOST_PLOTS = 12  # of each kind
# An op's message may hold NUL or ESC, which cut a file short or drive a terminal.
_VISIBLE = {code: 0x2400 + code for code in range(32) if chr(code) not in "\t\n\r"}


def write_report(run: Path, verdict: Verdict, most_plots: int = MOST_PLOTS) -> Path:
    """Write results.csv, summary.md and report.html into the run's folder. Gives the last."""
    gc.disable()  # it would walk every record and every pytest item many times, to free little
    try:
        contents = read_contents(run, verdict)
        _write(run / "results.csv", as_csv(contents.results, contents.info.id))
        _write(run / "summary.md", render_summary(contents))
        _write(run / "report.html", render_page(contents, most_plots))
    finally:
        gc.enable()
    return run / "report.html"


def _write(path: Path, text: str) -> None:
    replace_file(path, text.translate(_VISIBLE).encode(errors="replace"))
