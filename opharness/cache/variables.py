"""Which environment variables a build has read.

Compiled tools ask for each by name, and the tracer sees that. A shell or Python copies them all as
it starts, so their scripts are searched for names instead. In doubt, every variable counts.
"""

import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from opharness.cache import digest

EVERY = "*"
READ_BY_LIBC = ("LANG", "LC_ALL", "LC_COLLATE", "LD_LIBRARY_PATH", "LD_PRELOAD")

_WITHHELD = re.compile(
    r"_|(OLD)?PWD|SHLVL|TERM|COLORTERM|CLICOLOR(_FORCE)?|COLUMNS|LINES|TMPDIR|OPHARNESS_TRACE"
    r"|MAKE(FLAGS|LEVEL|_TERM(OUT|ERR))|MFLAGS"
)
"""Tools read these, but they describe the caller. A build that never gets them cannot use them."""

_PER_RUN = re.compile(
    r"(PYTEST|OPHARNESS|CI|GITHUB|GITLAB|RUNNER|ACTIONS|JENKINS|HUDSON|BUILDKITE|CIRCLE|TRAVIS"
    r"|SLURM|SSH|TMUX|XDG_SESSION|VSCODE|DBUS)(_.*)?|.*(_ID|_UID|_UUID|_PID|_TOKEN|_URL)"
    r"|(BUILD|JOB|RUN|NODE|EXECUTOR)_(NUMBER|TAG|NAME|DISPLAY_NAME)|HOSTNAME|JOURNAL_STREAM|STY"
    r"|ASCEND_RT_VISIBLE_DEVICES"
)
"""Even in doubt, these count only if the build names them."""

_ASKS_BY_NAME = re.compile(
    r"(.*-)?(cmake|ninja|gcc|[gc]\+\+|cc|cc1(plus)?|cpp|collect2|lto1|lto-wrapper|clang(\+\+)?"
    r"|bisheng|ccec|as|ld(\.\w+)?|lld|ar|ranlib|nm|objcopy|objdump|readelf|strip|ccache|git"
    r"|basename|cat|chmod|cmp|cp|cut|date|dirname|echo|env|find|getconf|grep|head|ln|ls|mkdir|mv"
    r"|nproc|readlink|realpath|rm|sed|sleep|sort|tail|touch|tr|true|uname|wc|xxd)(-[\d.]+)?"
)
_NO_SCRIPT = "<no script>"  # the tracer's sign of a program that may get its code from a pipe
_PRINTS_ALL = {"cmake": "environment", "env": _NO_SCRIPT}
_SHELL = re.compile(r"(ba|da|z|k)?sh|g?make")
_SHELL_COMPUTES = re.compile(
    r"(?<![\w/.-])(eval\s|compgen\s|(declare|local|export|typeset) -[npx]|(set|export)\s*[|>)])"
    r"|\$\{!|\$[({]\w*\$[({]"
)
_PYTHON_NAMES = re.compile(
    r"""(?:environ(?:\.get)?|getenv)\s*[\[(]\s*["'](\w+)["']\s*[,)\]]"""
    r"""|["'](\w+)["'] (?:not )?in os\.environ\b"""
)
_PYTHON_COMPUTES = re.compile(r"\b(environb?|getenvb?|expandvars)\b")
_PYTHONS_OWN = re.compile(r"/lib(64)?/python3[\d.]*/(?!site-|dist-)|\.pth$|/_distutils_hack/")
_WORD = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_SCRIPT_BYTES = 2**22


def for_build(environment: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in environment.items() if not _WITHHELD.fullmatch(name)}


def named_by(program: str, arguments: Collection[str], scripts: Iterable[str]) -> set[str]:
    """What a program may have read without asking libc, given the files that it opened."""
    if _ASKS_BY_NAME.fullmatch(program):
        return {EVERY} if _PRINTS_ALL.get(program) in arguments else set()
    names = {EVERY} if _NO_SCRIPT in arguments else set()
    for path, text in {"": "\n".join(arguments), **{one: _text(one) for one in scripts}}.items():
        if program.startswith("python"):
            if "environ" in text or "getenv" in text or "expandvars" in text:
                names.update(map("".join, _PYTHON_NAMES.findall(text)))
            if not _PYTHONS_OWN.search(path):
                names.update(word for word in _WORD.findall(text) if word.isupper())
                if _PYTHON_COMPUTES.search(_PYTHON_NAMES.sub("", text)):
                    names.add(EVERY)
        else:
            names.update(_WORD.findall(text))
            if not _SHELL.fullmatch(program) or _SHELL_COMPUTES.search(text):
                names.add(EVERY)
    return names


def values(names: Iterable[str], environment: Mapping[str, str]) -> dict[str, str]:
    """Digests of those that are set. A value may be a secret, so it is never kept."""
    wanted = set(names)
    return {
        name: digest(value)
        for name, value in environment.items()
        if name in wanted or (EVERY in wanted and not _PER_RUN.fullmatch(name))
    }


def _text(path: str) -> str:
    try:
        if not Path(path).is_file():
            return ""
        with Path(path).open("rb") as file:
            head = file.read(1024)
            return "" if b"\0" in head else (head + file.read(_SCRIPT_BYTES)).decode("latin-1")
    except OSError:
        return ""
