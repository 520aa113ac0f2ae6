"""What a process is told to capture. Its children inherit that through the environment."""

import json
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path

_VARIABLE = "OPHARNESS_CAPTURE"


@dataclass(frozen=True)
class Orders:
    spool: str
    root: str
    device: str  # the type of torch's device
    namespaces: list[str] = field(default_factory=list)  # none means all
    modules: dict[str, str] = field(default_factory=dict)  # those that were built, with their files
    folders: list[str] = field(default_factory=list)  # to import from, last of all
    loads: list[str] = field(default_factory=list)  # for code that uses an op and loads nothing
    keep_values: bool = False
    testing: bool = False  # so other indices make another call, and how often does not matter

    def variables(self, python_path: str | None) -> dict[str, str]:
        """Ours follows the simulator's `sitecustomize`, and each runs the one that it hides."""
        entries = [one for one in (python_path or "").split(os.pathsep) if one]
        place = sum(Path(one, "opharness_import_hook.py").exists() for one in entries[:1])
        entries.insert(place, str(Path(__file__).with_name("startup")))
        return {_VARIABLE: json.dumps(asdict(self)), "PYTHONPATH": os.pathsep.join(entries)}

    @staticmethod
    def inherited() -> "Orders | None":
        text = os.environ.get(_VARIABLE)
        return Orders(**json.loads(text)) if text else None
