"""Cuts out the code that uses what the simulator lacks, so that the rest of its file still builds.

A function with such an error keeps its signature, and its body says "not simulated: NAME" if it is
ever run. Any other declaration goes, and what needed it is cut in the next round.
"""

import functools
import itertools
import json
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from .kernels import Cores, Kernel
from .launch_headers import launcher
from .outline import Declaration, name_of
from .rewrite import Side, Unit, code_record, launch
from .source import NUMBERED, Place

CLANG_ALLOWS = "changes meaning of"
"""In g++'s error for a member that takes the name of a type."""

_HERE = Path(__file__).parent
_DIAGNOSTIC = re.compile(r"^(.*?):(?:(\d+):(?:\d+:)?)? +(.*)$", re.MULTILINE)
_UNKNOWN = re.compile(
    r"was not declared|not been declared|is not a member|no member named|does not name a"
    r"|no declarations were found|depend on a template parameter"
    r"|is not a (?:namespace|template|type)|no non-static data member|no type named"
    r"|expected .* before"
)
_ASSERTION = re.compile(r"static assertion failed: (.*?) (?:is|are) not simulated")
_CANNS_CLASS = re.compile(r"'(?:\w+ )*(?:AscendC|matmul\w*|optiling|ge|gert|platform\w+|sim)::")
_QUOTED = re.compile(r"'(?:[\w:]*::)?~?(\w+)['(<]")
_COMMENT_OR_STRING = re.compile(r'//.*|/\*(?s:.*?)\*/|"(?:\\.|[^"\\\n])*"')

_Part = tuple[Declaration, bool]
"""A declaration, and whether its body alone is meant."""


def is_cann_header(name: str) -> bool:
    known = (_HERE / "cann_headers.txt").read_text().split()
    folders = tuple(one for one in known if one.endswith("/"))
    return name.startswith(folders) or name in known


def lacking_name(message: str, toolkit: Path) -> str | None:
    """What an error of g++ says that the simulator lacks, if anything."""
    if assertion := _ASSERTION.search(message):
        return assertion[1]
    if not _UNKNOWN.search(message):
        return None
    message = message.partition("; did you mean")[0]
    lacking, in_canns_class = _lacking_names(toolkit), _CANNS_CLASS.search(message)
    names: list[str] = _QUOTED.findall(message)
    return next((n for n in names if n in lacking or (in_canns_class and f".{n}" in lacking)), None)


@functools.cache
def _lacking_names(toolkit: Path) -> set[str]:
    """A member's name starts with a dot."""
    headers = (path.read_text("latin-1") for path in (toolkit / "include").rglob("*.h"))
    ours = set(re.findall(r"\w+", _COMMENT_OR_STRING.sub("", "".join(headers))))
    names = (_HERE / "cann_names.txt").read_text().split()
    return {name for name in names if name.lstrip(".") not in ours}


