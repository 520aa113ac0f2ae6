"""How long a run waits for a card."""

import os

from opharness.errors import UserError


def answer_limit_s() -> float:
    return _seconds("OPHARNESS_CARD_TIMEOUT", "60")


def wait_limit_s() -> float:
    """Longer than another run's hung reference can hold a card."""
    return _seconds("OPHARNESS_CARD_WAIT", "900")


def _seconds(variable: str, default: str) -> float:
    text = os.environ.get(variable) or default
    if not text.replace(".", "", 1).isdecimal() or not float(text):
        raise UserError(f"{variable} cannot be {text!r}. Give seconds, such as {default}.")
    return float(text)
