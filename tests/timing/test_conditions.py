"""Both sides of the sizes and times at which a measurement is set up differently."""

from types import SimpleNamespace

import pytest

from opharness.results import DeviceInfo
from opharness.timing.conditions import MIB, Lead, cache_bytes


@pytest.mark.parametrize(
    ("kind", "l2", "flushed"),
    [
        ("npu", MIB - 1, MIB),
        ("npu", MIB + 1, MIB + 1),
        ("npu", 192 * MIB, 192 * MIB),
        ("sim", 8 * MIB - 1, 8 * MIB - 1),
        ("sim", 8 * MIB + 1, 8 * MIB),
    ],
)
def test_the_cache_to_flush_has_a_floor_and_on_the_simulator_a_ceiling(kind, l2, flushed):
    info = DeviceInfo(kind, "", "device", 1, 1, l2, 0)
    assert cache_bytes(SimpleNamespace(info=info)) == flushed


@pytest.mark.parametrize(("host_us", "longest_us"), [(10, 50_000), (100_000, 400_000)])
def test_the_lead_doubles_up_to_its_limit_and_is_then_given_up(host_us, longest_us):
    lead, lengths = Lead(host_us), []
    while not lead.abandoned:
        lengths.append(lead.length_us)
        assert not lead.accepts(kept_up=False)
    assert lengths[-2] < longest_us <= lengths[-1]
