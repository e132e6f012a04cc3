"""The failures that a user can put right. Each is shown as one line, with no traceback."""

from collections.abc import Iterable


class SertoolError(Exception):
    """Bad data or a failed job: exit status 1."""

    exit_status = 1


class UsageError(SertoolError):
    """A command that cannot be run as it was typed: exit status 2."""

    exit_status = 2


def unknown_name(kind: str, name: str, choices: Iterable[str]) -> UsageError:
    """The error for a mistyped method, corpus or setting, with the nearest real one."""
    from difflib import get_close_matches

    known = list(choices)
    nearest = get_close_matches(name.lower(), known, n=1)
    hint = f"did you mean {nearest[0]!r}? " if nearest else ""
    return UsageError(f"unknown {kind} {name!r}; {hint}choose from: {', '.join(known) or '(there are none)'}")
