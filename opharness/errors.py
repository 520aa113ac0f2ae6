"""The one error that is shown without a traceback."""

from collections.abc import Iterator
from contextlib import contextmanager


class UserError(Exception):
    """Bad input or a bad set-up. The message names the file, the cause and the mend."""


@contextmanager
def at(place: str) -> Iterator[None]:
    """Puts a file's name or a key in front of any UserError."""
    try:
        yield
    except UserError as error:
        raise UserError(f"{place}: {error}") from None
