"""Leaves the pictures out of a run's report. Importing matplotlib slows every small run."""

import sys

import pytest


@pytest.hookimpl(tryfirst=True)
def pytest_sessionfinish():
    if page := sys.modules.get("opharness.report.page"):
        page.gallery.draw = lambda *_: page.gallery.Gallery()
        page._map_image = lambda _: ""
