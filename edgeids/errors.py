"""The exceptions that reach users as a message instead of a traceback."""


class InputError(Exception):
    """A file or setting that cannot be used. The message names it and the cause, in one line."""


class KernelError(Exception):
    """The native library cannot be used. The message gives the cause and remedy, in one line."""
