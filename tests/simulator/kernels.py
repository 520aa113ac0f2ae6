"""Compiles Ascend C for the simulator and launches it on numpy arrays, with no torch."""

import ctypes
import functools
import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from opharness import simulator

PRELUDE = """#include "kernel_operator.h"
using namespace AscendC;
#define KERNEL extern "C" __global__ __aicore__ void
"""
HELPERS = """
template <typename T = float>
__aicore__ GlobalTensor<T> global(GM_ADDR address) {
  GlobalTensor<T> tensor;
  tensor.SetGlobalBuffer(reinterpret_cast<T*>(address));
  return tensor;
}
template <typename T = float>
__aicore__ LocalTensor<T> local(TPipe& pipe, uint32_t bytes = 1024) {
  TBuf<> buffer;
  pipe.InitBuffer(buffer, bytes);
  return buffer.Get<T>();
}
template <HardEvent event>
__aicore__ void after() {
  SetFlag<event>(0);
  WaitFlag<event>(0);
}
"""
"""What the sources of several test modules start with."""

SCALARS = {
    "float": ctypes.c_float,
    "double": ctypes.c_double,
    "bool": ctypes.c_bool,
    "int": ctypes.c_int,
    **{
        f"{sign}int{bits}_t": getattr(ctypes, f"c_{sign}int{bits}")
        for sign in ("", "u")
        for bits in (8, 16, 32, 64)
    },
}
HOST_TO_DEVICE, DEVICE_TO_HOST = 1, 2


class BuildError(Exception):
    """Holds the compiler's output."""


@dataclass(frozen=True)
class Run:
    arrays: list  # each array argument as the kernel left it, in order
    findings: list
    error: int  # the ACL code
    time_us: float

    @property
    def errors(self):
        return [finding for finding in self.findings if finding.error]

    @property
    def kinds(self):
        return [finding.kind for finding in self.findings]

    @property
    def only(self):
        """The one finding."""
        assert len(self.findings) == 1, self.findings
        return self.findings[0]


@dataclass(frozen=True)
class Guarded:
    """An array argument that lies between two bands, as the harness's allocator puts it."""

    array: np.ndarray
    band: int = 4096


@functools.cache
def acl():
    library = ctypes.CDLL(str(simulator.toolkit() / "lib64/libascendcl.so"))
    library.aclInit(None)
    return library


def call(name, *arguments):
    status = getattr(acl(), name)(*arguments)
    assert status == 0, f"{name} returned {status}"


def create(name, *arguments):
    handle = ctypes.c_void_p()
    call(name, ctypes.byref(handle), *arguments)
    return handle


def copy(target, source, size, direction):
    size = ctypes.c_size_t(size)
    call("aclrtMemcpy", target, size, source, size, direction)


def host_address(array):
    return ctypes.c_void_p(array.ctypes.data)


class DeviceArray:
    def __init__(self, argument):
        guarded = argument if isinstance(argument, Guarded) else Guarded(argument, 0)
        self._array = np.array(guarded.array, order="C")
        size = self._array.nbytes
        self._base = create("aclrtMalloc", ctypes.c_size_t(size + 2 * guarded.band), 0)
        self._as_parameter_ = ctypes.c_void_p(self._base.value + guarded.band)
        acl().opharness_sim_set_tensor_bounds(self, ctypes.c_size_t(size))
        copy(self, host_address(self._array), size, HOST_TO_DEVICE)

    def take(self):
        copy(host_address(self._array), self, self._array.nbytes, DEVICE_TO_HOST)
        call("aclrtFree", self._base)
        return self._array


class Kernels:
    """One compiled source file. It may use KERNEL and the names of AscendC as they are."""

    def __init__(self, source, folder, flags=()):
        self.source, self._folder = source, Path(folder)
        home = simulator.toolkit()
        path = self._folder / "kernel.cpp"
        path.write_text(f"{PRELUDE}#line 1\n{source}")
        warnings = ["--g++-warnings", "-Wall", "-Wextra", "-Werror", "-Wno-unused-parameter"]
        options = ["-x", "asc", "--launch-headers", folder, *warnings, *flags]
        rpath = f"-Wl,-rpath,{home}/lib64"
        self.log = self._run(home / "bin/bisheng", *options, "-shared", path, rpath, f"-o{path}.so")
        acl()
        self._library = ctypes.CDLL(f"{path}.so")

    def line_of(self, text):
        """The number of the one line that holds `text`."""
        (line,) = (n for n, line in enumerate(self.source.splitlines(), 1) if text in line)
        return line

    def launch(self, name, block_dim, *arguments):
        """An array goes to the device, None is a null pointer, and bytes are a struct."""
        call("aclrtSetDevice", 0)
        simulator.take_findings()
        stream = create("aclrtCreateStream")
        start, end = create("aclrtCreateEvent"), create("aclrtCreateEvent")
        values = [
            DeviceArray(value)
            if isinstance(value, np.ndarray | Guarded)
            else kind(value)
            if kind
            else value
            for kind, value in zip(self._scalar_types(name), arguments, strict=True)
        ]
        call("aclrtRecordEvent", start, stream)
        error = getattr(self._library, f"aclrtlaunch_{name}")(block_dim, stream, *values)
        call("aclrtRecordEvent", end, stream)
        error = acl().aclrtSynchronizeStream(stream) or error
        milliseconds = ctypes.c_float()
        acl().aclrtEventElapsedTime(ctypes.byref(milliseconds), start, end)
        for event in (start, end):
            call("aclrtDestroyEvent", event)
        call("aclrtDestroyStream", stream)
        arrays = [value.take() for value in values if isinstance(value, DeviceArray)]
        return Run(arrays, simulator.take_findings(), error, milliseconds.value * 1000)

    def _scalar_types(self, name):
        header = (self._folder / f"aclrtlaunch_{name}.h").read_text()
        return [SCALARS.get(kind) for kind in re.findall(r", ([\w *]+) \w+", header)[1:]]

    @staticmethod
    def _run(*command):
        environment = os.environ | {"OPHARNESS_PYTHON": sys.executable}
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600)
        if done.returncode != 0:
            raise BuildError(done.stderr)
        return done.stderr
