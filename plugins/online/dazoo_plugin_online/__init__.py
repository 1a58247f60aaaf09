"""Methods that answer each batch of a stream as it arrives, and then adapt to it."""

from dazoo_core import MethodSpec, hookimpl

_METHODS = (
    ("eata", "eata:EATA", "Tent on reliable, novel images, anchored to the source", "Niu et al., ICML 2022"),
    ("sar", "sar:SAR", "Tent on reliable images, at a flat minimum, with resets", "Niu et al., ICLR 2023"),
    ("cotta", "cotta:CoTTA", "A mean teacher, with weights restored at random", "Wang et al., CVPR 2022"),
    ("roid", "roid:ROID", "Certain and diverse self-training, corrected for the prior", "Marsden et al., WACV 2024"),
    ("t3a", "t3a:T3A", "Class prototypes from the surest images so far", "Iwasawa and Matsuo, NeurIPS 2021"),
    ("lame", "lame:LAME", "Answers that agree with their neighbours in the batch", "Boudiaf et al., CVPR 2022"),
)


@hookimpl
def dazoo_methods() -> list[MethodSpec]:
    return [
        MethodSpec(name, f"{__name__}.{target}", summary, paper, settings=("online",))
        for name, target, summary, paper in _METHODS
    ]
