"""Errors whose message is meant for the user."""

import difflib
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError

__all__ = ["DazooError", "NotApplicableError", "explain", "listing", "printable", "unknown_name"]

# Control codes but for tab and line feed, marks that reverse the direction of text, and bytes that are not UTF-8.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class DazooError(Exception):
    """Bad input or a failed run. The message names the cause and the remedy."""

    def __str__(self) -> str:
        return printable(super().__str__())


class NotApplicableError(DazooError):
    """The method cannot act on this task, backbone or tune mode. A grid records it and goes on."""


def printable(text: str) -> str:
    """The text with whatever could command a terminal spelled out, as `\\x1b`."""
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def listing(names: Iterable[object], limit: int = 12) -> str:
    """Join names with commas, cutting a long list short."""
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - limit} more" if len(texts) > limit else ""
    return ", ".join(texts[:limit]) + rest


def unknown_name(kind: str, name: str, choices: Iterable[str], limit: int = 40) -> DazooError:
    """The error for a name that is not among `choices`, with the nearest one suggested."""
    choices = sorted(choices)
    near = difflib.get_close_matches(name, choices, n=1)
    hint = f" Did you mean {near[0]!r}?" if near else ""
    return DazooError(f"Unknown {kind} {name!r}.{hint} Choose from: {listing(choices, limit) or 'none'}.")


def explain_validation(error: "ValidationError", prefix: str = "") -> str:
    """One line for each option that pydantic refused."""
    lines = []
    for problem in error.errors():
        key = prefix + ".".join(str(part) for part in problem["loc"])
        reason = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "extra_forbidden":
            lines.append(f"Unknown option {key!r}.")
        elif problem["type"] == "missing":
            lines.append(f"The option {key!r} is required.")
        elif problem["loc"]:
            lines.append(f"Bad value {problem['input']!r} for {key}: {reason}.")
        else:
            lines.append(reason)
    return "\n".join(lines)


def explain(error: BaseException) -> str:
    """The message to show or record for any exception."""
    from pydantic import ValidationError  # here, so that listing does not wait for it

    if isinstance(error, ValidationError):
        return explain_validation(error)
    if isinstance(error, DazooError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else error.strerror
    return f"{type(error).__name__}: {error}"
