"""Moves an error that a toolkit header raises after inlining to the user's line that caused it."""

import re

_ERROR = re.compile(
    r"(?:^In file included .*\n(?: +from .*\n)*)?^In .*\n"
    r"(?P<callers>(?: +inlined from .*\n)+)"
    r".* declared with attribute error: (?P<text>.*)\n(?: .*\|.*\n)*",
    re.MULTILINE,
)


def at_users_lines(errors: str, toolkit: str) -> str:
    seen: set[str] = set()

    def moved(error: re.Match[str]) -> str:
        places = re.findall(r"' at (.*:\d+):\d+[,:]$", error["callers"], re.MULTILINE)
        place = next((one for one in places if not one.startswith(toolkit)), None)
        line = f"{place}: error: {error['text']}\n" if place else error[0]
        is_new = line not in seen
        seen.add(line)
        return line * is_new

    return _ERROR.sub(moved, errors)
