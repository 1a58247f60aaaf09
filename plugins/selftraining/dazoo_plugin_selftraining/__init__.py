"""Methods that train on their own predictions for the target."""

from dazoo_core import MethodSpec, hookimpl


@hookimpl
def dazoo_methods() -> list[MethodSpec]:
    return [
        MethodSpec(
            "fixmatch",
            f"{__name__}.fixmatch:FixMatch",
            summary="Confident predictions on a weak view teach a strong view",
            paper="Sohn et al., NeurIPS 2020",
        ),
        MethodSpec(
            "srdc",
            f"{__name__}.srdc:SRDC",
            summary="Clustering of the target, held in place by the source's classes",
            paper="Tang et al., CVPR 2020",
        ),
        MethodSpec(
            "simpal",
            f"{__name__}.simpal:SImpAl",
            summary="Self-training where one classifier for each source all agree",
            paper="Venkat et al., NeurIPS 2020",
        ),
    ]
