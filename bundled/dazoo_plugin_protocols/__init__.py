"""The protocols of the settings beyond closed-set: which classes count, which labels are given, and in what order."""

from dazoo_core import MetricSpec, hookimpl
from dazoo_core.plugins import ExtensionSpec
from dazoo_core.settings import LABELLED_SETTINGS, OPEN_SETTINGS, Setting


@hookimpl
def dazoo_metrics() -> list[MetricSpec]:
    def metric(name: str, target: str, summary: str, settings: tuple[Setting, ...] = OPEN_SETTINGS) -> MetricSpec:
        return MetricSpec(name, f"{__name__}.metrics:{target}", summary, settings=settings)

    closed = tuple(setting for setting in LABELLED_SETTINGS if setting not in OPEN_SETTINGS)
    return [
        metric("per-class-accuracy", "MeanRecall", "The mean recall of the classes present", closed),
        metric("os", "MeanRecall", "The mean recall, with unknown as one class"),
        metric("os-star", "KnownRecall", "OS*: the mean recall of the known classes"),
        metric("unk", "UnknownRecall", "The recall of unknown"),
        metric("hos", "HarmonicRecall", "The harmonic mean of OS* and UNK"),
    ]


@hookimpl
def dazoo_extensions() -> list[ExtensionSpec]:
    return [
        ExtensionSpec("protocol_task", f"{__name__}.tasks:protocol_task", "A task's classes and images in any setting"),
        ExtensionSpec("stream_order", f"{__name__}.target_labels:stream_order", "The order of an online stream"),
        ExtensionSpec("Answers", f"{__name__}.answers:Answers", "The answers that an online method gave"),
    ]
