"""Minimum class confusion (MCC)."""

from dazoo_core import MethodSpec, hookimpl


@hookimpl
def dazoo_methods() -> list[MethodSpec]:
    return [
        MethodSpec(
            "mcc",
            f"{__name__}.method:MCC",
            summary="Less confusion between classes on the target",
            paper="Jin et al., ECCV 2020",
        )
    ]
