"""Judges outputs against a reference, and explains what is wrong. All tensors are on the CPU."""

from opharness.checks.compare.comparison import Comparison, Context, compare, compare_all
from opharness.checks.compare.expectation import expect
from opharness.checks.compare.expected import Expected
from opharness.checks.compare.places import Place, locate, wrong_map
from opharness.checks.compare.reference import flatten
from opharness.checks.compare.scan import differing

__all__ = [
    "Comparison",
    "Context",
    "Expected",
    "Place",
    "compare",
    "compare_all",
    "differing",
    "expect",
    "flatten",
    "locate",
    "wrong_map",
]
