"""The one error that is shown without a traceback."""


class UserError(Exception):
    """Bad input or a bad set-up. The message names the file, the cause and the mend."""
