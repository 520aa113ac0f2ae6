"""Builds and runs whole programs with the simulator's toolkit, as a user's shell would."""

import os
import subprocess

from opharness import simulator

HEAD = """#include <cstdio>
#include "acl/acl.h"
#include "kernel_operator.h"
inline aclrtStream open_stream() {
  aclrtStream stream;
  aclInit(nullptr), aclrtSetDevice(0), aclrtCreateStream(&stream);
  return stream;
}
#line 1
"""


def shell(folder, command, files=None):
    for name, text in (files or {}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    environment = os.environ | simulator.environment(simulator.SimSettings())
    return subprocess.run(
        ["bash", "-ec", command],
        cwd=folder,
        env=environment,
        capture_output=True,
        errors="replace",
        timeout=600,
    )


def output(folder, command, files=None):
    done = shell(folder, command, files)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.splitlines()
