"""Conditional adversarial domain adaptation (CDAN)."""

from dazoo_core import MethodSpec, hookimpl


@hookimpl
def dazoo_methods() -> list[MethodSpec]:
    return [
        MethodSpec(
            "cdan",
            f"{__name__}.method:CDAN",
            summary="A domain discriminator that also sees the predictions",
            paper="Long et al., NeurIPS 2018",
        )
    ]
