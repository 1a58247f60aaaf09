"""Adversarial adaptation at a smooth minimum (SDAT), and masked image consistency (MIC) on top of it."""

from dazoo_core import MethodSpec, hookimpl


@hookimpl
def dazoo_methods() -> list[MethodSpec]:
    return [
        MethodSpec(
            "sdat",
            f"{__name__}.sdat:SDAT",
            summary="CDAN and MCC at a smooth minimum of the task's loss",
            paper="Rangwani et al., ICML 2022",
        ),
        MethodSpec(
            "mic",
            f"{__name__}.mic:MIC",
            summary="SDAT, and a teacher's answers for masked target images",
            paper="Hoyer et al., CVPR 2023",
        ),
    ]
