"""Errors whose message is meant for the user."""

import difflib
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError

__all__ = ["DazooError", "NotApplicableError", "explain", "listing", "unknown_name"]


class DazooError(Exception):
    """Bad input or a failed run. The message names the cause and the remedy."""


class NotApplicableError(DazooError):
    """The method cannot act on this task, backbone or tune mode. A grid records it and goes on."""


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
