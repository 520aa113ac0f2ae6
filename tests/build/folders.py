"""Small CMake folders in plain C, whose library says what it was built from."""

import ctypes
import shutil
import tempfile

from opharness.build.folders import build_folder
from opharness.machine.target import Target

CPU = Target("cpu")
# Most of such a build would be CMake's tests of the compiler. As with CANN, a second make fails.
HEAD = """
cmake_minimum_required(VERSION 3.18)
set(CMAKE_C_COMPILER_FORCED ON)
project(ops LANGUAGES C)
add_custom_target(once ALL COMMAND mkdir made)
"""


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
        if text.startswith("#!"):
            (root / name).chmod(0o755)


def opened(library):
    """Loads a copy, since a process loads each path only once."""
    with tempfile.TemporaryDirectory() as folder:
        return ctypes.CDLL(shutil.copy(library, folder))


def value(folder, target=CPU):
    return opened(build_folder(folder, target).libraries[-1]).value()
