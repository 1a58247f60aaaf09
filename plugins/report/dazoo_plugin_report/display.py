"""The names that a paper uses: `DANN`, `ResNet-50` and `A→W`, where commands say `dann`, `resnet50` and `amazon`."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence

from dazoo_core.interfaces import name_key
from dazoo_core.plugins.registry import registry
from dazoo_core.records import CellKey

_FAMILIES = {
    r"resnet(\d+)": r"ResNet-\1",
    r"resnext(\d+)_(\d+x\d+d)": r"ResNeXt-\1 (\2)",
    r"densenet(\d+)": r"DenseNet-\1",
    r"vgg(\d+)": r"VGG-\1",
    r"efficientnet_b(\d)": r"EfficientNet-B\1",
    r"convnext_([TSBL])": r"ConvNeXt-\1",
    r"swin_([TSBL])_patch4_window7_224": r"Swin-\1",
    r"vit_([TSBL])_patch(\d+)_224": r"ViT-\1/\2",
    r"deit_([TSBL])_patch(\d+)_224": r"DeiT-\1/\2",
    r"vit_([TSBL])_patch(\d+)_clip_224": r"CLIP ViT-\1/\2",
    r"vit_([TSBL])_patch(\d+)_siglip_224": r"SigLIP ViT-\1/\2",
    r"vit_([TSBL])_patch(\d+)_dinov2": r"DINOv2 ViT-\1/\2",
}


def method_titles(labels: Iterable[str], given: Mapping[str, str]) -> dict[str, str]:
    """A method's class is spelled as its paper spells it, and its spec names the class without importing it."""
    classes = {spec.name: str(spec.target).rpartition(":")[2] for spec, _ in registry().offers("methods")}

    def usual(label: str) -> str:
        name, _, variant = label.partition(":")
        spelled = classes[name] if classes.get(name, "").lower() == name else name[:1].upper() + name[1:]
        return given.get(name_key(name), spelled) + f" ({variant})" * bool(variant)

    return _distinct(labels, given, [usual])


def backbone_titles(labels: Iterable[str], given: Mapping[str, str]) -> dict[str, str]:
    """The architecture's usual name, with the weights' tag if two have one architecture."""

    def architecture(label: str) -> str:
        name = re.split(r"[.@]", label)[0]
        sized = re.sub(r"_(tiny|small|base|large)(?=_|$)", lambda size: f"_{size[1][0].upper()}", name)
        titles = (found.expand(title) for family, title in _FAMILIES.items() if (found := re.fullmatch(family, sized)))
        return given.get(name_key(name)) or next(titles, "")

    def with_weights(label: str) -> str:
        return architecture(label) and f"{architecture(label)} ({re.split(r'[.@]', label, maxsplit=1)[-1]})"

    return _distinct(labels, given, [architecture, with_weights])


def domain_titles(keys: Iterable[CellKey], given: Mapping[str, str]) -> dict[str, str]:
    """Each domain's first letter or, where two share that, its initials or first two letters."""
    names = {name for key in keys for side in (key.sources, key.target) for name in side.split("+") if name}
    ways: list[Callable[[str], str]] = [
        lambda name: name[:1].upper(),
        lambda name: "".join(word[:1] for word in re.split(r"[\W_]+", name)).upper(),
        lambda name: name[:2].capitalize(),
    ]
    return _distinct(sorted(names), given, ways)


def task_title(key: CellKey, domains: Mapping[str, str]) -> str:
    """Such as `A→W` or `A+D→W`."""
    sides = key.sources, key.target
    return "→".join("+".join(domains.get(name, name) for name in side.split("+")) for side in sides)


def _distinct(names: Iterable[str], given: Mapping[str, str], ways: Sequence[Callable[[str], str]]) -> dict[str, str]:
    """The user's title for each name, or the first that no other name gets too, or the name itself."""
    titles = {name: given.get(name_key(name), "") for name in names}
    for way in ways:
        tried = {name: title or way(name) for name, title in titles.items()}
        uses = Counter(tried.values())
        titles = {name: title if uses[title] == 1 else titles[name] for name, title in tried.items()}
    return {name: title or name for name, title in titles.items()}
