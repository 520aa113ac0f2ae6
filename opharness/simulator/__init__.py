"""A simulator of CANN, under the unmodified torch_npu. Importing it does not import torch."""

from opharness.simulator.findings_folder import FINDINGS_FOLDER, findings_in
from opharness.simulator.launch_log import (
    SimFinding,
    Tally,
    describe_launches,
    profiling,
    take_findings,
    take_launches,
    tally,
)
from opharness.simulator.process_setup import activate, environment
from opharness.simulator.settings import CHIPS, MODEL_VERSION, SimSettings
from opharness.simulator.toolkit_folder import extra_flags, is_toolkit, toolkit

__all__ = [
    "CHIPS",
    "FINDINGS_FOLDER",
    "MODEL_VERSION",
    "SimFinding",
    "SimSettings",
    "Tally",
    "activate",
    "describe_launches",
    "environment",
    "extra_flags",
    "findings_in",
    "is_toolkit",
    "profiling",
    "take_findings",
    "take_launches",
    "tally",
    "toolkit",
]
