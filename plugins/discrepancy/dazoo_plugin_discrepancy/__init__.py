"""Methods that lower a measured discrepancy: between features' distributions, or between classifiers."""

from dazoo_core import MethodSpec, hookimpl


@hookimpl
def dazoo_methods() -> list[MethodSpec]:
    return [
        MethodSpec(
            "dan",
            f"{__name__}.dan:DAN",
            summary="Features with a low maximum mean discrepancy",
            paper="Long et al., ICML 2015",
        ),
        MethodSpec(
            "jan",
            f"{__name__}.dan:JAN",
            summary="A low mean discrepancy of features and predictions together",
            paper="Long et al., ICML 2017",
        ),
        MethodSpec(
            "coral",
            f"{__name__}.coral:CORAL",
            summary="Equal feature covariances, with the target or between sources",
            paper="Sun and Saenko, ECCV Workshops 2016",
            settings=("closed-set", "generalization"),
        ),
        MethodSpec(
            "mcd",
            f"{__name__}.mcd:MCD",
            summary="Target features on which two opposed classifiers agree",
            paper="Saito et al., CVPR 2018",
        ),
        MethodSpec(
            "m3sda",
            f"{__name__}.mcd:M3SDA",
            summary="Matched moments and a pair of classifiers for each source",
            paper="Peng et al., ICCV 2019",
        ),
        MethodSpec(
            "mfsan",
            f"{__name__}.mfsan:MFSAN",
            summary="A branch for each source, each aligned with the target",
            paper="Zhu et al., AAAI 2019",
        ),
    ]
