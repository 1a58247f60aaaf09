"""Mutual information regularization with an oracle (MIRO)."""

from dazoo_core import MethodSpec, hookimpl


@hookimpl
def dazoo_methods() -> list[MethodSpec]:
    return [
        MethodSpec(
            "miro",
            f"{__name__}.method:MIRO",
            summary="Features that stay close to the pre-trained ones",
            paper="Cha et al., ECCV 2022",
            settings=("generalization",),
        ),
    ]
