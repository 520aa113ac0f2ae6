"""Imports the user's Python, and turns what goes wrong into one message."""

import hashlib
import importlib
import importlib.util
import re
import sys
import traceback
from pathlib import Path
from types import ModuleType

SHARED_LIBRARY = re.compile(r"\.so(\.\d+)*$")
_INSTALLED = (str(Path(sys.prefix, "lib")), str(Path(traceback.__file__).parent))


def import_module(entry: str) -> ModuleType:
    """A module by its name or its path. A file that has a module name runs only once."""
    if not entry.endswith(".py"):
        return importlib.import_module(entry)
    path = Path(entry).resolve()
    if path.name == "__init__.py" and _module_name(path) is None:
        sys.path.insert(0, str(path.parent.parent))
    if name := _module_name(path):
        return importlib.import_module(name)
    name = "_opharness_" + hashlib.sha256(bytes(path)).hexdigest()[:12]
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec is not None and spec.loader is not None
        sys.modules[name] = module = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(module)
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def explain(error: BaseException) -> str:
    """The error, with the last line of the user's code that it passed through."""
    frames = [one for one in traceback.extract_tb(error.__traceback__) if is_users(one.filename)]
    place = f" (at {frames[-1].filename}:{frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {error}{place}"


def is_users(file: str) -> bool:
    """Whether a frame's file is neither ours nor an installed package's."""
    return not file.startswith(("<", f"{Path(__file__).parents[1]}/", *_INSTALLED))


def _module_name(path: Path) -> str | None:
    """The name under which `import` reaches this very file."""
    target = path.parent if path.name == "__init__.py" else path.with_suffix("")
    for folder in (Path(entry).resolve() for entry in sys.path):
        parts = target.relative_to(folder).parts if target.is_relative_to(folder) else ()
        if not parts or not all(part.isidentifier() for part in parts):
            continue
        try:
            spec = importlib.util.find_spec(".".join(parts))
        except (ModuleNotFoundError, ValueError):
            continue
        if spec and spec.origin and Path(spec.origin).resolve() == path:
            return spec.name
    return None
