import torch

from opharness import measure


def test_a_wall_clock_timing_carries_its_control():
    assert measure(torch.neg, torch.ones(8), budget_s=0.05).control_us > 0
