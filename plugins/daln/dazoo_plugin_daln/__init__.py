"""Discriminator-free adversarial learning (DALN)."""

from dazoo_core import MethodSpec, hookimpl


@hookimpl
def dazoo_methods() -> list[MethodSpec]:
    return [
        MethodSpec(
            "daln",
            f"{__name__}.method:DALN",
            summary="The classifier as the critic, through nuclear norms",
            paper="Chen et al., CVPR 2022",
        ),
    ]
