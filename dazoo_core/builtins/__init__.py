"""What the core brings itself. It registers through the same hooks as any plugin."""

from dazoo_core.plugins.hooks import hookimpl
from dazoo_core.plugins.specs import BackboneSpec, LauncherSpec, MethodSpec, MetricSpec
from dazoo_core.settings import LABELLED_SETTINGS, OPEN_SETTINGS, Setting


@hookimpl
def dazoo_methods() -> list[MethodSpec]:
    summary = "Cross-entropy on the sources alone: the baseline"
    return [MethodSpec("source-only", f"{__name__}.source_only:SourceOnly", summary, settings=("generalization",))]


@hookimpl
def dazoo_backbones() -> list[BackboneSpec]:
    return [BackboneSpec("digit-net", f"{__name__}.digit_net:build", "Four convolutions, trained from scratch")]


@hookimpl
def dazoo_metrics() -> list[MetricSpec]:
    def metric(name: str, target: str, summary: str, settings: tuple[Setting, ...], labels: bool = True) -> MetricSpec:
        return MetricSpec(name, f"{__name__}.metrics:{target}", summary, labels, settings)

    return [
        metric("accuracy", "Accuracy", "The share of images predicted right", LABELLED_SETTINGS),
        metric("source-validation", "SourceValidation", "Accuracy on held-out source images", LABELLED_SETTINGS, False),
        metric(
            "information-maximisation",
            "InformationMaximisation",
            "Confident target predictions that use all classes",
            ("closed-set", *OPEN_SETTINGS, "partial", "semi-supervised", "source-free", "clustering"),
            False,
        ),
    ]


@hookimpl
def dazoo_launchers() -> list[LauncherSpec]:
    return [LauncherSpec("local", "dazoo_core.grid.launcher:LocalLauncher", "This machine's cores or GPUs")]
