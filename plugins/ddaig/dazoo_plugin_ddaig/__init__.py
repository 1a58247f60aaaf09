"""Deep domain-adversarial image generation (DDAIG)."""

from dazoo_core import MethodSpec, hookimpl


@hookimpl
def dazoo_methods() -> list[MethodSpec]:
    return [
        MethodSpec(
            "ddaig",
            f"{__name__}.method:DDAIG",
            summary="Also trains on images perturbed to fool a domain classifier",
            paper="Zhou et al., AAAI 2020",
            settings=("generalization",),
        )
    ]
