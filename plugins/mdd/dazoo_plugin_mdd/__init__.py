"""Margin disparity discrepancy (MDD)."""

from dazoo_core import MethodSpec, hookimpl


@hookimpl
def dazoo_methods() -> list[MethodSpec]:
    return [
        MethodSpec(
            "mdd",
            f"{__name__}.method:MDD",
            summary="An adversarial second head that disagrees on the target",
            paper="Zhang et al., ICML 2019",
        )
    ]
