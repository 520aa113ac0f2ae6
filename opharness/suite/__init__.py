"""TOML to a validated Suite to Cases. Nothing here needs torch or a device."""

from opharness.suite.case import Case, DtypeValue, TensorList, TensorSpec
from opharness.suite.description import describe, elements, sizes_text
from opharness.suite.reading.binding import SuiteFile, bind, read_suite
from opharness.suite.reading.inference import find_reference, infer_suite
from opharness.suite.reading.settings import Settings, load_settings
from opharness.suite.suite import Suite, TimingSettings
from opharness.suite.sweep.all_cases import SweepLevel, cases
from opharness.suite.sweep.smaller_cases import smaller
from opharness.suite.tolerance import Tolerance

__all__ = [
    "Case",
    "DtypeValue",
    "Settings",
    "Suite",
    "SuiteFile",
    "SweepLevel",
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
