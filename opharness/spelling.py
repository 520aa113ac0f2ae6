"""The end of a message about a name that does not exist."""

from collections.abc import Iterable
from difflib import get_close_matches

_MOST_LISTED = 20


def closest(name: str, known: Iterable[str]) -> str | None:
    by_lower = {one.lower(): one for one in known}
    matches = get_close_matches(name.lower()[:200], by_lower, n=1)
    return by_lower[matches[0]] if matches else None


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence with the likeliest name, or else with all of them."""
    names = list(dict.fromkeys(known))
    if match := closest(name, names):
        return f"Did you mean {match!r}?"
    if not names:
        return "There are none."
    more = ", ..." if len(names) > _MOST_LISTED else "."
    return f"Choose from {', '.join(names[:_MOST_LISTED])}{more}"
