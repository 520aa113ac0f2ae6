"""TOML to a validated Suite to Cases. Nothing here needs torch or a device."""

from opharness.suite.binding import SuiteFile, bind, read_suite
from opharness.suite.case import Case, DtypeValue, TensorList, TensorSpec
from opharness.suite.inference import find_reference, infer_suite
from opharness.suite.model import Suite, TimingSettings
from opharness.suite.neighbours import smaller
from opharness.suite.settings import Settings, load_settings
from opharness.suite.sweep import Level, cases
from opharness.suite.tolerance import Tolerance
from opharness.suite.wording import describe, elements, sizes_text

__all__ = [
    "Case",
    "DtypeValue",
    "Level",
    "Settings",
    "Suite",
    "SuiteFile",
    "TensorList",
    "TensorSpec",
    "TimingSettings",
    "Tolerance",
    "bind",
    "cases",
    "describe",
    "elements",
    "find_reference",
    "infer_suite",
    "load_settings",
    "read_suite",
    "sizes_text",
    "smaller",
]
