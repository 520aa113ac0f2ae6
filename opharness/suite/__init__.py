"""TOML to a validated Suite to Cases. Nothing here needs torch or a device."""

from opharness.suite.case import Case, DtypeValue, TensorList, TensorSpec
from opharness.suite.model import Suite, TimingSettings
from opharness.suite.tolerance import Tolerance

__all__ = ["Case", "DtypeValue", "Suite", "TensorList", "TensorSpec", "TimingSettings", "Tolerance"]
