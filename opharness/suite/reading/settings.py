"""[tool.opharness] in the project's pyproject.toml."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from opharness.errors import UserError, at
from opharness.spelling import closest
from opharness.suite.reading.document import Names, OutputToleranceTable, Seconds, Switch
from opharness.suite.reading.toml import TomlTable, read_toml, validate
from opharness.suite.tolerance import ToleranceRule


class SimulatorTable(TomlTable):
    chip: str | None = None
    clock: Literal["model", "wall"] | None = None
    cards: int | None = Field(None, ge=1)


class _SettingsTable(TomlTable):
    load: Names = Field([])
    namespaces: Names = Field([])
    suites: str = Field("suites", min_length=1)
    references: str = Field("references", min_length=1)
    reports: str = Field("reports", min_length=1)
    timeout: Seconds = 60.0
    tolerance: OutputToleranceTable | None = None
    checks: dict[Switch, bool] = Field({})
    cmake: dict[str, bool | int | str] = Field({})
    simulator: SimulatorTable = Field(default_factory=lambda: SimulatorTable.model_validate({}))


@dataclass(frozen=True)
class Settings:
    load: tuple[str, ...]
    namespaces: tuple[str, ...]  # none means all
    suites: Path  # the three folders are absolute
    references: Path
    reports: Path
    timeout: float
    tolerances: tuple[ToleranceRule, ...]
    checks: tuple[tuple[str, bool], ...]
    simulator: dict[str, Any]
    cmake: dict[str, str]


def load_settings(root: Path) -> Settings:
    path = root / "pyproject.toml"
    with at(str(path)):
        tools = read_toml(path).get("tool", {}) if path.exists() else {}
        if not isinstance(tools, dict):
            raise UserError("tool should be a table.")
        for name in tools:
            if name != "opharness" and "opharness" not in tools and _is_ours(name):
                raise UserError(f"[tool.{name}] is not read. Did you mean [tool.opharness]?")
        with at("[tool.opharness]"):
            table = validate(_SettingsTable, tools.get("opharness", {}))
            # A slip here would pass for a project with no suites.
            if table.suites != "suites" and not (root / table.suites).is_dir():
                raise UserError(f"suites: {table.suites!r} is no folder. Correct it, or create it.")
            return Settings(
                load=tuple(table.load),
                namespaces=tuple(name.rstrip(":") for name in table.namespaces),
                suites=root / table.suites,
                references=root / table.references,
                reports=root / table.reports,
                timeout=table.timeout,
                tolerances=table.tolerance.rules() if table.tolerance else (),
                checks=tuple(table.checks.items()),
                simulator=table.simulator.model_dump(exclude_none=True),
                cmake={name: _for_cmake(value) for name, value in table.cmake.items()},
            )


def _for_cmake(value: bool | int | str) -> str:
    return ("ON" if value else "OFF") if isinstance(value, bool) else str(value)


def _is_ours(name: str) -> bool:
    return name.lower().startswith("op") and len(name) < 12 and bool(closest(name, ["opharness"]))
