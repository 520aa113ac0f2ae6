"""A simulator of CANN, under the unmodified torch_npu. Importing it does not import torch."""

from opharness.simulator.layout import extra_flags, is_toolkit, toolkit
from opharness.simulator.process import activate, environment
from opharness.simulator.reports import SimFinding, take_findings, take_launches
from opharness.simulator.settings import CHIPS, SimSettings

__all__ = [
    "CHIPS",
    "SimFinding",
    "SimSettings",
    "activate",
    "environment",
    "extra_flags",
    "is_toolkit",
    "take_findings",
    "take_launches",
    "toolkit",
]
