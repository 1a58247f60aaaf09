"""Methods that classify by the embeddings of class names."""

from dazoo_core import MethodSpec, hookimpl


@hookimpl
def dazoo_methods() -> list[MethodSpec]:
    return [
        MethodSpec(
            "zero-shot",
            f"{__name__}.zero_shot:ZeroShot",
            summary="The class whose name is nearest; needs an image-text backbone",
            paper="Radford et al., ICML 2021",
            settings=("generalization",),
        ),
        MethodSpec(
            "transclip",
            f"{__name__}.transclip:TransCLIP",
            summary="Zero-shot answers refined over the whole target",
            paper="Zanella et al., NeurIPS 2024",
            settings=("source-free",),
        ),
    ]
