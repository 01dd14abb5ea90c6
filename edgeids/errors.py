"""The one exception that reaches users as a message instead of a traceback."""


class InputError(Exception):
    """A file or setting that cannot be used. The message names it and the cause, in one line."""
