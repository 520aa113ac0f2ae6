"""The harness's end of opharness/block_dim.h."""

import ctypes
import os


class _Slot(ctypes.Structure):
    _fields_ = (("forced", ctypes.c_uint32), ("reads", ctypes.c_uint32))


SLOT = _Slot()


def publish() -> None:
    """Tells the header where the slot is. It looks once, so call this before any op."""
    os.environ["OPHARNESS_BLOCK_DIM_SLOT"] = f"{os.getpid()}:{ctypes.addressof(SLOT):#x}"
