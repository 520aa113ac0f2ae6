"""Adds recorded calls to a suite. What its owner wrote, changed or deleted stays so."""

import json
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomlkit
from pydantic import TypeAdapter, ValidationError
from tomlkit.items import AoT

from opharness.errors import UserError
from opharness.history.store.files import replace_file
from opharness.suite.limits import MAX_FILE_BYTES

_MOST_CALLS = 100
_MOST_BENCHMARKS = 16
_USUAL = {"count": 0, "similar": 0, "benchmark": False}  # the keys that a recording keeps up
_WRITTEN = TypeAdapter(dict[str, dict[str, bool | int]])


class RecordedSuite:
    def __init__(self, path: Path, heading: str) -> None:
        """`heading` starts the file, if there is none yet."""
        self.path, self._folder = path, path.with_suffix(".recorded")
        self._memo = self._folder / "written.json"  # by which an edit is told from our own writing
        self._written: dict[str, dict[str, bool | int]] = {}
        self._text = path.read_bytes().decode() if path.exists() else heading
        if path.exists() and self._memo.exists():
            try:
                self._written = _WRITTEN.validate_json(self._memo.read_bytes().decode("utf-8-sig"))
            except (ValidationError, UnicodeDecodeError):
                raise UserError(f"{self._memo} is damaged. Restore it, or delete it.") from None
        self._document = tomlkit.parse(self._text.removeprefix("\ufeff"))
        tables = self._document.get("call", AoT([]))
        if not isinstance(tables, AoT):
            raise UserError(
                f"{path}: write each call as a [[call]] table, so that more can follow."
            )
        self._tables: dict[str, Any] = {
            one.get("id", str(at)): one for at, one in enumerate(tables)
        }
        self._new: dict[str, dict[str, Any]] = {}
        self._files: list[Path] = []

    @property
    def added(self) -> int:
        return len(self._new)

    def __contains__(self, name: str) -> bool:
        return name in self._tables or name in self._new

    def was_deleted(self, name: str) -> bool:
        return name in self._written and name not in self

    def add(self, name: str, caller: str, args: Mapping[str, Any], spool: Path) -> None:
        if name not in self and len(self._tables) + len(self._new) < _MOST_CALLS:
            moved = {key: self._with_own_files(one, spool) for key, one in args.items()}
            self._new[name] = {"id": name, "caller": caller, **_USUAL, "args": moved}
            self._written[name] = dict(_USUAL)

    def count(self, name: str, key: str, calls: int) -> None:
        self._set(name, key, self._written.get(name, _USUAL).get(key, 0) + calls)

    def time(self, name: str) -> None:
        tables = (*self._tables.values(), *self._new.values())
        if name in self and sum(bool(one.get("benchmark")) for one in tables) < _MOST_BENCHMARKS:
            self._set(name, "benchmark", True)

    def save(self) -> None:
        new = "".join(map(_call_text, self._new.values()))
        old = "\ufeff" * self._text.startswith("\ufeff") + tomlkit.dumps(self._document)
        new = "\n" * bool(new and not old.endswith("\n")) + new
        content = (old + (new.replace("\n", "\r\n") if "\r\n" in old else new)).encode()
        if len(content) > MAX_FILE_BYTES:
            raise UserError(f"{self.path} would be too large. Delete some of its calls.")
        self._folder.mkdir(parents=True, exist_ok=True)
        for file in self._files:
            if not (self._folder / file.name).exists():
                shutil.copyfile(file, self._folder / file.name)
        replace_file(self.path.resolve(), content)
        rows = (f"{json.dumps(name)}: {json.dumps(one)}" for name, one in self._written.items())
        replace_file(self._memo, ("{\n" + ",\n".join(rows) + "\n}\n").encode())

    def _set(self, name: str, key: str, value: bool | int) -> None:
        table, ours = self._new.get(name) or self._tables[name], self._written.get(name)
        if ours is not None and table.get(key, _USUAL[key]) == ours.get(key) != value:
            table[key] = ours[key] = value

    def _with_own_files(self, value: Any, spool: Path) -> Any:
        if isinstance(value, list):
            return [self._with_own_files(one, spool) for one in value]
        if isinstance(value, dict) and "file" in value:
            self._files.append(spool / value["file"])
            return value | {"file": f"{self._folder.name}/{value['file']}"}
        return value


def _call_text(table: Mapping[str, Any]) -> str:
    lines = [f"{key} = {toml_text(one)}" for key, one in table.items() if one and key != "args"]
    lines += [f"args.{name} = {toml_text(value)}" for name, value in table["args"].items()]
    return "\n".join(["", "[[call]]", *lines, ""])


def toml_text(value: Any) -> str:
    """On one line. tomlkit would give each tensor a table of its own."""
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {toml_text(one)}" for key, one in value.items()) + " }"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(toml_text, value))}]"
    return str(tomlkit.item(value).as_string())
