"""The table of measured and published results, and what it says of each method."""

from dazoo_core import hookimpl
from dazoo_core.plugins import ExtensionSpec


@hookimpl
def dazoo_extensions() -> list[ExtensionSpec]:
    summary = "What a method was checked against, for dazoo list and dazoo info"
    return [ExtensionSpec("checked_against", f"{__name__}.checks:checked_against", summary)]
