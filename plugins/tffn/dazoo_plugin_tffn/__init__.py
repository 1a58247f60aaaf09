"""A reconstruction of the transferable feature filtration network (TFFN)."""

from dazoo_core import MethodSpec, hookimpl


@hookimpl
def dazoo_methods() -> list[MethodSpec]:
    return [
        MethodSpec(
            "tffn",
            f"{__name__}.method:TFFN",
            summary="Aligns the features that a learned filter passes (a reconstruction)",
            paper="Li et al., Knowledge-Based Systems 2023",
        )
    ]
