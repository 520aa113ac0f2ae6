"""A preprocessed file as tokens that can be edited, with every line left where it was."""

import functools
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass

NUMBERED = "@"
"""The file name under which `Source.numbered` shows the user's code."""

_LINE_MARK = re.compile(r'^# (\d+) "(.*)"([ \d]*)$', re.MULTILINE)
_WINDING_PATH = re.compile(r'^(# \d+ ")(.*/\.\.?/.*)(?="[ \d]*$)', re.MULTILINE)
_TOKEN = re.compile(
    r"""((?:\s|^\#.*)*)(
        (?:u8|[uUL])?R"([^\s(]*)\((?s:.*?)\)\3"\w*
      | (?:u8|[uUL])?(?:"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')\w*
      | \.?\d(?:[eEpP][-+]|'\w|[\w.])*
      | (?:[\w$]|\\[uU])+
      | <<< | <=> | ->\*? | \.\.\. | \.\* | :: | \+\+ | -- | && | \|\| | (?:<<|>>|[-+*/%^&|=!<>])=?
      | \S | \Z)""",
    re.VERBOSE | re.MULTILINE,
)
_ASCEND_C = re.compile(r"__sim_|<<<")
_KEYWORD = re.compile(r"\b__sim_(?:aicore|host|ubuf)__\b")
_LOOP_PRAGMA = re.compile(r"#pragma GCC (unroll|ivdep).*")
_CLOSERS = {"(": ")", "[": "]", "{": "}"}


class CompileError(Exception):
    """Holds what to print."""


@dataclass(frozen=True, slots=True)
class Place:
    file: str
    line: int

    def error(self, problem: str) -> CompileError:
        return CompileError(f"{self}: error: {problem}\n")

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class Source:
    """Only the user's files are split into tokens. Each stretch of a library is one empty token."""

    def __init__(self, preprocessed: str, toolkit: str) -> None:
        self.words: list[str] = []
        self.places: list[Place] = []
        self._gaps: list[str] = []  # what comes before each token: spaces, marks and libraries
        library: list[str] = []
        preprocessed = _WINDING_PATH.sub(lambda mark: mark[1] + _direct(mark[2]), preprocessed)
        for text, place, is_library in _stretches(preprocessed, toolkit):
            if is_library:
                library.append(f"\n{text}")
                continue
            if library:
                self._add(_KEYWORD.sub("", "".join(library)), "", place)
                library.clear()
            self._split(text, place)
        self._add(_KEYWORD.sub("", "".join(library)), "", Place("", 0))
        self.edits: dict[int, str] = {}
        self.partners = self._match_brackets()

    def _add(self, gap: str, word: str, place: Place) -> None:
        self._gaps.append(gap)
        self.words.append(word)
        self.places.append(place)

    def _split(self, text: str, place: Place) -> None:
        mark, _, rest = text.partition("\n")
        pending = f"\n{mark}\n"
        for gap, word, _ in _TOKEN.findall(rest):
            if "\n" in gap:
                place = Place(place.file, place.line + gap.count("\n"))
            pending += gap
            if word:
                self._add(pending, word, place)
                pending = ""
                if "\n" in word:
                    place = Place(place.file, place.line + word.count("\n"))
        self._add(pending, "", place)

    def _match_brackets(self) -> dict[int, int]:
        partners: dict[int, int] = {}
        opened: list[int] = []
        for at, word in enumerate(self.words):
            if word in _CLOSERS:
                opened.append(at)
            elif word in (")", "]", "}"):
                if not opened:
                    raise self.places[at].error(f"this `{word}` does not close anything")
                if word != _CLOSERS[last := self.words[opened[-1]]]:
                    problem = f"`{word}` cannot close the `{last}` at {self.places[opened[-1]]}"
                    raise self.places[at].error(problem)
                partners[at] = opened.pop()
                partners[partners[at]] = at
        if opened:
            raise self.places[opened[-1]].error(f"this `{self.words[opened[-1]]}` is never closed")
        return partners

    def level(self, start: int, end: int) -> Iterator[int]:
        """The tokens that are in no bracket. A pair of brackets appears as its opener."""
        while start < end:
            if self.words[start]:
                yield start
            start = max(start, self.partners.get(start, start)) + 1

    def text(self, start: int, end: int) -> str:
        return " ".join(filter(None, (self._now(at) for at in range(start, end))))

    def replace(self, start: int, end: int, text: str = "") -> None:
        self.edits.update(dict.fromkeys(range(start, end), ""))
        self.edits[start] = text
        for at in range(start + 1, end):
            self._gaps[at] = _LOOP_PRAGMA.sub("", self._gaps[at])

    def prepend(self, at: int, text: str) -> None:
        self.edits[at] = f"{text} {self._now(at)}"

    def append(self, at: int, text: str) -> None:
        self.edits[at] = f"{self._now(at)} {text} "

    def libraries(self) -> str:
        return "".join(self._gaps)

    def edited(self) -> str:
        return "".join(gap + self._now(at) for at, gap in enumerate(self._gaps)).lstrip()

    def numbered(self) -> str:
        """The same code with each token's index as its line, so that errors point at tokens."""
        return "".join(
            f'{gap}\n# {at} "{NUMBERED}"\n{self._now(at)}\n' for at, gap in enumerate(self._gaps)
        )

    def _now(self, at: int) -> str:
        return self.edits.get(at, self.words[at])


@functools.cache
def _direct(path: str) -> str:
    """Without the `dir/..` that each relative #include adds, unless `dir` is a link."""
    short = os.path.normpath(path)
    return short if os.path.realpath(short) == os.path.realpath(path) else path


def _stretches(preprocessed: str, toolkit: str) -> Iterator[tuple[str, Place, bool]]:
    """From each line mark to the next, with whether that is a library's."""
    marks = list(_LINE_MARK.finditer(preprocessed))
    ends = [*(mark.start() for mark in marks[1:]), len(preprocessed)]
    texts = [preprocessed[mark.start() : end] for mark, end in zip(marks, ends, strict=True)]
    # Flag 3 also marks a system header's macro within the user's file, but never on entry.
    entered = (mark for mark in marks if mark[3].startswith(" 1"))
    libraries = {mark[2] for mark in entered if "3" in mark[3] or "-packages/" in mark[2]}
    libraries -= {m[2] for m, text in zip(marks, texts, strict=True) if _ASCEND_C.search(text)}
    for mark, text in zip(marks, texts, strict=True):
        is_library = mark[2] in libraries or mark[2].startswith((toolkit, "<"))
        yield text, Place(mark[2], int(mark[1])), is_library
