"""Minimax entropy (MME)."""

from dazoo_core import MethodSpec, hookimpl


@hookimpl
def dazoo_methods() -> list[MethodSpec]:
    return [
        MethodSpec(
            "mme",
            f"{__name__}.method:MME",
            summary="Prototypes raise the target's entropy, and features lower it",
            paper="Saito et al., ICCV 2019",
            settings=("semi-supervised",),
        ),
    ]
