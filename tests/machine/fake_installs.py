"""Stand-ins for the files and the npu-smi of a machine with cards."""

import subprocess

A2 = """\
+---------------------------+---------------+------------------------------------------+
| NPU   Name                | Health        | Power(W)    Temp(C)   Hugepages-Usage    |
| Chip                      | Bus-Id        | AICore(%)   Memory-Usage(MB)             |
+===========================+===============+==========================================+
| 4     910B3               | OK            | 90.0        31        0    / 0           |
| 0                         | 0000:C1:00.0  | 0           0    / 0                     |
+===========================+===============+==========================================+
| 5     910B3               | Alarm         | 90.0        31        0    / 0           |
| 0                         | 0000:C2:00.0  | 0           0    / 0                     |
+===========================+===============+==========================================+
| NPU     Chip              | Process id    | Process name     | Process memory(MB)    |
| 4       0                 | 1234          | python           | 100                   |
| 5       0                 | 1235          | python           | 100                   |
"""
A3 = """\
| NPU   Name                | Health        | Power(W)    Temp(C)   Hugepages-Usage    |
| Chip  Phy-ID              | Bus-Id        | AICore(%)   Memory-Usage(MB)             |
+===========================+===============+==========================================+
| 3     Ascend910           | OK            | -           36        0    / 0           |
| 1     7                   | 0000:9F:00.0  | 0           0    / 0                     |
"""


def install_npu_smi(folder, table):
    script = folder / "npu-smi"
    script.write_text(
        f'#!/bin/sh\ncase "$*" in\n  info) echo "{table}";;\n'
        '  "info -t board -i 3 -c 1") echo "\tChip Name : Ascend910\n\tNPU Name  : 9382";;\n'
        "esac\n"
    )
    script.chmod(0o755)


def install_cann(system, soc_name=None):
    """A toolkit whose runtime gives `soc_name`; with none, it does not even load."""
    home = system / "usr/local/Ascend/ascend-toolkit/latest"
    for name in ("lib64", "runtime", "opp"):
        (home / name).mkdir(parents=True)
    (home.parent / "set_env.sh").touch()
    (home / "runtime/version.info").write_text("Version=8.2.0.0.201\n")
    library = home / "lib64/libascendcl.so"
    library.touch()
    if soc_name:
        code = f'extern "C" const char* aclrtGetSocName() {{ return "{soc_name}"; }}'
        command = ["g++", "-shared", "-fPIC", "-xc++", "-", "-o", library]
        subprocess.run(command, input=code, text=True, check=True)
    return home


def forget_ascend(monkeypatch, folder):
    """Clears what an earlier test's simulator left in this process, and looks in `folder` first."""
    for name in ("HOME_PATH", "TOOLKIT_HOME", "OPP_PATH", "RT_VISIBLE_DEVICES"):
        monkeypatch.delenv(f"ASCEND_{name}", raising=False)
    for name in ("SOC_VERSION", "LD_LIBRARY_PATH"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PATH", str(folder), prepend=":")