class Cutter:
    def __init__(
        self,
        unit: Unit,
        side: Side,
        cores: dict[Kernel, Cores],
        toolkit: Path,
        lacking_header: str | None,
        has_launchers: bool,
    ) -> None:
        self._unit, self._side, self._cores, self._toolkit = unit, side, cores, toolkit
        self._lacking_header, self._has_launchers = lacking_header, has_launchers
        self._gone: dict[str, str] = {}  # each name that went, with the cause
        self._done: set[_Part] = set()
        self.causes: dict[str, Place] = {}  # each lacking name, with its first use

    def cut(self, diagnostics: str) -> bool:
        """Takes g++'s errors for the numbered source. False if no lack explains any of them."""
        errors = [(self._part_at(token), token, text) for token, text in _errors(diagnostics)]
        errors = [error for error in errors if error[0] not in self._done]
        found: dict[_Part, tuple[str, int]] = {}
        for part, token, message in errors:
            if part and (cause := self._cause(message, token)):
                found.setdefault(part, (cause, token))
        known = [*self.causes, *(cause for cause, _ in found.values())]
        for part, token, _ in errors:
            if part and self._lacking_header:  # any name or macro may have come from it
                found.setdefault(part, (self._lacking_header, token))
            elif part and known and self._side.name == "host" and not self._is_host_code(part):
                found.setdefault(part, (known[0], token))  # the cores' sides judge this code
        # Innermost first, so that a class that goes takes the edits of its members with it.
        for (declaration, in_body), (cause, token) in sorted(
            found.items(), key=lambda item: (item[0][0].end, not item[0][1])
        ):
            self.causes.setdefault(cause, self._unit.source.places[token])
            if any(one.start <= token < one.end for one, body in self._done if not body):
                continue
            if in_body:
                self._cut_body(declaration, cause, token)
            else:
                for one in self._with_what_it_hid(declaration):
                    self._remove(one, cause, token if one is declaration else one.start)
                    self._done.add((one, False))
        self._done.update(found)
        return bool(found)

    def has_cut_every_kernel(self) -> bool:
        """Whether each leads, by the names that it uses, to code that was cut."""
        source, by_name = self._unit.source, defaultdict(list)
        for declaration in self._unit.declarations:
            if declaration.is_outermost:
                by_name[name_of(source, declaration)].append(declaration)
        cuts = {declaration.start for declaration, _ in self._done}

        def leads_to_a_cut(kernel: Kernel) -> bool:
            reached, seen = [kernel.declaration], {kernel.name}
            for one in reached:
                words = set(source.words[one.start : one.end]) - seen
                seen |= words
                reached += (other for word in words for other in by_name.get(word, ()))
            return any(one.start <= cut < one.end for one in reached for cut in cuts)

        return bool(cuts) and all(map(leads_to_a_cut, self._unit.kernels))

    def cut_everything(self) -> None:
        source = self._unit.source
        cause = next(iter(self.causes))
        for declaration in reversed(self._unit.declarations):
            source.replace(declaration.start, declaration.end)
        for kernel in self._unit.kernels:
            self._remove(kernel.declaration, cause, kernel.parameter_list)

    def _with_what_it_hid(self, declaration: Declaration) -> list[Declaration]:
        """Else a use could find another overload, a general template or an outer name, and pass."""
        source, everything = self._unit.source, self._unit.declarations
        name = name_of(source, declaration)
        bracket = declaration.parameters or 0
        if "::" in source.words[bracket - 3 : bracket - 1]:
            return [declaration]  # a member, defined outside its class
        twins = [o for o in everything if o is not declaration and name_of(source, o) == name]
        if name is None or not twins:
            return [declaration]
        if declaration.is_outermost:
            return [declaration, *(one for one in twins if one.is_outermost)]
        owner = next(one for one in everything if declaration in (one.members or ()))
        related = {source.words[at] for at in owner.head}
        family = (one for one in everything if one.members and name_of(source, one) in related)
        in_sight = [member for one in family for member in one.members or ()]
        if any(one.is_outermost or one in in_sight for one in twins):
            return self._with_what_it_hid(owner)
        return [declaration]

    def _cause(self, message: str, token: int) -> str | None:
        if "-name before" in message:  # g++ does not quote an unknown base class
            message += f" '{self._unit.source.words[token - 1]}'"
        gone = (self._gone[name] for name in _QUOTED.findall(message) if name in self._gone)
        return lacking_name(message, self._toolkit) or next(gone, None)

    def _is_host_code(self, part: _Part) -> bool:
        return part[1] and not self._unit.is_device_code(part[0])

    def _part_at(self, token: int) -> _Part | None:
        """The innermost declaration around a token, and whether that is in a function's body."""
        around = [one for one in self._unit.declarations if one.start <= token < one.end]
        if not around:
            return None
        in_body = token >= self._body_start(around[-1]) and (around[-1], True) not in self._done
        return around[-1], in_body

    def _body_start(self, function: Declaration) -> int:
        """With a constructor's initializers."""
        if function.body is None:
            return function.end
        colons = (at for at in function.head if self._unit.source.words[at] == ":")
        return next(colons, function.body)

    def _cut_body(self, function: Declaration, cause: str, token: int) -> None:
        source, start, end = self._unit.source, self._body_start(function), function.end
        if any(kernel.declaration is function for kernel in self._unit.kernels):
            start, end = start + 1, end - 1  # its braces hold the stub and the record
            token = min(max(token, start), end - 1)
            source.replace(start, end)
            source.append(token, _lacks(cause))
            return
        source.replace(start, end, "{")
        source.append(token, _lacks(cause))
        source.append(end - 1, "}")

    def _remove(self, declaration: Declaration, cause: str, token: int) -> None:
        source = self._unit.source
        source.replace(declaration.start, declaration.end)
        head = [*(source.words[at] for at in declaration.head), ";"]
        if "enum" in head:
            head = source.words[declaration.start : declaration.end]
        for word, after in itertools.pairwise(head):
            if after in (";", "=", "(", "[", "{", "}", ",", ":"):
                self._gone.setdefault(word, cause)
        for kernel in self._unit.kernels:
            if kernel.declaration is declaration and self._side.name != "host":
                source.append(token, self._stand_in(kernel, cause))

    def _stand_in(self, kernel: Kernel, cause: str) -> str:
        """For a kernel whose very parameters are lacking. Its stub finds this by its bare name."""
        name, key = f"sim_lacking_{kernel.declaration.start}", f'"{kernel.name}"'
        record = code_record(self._side, key, f"{name}::entry")
        text = (
            f"struct {name} {{ static void entry(const void*) {{ {_lacks(cause)} }} }}; "
            f"void {name}_record() {{ {record} }} "
        )
        if self._has_launchers and self._side.launches and not kernel.is_template:
            line = self._unit.source.places[kernel.parameter_list].line
            stub = launch(kernel, self._cores[kernel], line, key, with_arguments=False)
            text += launcher(kernel.name, "", stub)  # C lets it ignore the arguments
        return text


def _lacks(cause: str) -> str:
    return f"::opharness_sim_lacks({json.dumps(cause)}, __builtin_FILE(), __builtin_LINE());"


def _errors(diagnostics: str) -> Iterator[tuple[int, str]]:
    """Each error, at the innermost token of the user's that led to it."""
    caller: int | None = None
    for file, line, message in _DIAGNOSTIC.findall(diagnostics):
        token = int(line) if file == NUMBERED and line else None
        if message.startswith(("In ", "At global")):
            caller = None
        elif "required " in message[:22] or message.startswith("in 'constexpr' expansion"):
            caller = token if caller is None else caller
        elif message.startswith("error:") and CLANG_ALLOWS not in message and (token or caller):
            yield token or caller or 0, message
