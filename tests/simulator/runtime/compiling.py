import subprocess
from pathlib import Path

from opharness import simulator
from opharness.cache import tools


def compile_against_runtime(name, output, *flags):
    home = simulator.toolkit()
    command = [
        *(*tools.compiler(), "-std=c++17", "-pthread", "-Wall", "-Wextra", "-Werror", *flags),
        *(*simulator.extra_flags(), "-isystem", home / "include", Path(__file__).with_name(name)),
        *(f"-L{home}/lib64", f"-Wl,-rpath,{home}/lib64", "-ltiling_api", "-lascendcl"),
        *("-o", output),
    ]
    subprocess.run(command, check=True, timeout=600)
    return output
