"""Imports the user's Python, and turns what goes wrong into one message."""

import contextlib
import ctypes
import hashlib
import importlib
import importlib.machinery
import importlib.util
import inspect
import re
import sys
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from opharness.errors import UserError
from opharness.spelling import suggest

SHARED_LIBRARY = re.compile(r"\.so(\.\d+)*$")
_INSTALLED = (str(Path(sys.prefix, "lib")), str(Path(traceback.__file__).parent))

_offered: dict[str, set[Path]] = {}  # the modules that `load` has given, and their files or folders
_extensions: dict[str, Path] = {}  # the compiled ones, in packages too


class _Extensions:
    """Comes before sys.path, where an older build of the same module may be."""

    @staticmethod
    def find_spec(name: str, path: Any, target: Any = None) -> Any:
        file = _extensions.get(name) if path is None else None
        loader = file and importlib.machinery.ExtensionFileLoader(name, str(file))
        return loader and importlib.util.spec_from_file_location(name, file, loader=loader)


def offer_folder(folder: Path) -> None:
    """Lets `import` find what a build has put there, ahead of its sources or an installed copy."""
    sys.path.insert(0, str(folder))
    for path in folder.iterdir():
        if (path / "__init__.py").is_file() or path.suffix == ".py":
            _offered.setdefault(path.stem, set()).add(path.resolve())


def offer_library(path: Path) -> None:
    """Lets `import` find a library that is loaded, if it is a Python module."""
    name = path.name.partition(".")[0]
    if not (name.isidentifier() and hasattr(ctypes.CDLL(str(path)), f"PyInit_{name}")):
        return
    package = path.parent
    while (package / "__init__.py").is_file():
        name, package = f"{package.name}.{name}", package.parent
    _extensions.setdefault(name, path)
    if "." in name:
        sys.path += [str(package)] * (str(package) not in sys.path)
        path = package / name.partition(".")[0]
    _offered.setdefault(name.partition(".")[0], set()).add(path.resolve())
    if _Extensions not in sys.meta_path:
        sys.meta_path.insert(0, _Extensions)


def offer_file(path: Path) -> None:
    """Lets a suite name a .py file or a package that is loaded by its last word."""
    path = path.parent if path.name == "__init__.py" else path
    _offered.setdefault(path.stem, set()).add(path.resolve())


def loaded_names() -> list[str]:
    return sorted({*_offered, *_extensions})


def import_loaded(name: str) -> ModuleType:
    """A module that holds what is tested, so it must be the one that `load` gave, if any did."""
    top = "" if name.endswith(".py") else name.partition(".")[0]
    places = sorted(_offered.get(top, ()))
    if len(places) > 1:
        raise UserError(
            f"`load` gives two modules named {top}: {places[0]} and {places[1]}. Rename one, or "
            "name a .py file by its path."
        )
    if places and places[0].suffix == ".py":
        return import_module(str(places[0]) if top == name else name)
    module = import_module(name)
    file = Path(getattr(sys.modules.get(top), "__file__", None) or "").resolve()
    if places and places[0] not in (file, file.parent):
        found = file if file.is_file() else "a folder of that name"
        raise UserError(
            f"`import {top}` gives {found}, but `load` gives {places[0]}. Put that entry first in "
            "the `load` of pyproject.toml, or remove the other copy."
        )
    return module


def extension_functions() -> Iterator[tuple[str, Any]]:
    """What the compiled modules hold, each as "module:name"."""
    for name in _extensions:
        with contextlib.suppress(Exception):  # that is for a suite which names it to report
            held = vars(import_loaded(name)).items()
            yield from [(f"{name}:{key}", one) for key, one in held if not key.startswith("_")]


def function_in(module: ModuleType, shown: str, name: str) -> Callable[..., Any]:
    found: Any = module
    for part in name.split("."):
        found = getattr(found, part, None)
    if not callable(found):
        known = [key for key, value in vars(module).items() if inspect.isroutine(value)]
        raise UserError(f"{shown} has no function {name!r}. {suggest(name, known)}")
    return found  # type: ignore[no-any-return]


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


def mend(error: BaseException) -> str:
    """A sentence to follow the error of an import, where its mend is known."""
    if isinstance(error, ModuleNotFoundError):
        return " Install that module, or give `load` a path from the project's root."
    if "undefined symbol" in str(error):
        return " Build it again against the torch and torch_npu that are installed."
    return ""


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
