"""A simulator of CANN, under the unmodified torch_npu. Importing it does not import torch."""

from opharness.simulator.findings_folder import FINDINGS_FOLDER, findings_in
from opharness.simulator.launch_log import (
    SimFinding,
    describe_launches,
    take_findings,
    take_launches,
)
from opharness.simulator.process_setup import activate, environment
from opharness.simulator.settings import CHIPS, SimSettings
from opharness.simulator.toolkit_folder import extra_flags, is_toolkit, toolkit

__all__ = [
    "CHIPS",
    "FINDINGS_FOLDER",
    "SimFinding",
    "SimSettings",
    "activate",
    "describe_launches",
    "environment",
    "extra_flags",
    "findings_in",
    "is_toolkit",
    "take_findings",
    "take_launches",
    "toolkit",
]
