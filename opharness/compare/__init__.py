"""Judges outputs against a reference, and explains what is wrong. All tensors are on the CPU."""

from opharness.compare.comparison import Context, compare, compare_all
from opharness.compare.expected import Expected
from opharness.compare.from_reference import expect
from opharness.compare.reference_runs import flatten
from opharness.compare.scan import differing

__all__ = ["Context", "Expected", "compare", "compare_all", "differing", "expect", "flatten"]
