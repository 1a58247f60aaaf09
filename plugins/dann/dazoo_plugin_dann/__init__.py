"""Domain-adversarial training (DANN)."""

from dazoo_core import MethodSpec, hookimpl


@hookimpl
def dazoo_methods() -> list[MethodSpec]:
    return [
        MethodSpec(
            "dann",
            f"{__name__}.method:DANN",
            summary="Features that a domain discriminator cannot tell apart",
            paper="Ganin et al., JMLR 2016",
        )
    ]
