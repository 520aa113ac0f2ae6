"""Which folder is the project: one answer for pytest, every command and `load_history`."""

from pathlib import Path

# A file, and what it must hold for pytest to take it as its configuration.
_PYTEST_FILES = {
    **dict.fromkeys(("pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml"), b""),
    "pyproject.toml": b"[tool.pytest",
    "tox.ini": b"[pytest]",
    "setup.cfg": b"[tool:pytest]",
}


def find_root(*starts: Path) -> Path:
    """The nearest folder that configures us or pytest, or else the nearest that may hold suites."""
    folders = [folder for start in starts for folder in (start, *start.parents)]
    marks = (("pyproject.toml", b"[tool.opharness"), *_PYTEST_FILES.items())
    for folder in folders:
        if any(_holds(folder / name, text) for name, text in marks):
            return folder
    likely = (one for one in folders if _holds(one / "pyproject.toml") or (one / "suites").is_dir())
    return next(likely, starts[0])


def shown(path: Path) -> str:
    """As a message gives it: from the current folder, if it lies in that."""
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def _holds(file: Path, text: bytes = b"") -> bool:
    try:
        return text in file.read_bytes()
    except OSError:
        return False
