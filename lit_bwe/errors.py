"""Mistakes that a user can mend, each told in one line."""

import difflib
import errno
from collections.abc import Iterable


class UserError(ValueError):
    """Its message names the cause and the fix, so commands print it without a traceback."""


def one_line(error: Exception) -> str:
    """The system's errors without their number."""
    if not isinstance(error, OSError) or not error.strerror:
        return str(error)
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return "the disk is full; free some space, or write elsewhere"
    cause = "a file stands where a folder is needed" if error.errno in (errno.EEXIST, errno.ENOTDIR) else error.strerror
    return f"{error.filename}: {cause}" if error.filename else cause


def require_positive(**values: float | None) -> None:
    for name, value in values.items():
        if value is not None and not value > 0:
            raise UserError(f"{name} must be above zero, not {value}")


def unknown(kind: str, word: str, choices: Iterable[str]) -> UserError:
    """The error for a name that is not among `choices`, with the nearest one as a suggestion."""
    names = list(choices)
    nearest = difflib.get_close_matches(word, names, n=1)
    hint = f"did you mean {nearest[0]!r}?" if nearest else f"choose from {', '.join(names[:30])}"
    return UserError(f"unknown {kind} {word!r}; {hint}")
