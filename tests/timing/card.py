"""A card on virtual time: work is queued by a host that takes time too, and runs in order."""

from contextlib import nullcontext

import torch

from opharness.results import DeviceInfo

SYNCHRONISE_US = 5.0
CALL_US = 3.0  # what the host pays to queue an event or a copy
COPY_US = 120.0


class Card:
    info = DeviceInfo("npu", "virtual", "device", 20, 40, 96 << 20, 32 << 30)
    torch_device = torch.device("cpu")
    asynchronous = True
    api = None

    def __init__(self):
        self.now_us = 0.0
        self.free_at = {"timed": 0.0, "other": 0.0}
        self.cached = False  # whether the op's data is in L2

    def seconds(self):
        return self.now_us / 1e6

    def queue(self, device_us, host_us=CALL_US, stream="timed"):
        self.now_us += host_us
        self.free_at[stream] = max(self.free_at[stream], self.now_us) + device_us
        return self.free_at[stream]

    def wait_until(self, moment_us):
        self.now_us = max(self.now_us, moment_us) + SYNCHRONISE_US

    def synchronize(self):
        self.wait_until(max(self.free_at.values()))

    def evict(self):
        self.cached = False
        self.queue(COPY_US)

    def profiling(self, found, detailed):
        return nullcontext()

    def tally(self):
        return None

    def event(self):
        return Event(self)


class Event:
    def __init__(self, card):
        self.card = card

    def record(self):
        self.at_us = self.card.queue(0)

    def query(self):
        return self.at_us <= self.card.now_us

    def synchronize(self):
        self.card.wait_until(self.at_us)

    def elapsed_time(self, end):
        assert self.query() and end.query(), "read before the device reached it"
        return (end.at_us - self.at_us) / 1e3
