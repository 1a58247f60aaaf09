"""One-vs-all networks (OVANet)."""

from dazoo_core import MethodSpec, hookimpl


@hookimpl
def dazoo_methods() -> list[MethodSpec]:
    return [
        MethodSpec(
            "ovanet",
            f"{__name__}.method:OVANet",
            summary="One-vs-all heads that learn when to answer unknown",
            paper="Saito and Saenko, ICCV 2021",
            settings=("universal",),
        ),
    ]
