"""Mistakes that a user can mend, each told in one line."""

import difflib
from collections.abc import Iterable


class UserError(ValueError):
    """Its message names the cause and the fix, so commands print it without a traceback."""


def unknown(kind: str, word: str, choices: Iterable[str]) -> UserError:
    """The error for a name that is not among `choices`, with the nearest one as a suggestion."""
    names = list(choices)
    nearest = difflib.get_close_matches(word, names, n=1)
    hint = f"did you mean {nearest[0]!r}?" if nearest else f"choose from {', '.join(names[:30])}"
    return UserError(f"unknown {kind} {word!r}; {hint}")
