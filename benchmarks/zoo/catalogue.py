"""Lays the zoo out as an opharness project: one suite for each faulty op, and one for its twin.

`python catalogue.py FOLDER` writes it there, for trying `pytest --opharness` on faulty ops.
"""

import json
import os
import re
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

HERE = Path(__file__).parent


@dataclass(frozen=True)
class Specimen:
    op: str
    fault: str
    suite: str  # less the op's name
    needs_streams: bool

    @property
    def language(self) -> str:
        return "Ascend C" if self.op.startswith("zoo_ascendc::") else "Python"

    def path(self, root: Path, twin: bool = False) -> Path:
        return root / "suites" / f"{re.sub(':+', '-', self.op)}{'_twin' * twin}.toml"


def specimens() -> list[Specimen]:
    os.environ.setdefault("TORCH_DEVICE_BACKEND_AUTOLOAD", "0")
    from pyops import ZOO

    found = [
        Specimen(one.op, one.fault, f'load = "pyops"\n{one.suite}', one.needs_streams)
        for one in ZOO
    ]
    for name, table in tomllib.loads((HERE / "ascendc/suites.toml").read_text()).items():
        fault = table.pop("fault")
        lines = [f"{key} = {_toml(value)}\n" for key, value in {"load": "ascendc", **table}.items()]
        found.append(Specimen(f"zoo_ascendc::{name}", fault, "".join(lines), True))
    return found


def write_project(root: Path, chosen: list[Specimen]) -> None:
    shutil.copytree(HERE, root, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__"))
    (root / "suites").mkdir(exist_ok=True)
    (root / "pyproject.toml").write_text("[tool.opharness]\n")
    for specimen in chosen:
        for twin in (False, True):
            text = f'op = "{specimen.op}{"_twin" * twin}"\n{specimen.suite}'
            specimen.path(root, twin).write_text(text)


def _toml(value) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_toml(item)}" for key, item in value.items()) + " }"
    return json.dumps(value)


if __name__ == "__main__":
    if len(sys.argv) != 2 or any(Path(sys.argv[1]).glob("*")):
        sys.exit("usage: catalogue.py FOLDER, which must be new or empty")
    write_project(Path(sys.argv[1]), specimens())
