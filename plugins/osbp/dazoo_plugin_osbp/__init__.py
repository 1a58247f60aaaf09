"""Open-set domain adaptation by backpropagation (OSBP)."""

from dazoo_core import MethodSpec, hookimpl


@hookimpl
def dazoo_methods() -> list[MethodSpec]:
    return [
        MethodSpec(
            "osbp",
            f"{__name__}.method:OSBP",
            summary="Learns an output for unknown classes adversarially",
            paper="Saito et al., ECCV 2018",
            settings=("open-set",),
        )
    ]
