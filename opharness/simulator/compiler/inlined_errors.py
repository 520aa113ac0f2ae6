"""Errors that the toolkit's headers raise after inlining, unless a value proves constant."""

import re

INLINE_EVERYTHING = (
    "-finline-limit=1000000",
    *(f"--param={name}=1000000" for name in ("large-function-insns", "large-unit-insns")),
    "--param=large-stack-frame=100000000",
)
"""As a card's compiler does. That is slow, so it is only tried before such an error is believed."""

_ERROR = re.compile(
    r"(?:^In file included .*\n(?: +from .*\n)*)?^In .*\n"
    r"(?P<callers>(?: +inlined from .*\n)+)"
    r".* declared with attribute error: (?P<text>.*)\n(?: .*\|.*\n)*",
    re.MULTILINE,
)


def has_inlined_error(errors: str) -> bool:
    return "declared with attribute error" in errors


def at_users_lines(errors: str, toolkit: str) -> str:
    """Moves each to the user's line that caused it."""
    seen: set[str] = set()

    def moved(error: re.Match[str]) -> str:
        places = re.findall(r"' at (.*:\d+):\d+[,:]$", error["callers"], re.MULTILINE)
        place = next((one for one in places if not one.startswith(toolkit)), None)
        line = f"{place}: error: {error['text']}\n" if place else error[0]
        is_new = line not in seen
        seen.add(line)
        return line * is_new

    return _ERROR.sub(moved, errors)
