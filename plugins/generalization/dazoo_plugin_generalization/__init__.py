"""Methods that never see the target."""

from dazoo_core import MethodSpec, hookimpl

_METHODS = (
    ("mixstyle", "mixstyle:MixStyle", "Mixed feature statistics inside the backbone", "Zhou et al., ICLR 2021"),
    ("irm", "risks:IRM", "One classifier that is best for every source", "Arjovsky et al., arXiv 2019"),
    ("vrex", "risks:VREx", "A low variance of the sources' losses", "Krueger et al., ICML 2021"),
    ("groupdro", "risks:GroupDRO", "More weight on the hardest source", "Sagawa et al., ICLR 2020"),
    ("swad", "swad:SWAD", "The mean of the weights while validation loss is low", "Cha et al., NeurIPS 2021"),
)


@hookimpl
def dazoo_methods() -> list[MethodSpec]:
    return [
        MethodSpec(name, f"{__name__}.{target}", summary, paper, settings=("generalization",))
        for name, target, summary, paper in _METHODS
    ]
