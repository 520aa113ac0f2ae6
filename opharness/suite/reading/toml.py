"""Reads TOML into pydantic models, and says in plain words what is wrong with it."""

import sys
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from opharness.errors import UserError
from opharness.spelling import suggest
from opharness.suite.limits import MAX_FILE_BYTES

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

_MOST_PROBLEMS = 5
_TYPOGRAPHIC = "“”‘’，＝：［］｛｝（）\u3000\u00a0"


class TomlTable(BaseModel):
    """A TOML table whose keys are known."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, given: Any) -> Any:
        if isinstance(given, dict) and cls.model_config["extra"] == "forbid":
            for key in given:
                if key not in cls.model_fields:
                    raise ValueError(f"unknown key {key!r}. {suggest(key, cls.model_fields)}")
        return given


_Model = TypeVar("_Model", bound=BaseModel)


def read_toml(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise UserError(f"it is over {MAX_FILE_BYTES >> 20} MiB, the limit for a TOML file.")
        text = data.decode("utf-8-sig")
    except OSError as error:
        raise UserError(f"it cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UserError(f"line {line} is not UTF-8. Save the file as UTF-8.") from None
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise UserError(f"it is not valid TOML: {error}.{_syntax_hint(text, error)}") from None


def validate(model: type[_Model], given: Any) -> _Model:
    try:
        return model.model_validate(given)
    except ValidationError as error:
        problems = dict.fromkeys(_problem(one) for one in error.errors()[:_MOST_PROBLEMS])
        raise UserError("\n  ".join(problems)) from None


def _problem(error: Any) -> str:
    keys = [key for key in error["loc"] if key != "[key]"]
    place = ".".join(key for key in keys if isinstance(key, str))
    if len(keys) > 2 and isinstance(keys[1], int):
        place = f"[[{keys[0]}]] number {keys[1] + 1}, {keys[2]}"
    value, message = error["input"], error["msg"].removeprefix("Value error, ")
    if error["type"] == "missing":
        return f"{place} is missing."
    if error["type"] == "literal_error" and isinstance(value, str):
        words = error["ctx"]["expected"].replace(" or ", ", ").replace("'", "").split(", ")
        message = f"{value!r} is not known. {suggest(value, words)}"
    elif error["type"] in ("model_type", "dict_type"):
        message = f"should be a table, not {value!r:.60}."
    elif error["type"] != "value_error":
        message = f"{message.removeprefix('Input ')}, not {value!r:.60}."
    return f"{place}: {message}" if place else message


def _syntax_hint(text: str, error: Exception) -> str:
    number = str(error).rpartition("at line ")[2].partition(",")[0]
    lines = text.split("\n")
    line = lines[int(number) - 1].strip() if number.isdecimal() else ""
    if odd := next((char for char in line.partition("#")[0] if char in _TYPOGRAPHIC), None):
        return f" That line has {odd!r} where TOML needs plain ASCII punctuation."
    if "\r" in text.replace("\r\n", "") or "\0" in text:
        return " Save the file as UTF-8, with LF or CRLF line ends."
    return f" The line is: {line:.120}" if line else ""
