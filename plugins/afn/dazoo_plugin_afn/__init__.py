"""Adaptive feature norm (SAFN and HAFN)."""

from dazoo_core import MethodSpec, hookimpl


@hookimpl
def dazoo_methods() -> list[MethodSpec]:
    return [
        MethodSpec(
            "afn",
            f"{__name__}.method:AFN",
            summary="Larger feature norms in both domains",
            paper="Xu et al., ICCV 2019",
        )
    ]
