"""Methods that adapt a trained model with no source data."""

from dazoo_core import MethodSpec, hookimpl


@hookimpl
def dazoo_methods() -> list[MethodSpec]:
    return [
        MethodSpec(
            "shot",
            f"{__name__}.shot:SHOT",
            summary="Confident, diverse predictions under a frozen head",
            paper="Liang et al., ICML 2020",
            settings=("source-free",),
        ),
        MethodSpec(
            "nrc",
            f"{__name__}.neighbours:NRC",
            summary="Agreement with reciprocal neighbours",
            paper="Yang et al., NeurIPS 2021",
            settings=("source-free",),
        ),
        MethodSpec(
            "aad",
            f"{__name__}.neighbours:AaD",
            summary="Agreement with neighbours, disagreement with the rest of the batch",
            paper="Yang et al., NeurIPS 2022",
            settings=("source-free",),
        ),
        MethodSpec(
            "adabn",
            f"{__name__}.adabn:AdaBN",
            summary="Batch norm with the target's statistics",
            paper="Li et al., arXiv 2016",
            settings=("source-free", "online"),
        ),
        MethodSpec(
            "tent",
            f"{__name__}.tent:Tent",
            summary="Lower entropy at test time, through the normalisation layers",
            paper="Wang et al., ICLR 2021",
            settings=("source-free", "online"),
        ),
    ]
