"""Further methods that play against a domain discriminator."""

from dazoo_core import MethodSpec, hookimpl


@hookimpl
def dazoo_methods() -> list[MethodSpec]:
    return [
        MethodSpec(
            "adda",
            f"{__name__}.adda:ADDA",
            summary="A target encoder that imitates the frozen source encoder",
            paper="Tzeng et al., CVPR 2017",
        ),
        MethodSpec(
            "bsp",
            f"{__name__}.bsp:BSP",
            summary="DANN with a penalty on the largest singular values",
            paper="Chen et al., ICML 2019",
        ),
        MethodSpec(
            "pada",
            f"{__name__}.pada:PADA",
            summary="DANN that weights down the classes that the target lacks",
            paper="Cao et al., ECCV 2018",
            settings=("partial",),
        ),
        MethodSpec(
            "dctn",
            f"{__name__}.dctn:DCTN",
            summary="A discriminator and a classifier for each source, and a weighted vote",
            paper="Xu et al., CVPR 2018",
        ),
    ]
