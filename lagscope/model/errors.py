"""Errors that the user can fix. Each message is one line: what failed, why, and what to do."""

EXIT_UNUSABLE = 2


class LagscopeError(Exception):
    """Shown as its message alone, never as a traceback."""


class UsageError(LagscopeError):
    """An option or an expression that cannot be understood."""


class UnusableInput(LagscopeError):
    """A file that is missing, unreadable, empty or not recognised."""


class CannotWrite(LagscopeError):
    """A dump or a recording that could not be stored."""
