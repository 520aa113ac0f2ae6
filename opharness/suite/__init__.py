"""A Suite and its Cases. Needs no torch. The device process imports neither reading/ nor sweep/."""

from opharness.suite.case import Case, DtypeValue, TensorList, TensorSpec
from opharness.suite.suite import Suite

__all__ = ["Case", "DtypeValue", "Suite", "TensorList", "TensorSpec"]
