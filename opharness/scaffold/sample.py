"""The bundled samples as a new project."""

from pathlib import Path

_SAMPLES = Path(__file__).parent.parent / "samples"
_FOLDERS = ("cpp_extension", "suites", "references")
_SOURCES = (".cpp", ".h", ".md", ".py", ".toml", ".txt")
_LOAD = 'load = ["cpp_extension"]  # a CMake folder to build; or a module, a .py or a .so\n'
_SETTINGS = f"[tool.opharness]\n{_LOAD}\n[tool.pytest.ini_options]  # makes this folder the root\n"


def sample_project(root: Path) -> dict[Path, str]:
    """Each file's text. Beside a pyproject.toml of the user's, the suites say what to load."""
    settings = root / "pyproject.toml"
    contents = {settings: _SETTINGS}
    for folder in _FOLDERS:
        for source in sorted((_SAMPLES / folder).rglob("*")):
            relative = source.relative_to(_SAMPLES)
            if source.suffix in _SOURCES and "build" not in relative.parts:
                contents[root / relative] = source.read_text(encoding="utf-8")
                if folder == "suites" and settings.exists():
                    contents[root / relative] = _LOAD + contents[root / relative]
    return contents
