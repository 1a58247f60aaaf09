"""Rules that choose a checkpoint, a method or its options without target labels."""

from dazoo_core import MetricSpec, hookimpl
from dazoo_core.settings import Setting

_WITH_SOURCE: tuple[Setting, ...] = ("closed-set", "open-set", "partial", "universal", "semi-supervised")
_WITH_TARGET: tuple[Setting, ...] = (*_WITH_SOURCE, "source-free", "clustering")


@hookimpl
def dazoo_metrics() -> list[MetricSpec]:
    def rule(name: str, target: str, summary: str, settings: tuple[Setting, ...] = _WITH_TARGET) -> MetricSpec:
        return MetricSpec(name, f"{__name__}.{target}", summary, needs_labels=False, settings=settings)

    return [
        rule("entropy", "predictions:Entropy", "Confident target predictions"),
        rule("bnm", "predictions:NuclearNorm", "Confident and diverse target predictions, by their nuclear norm"),
        rule("snd", "predictions:NeighbourhoodDensity", "Target predictions that lie in dense neighbourhoods"),
        rule("dev", "dev:EmbeddedValidation", "Held-out source loss, weighted to resemble the target", _WITH_SOURCE),
        rule("class-ami", "clusters:ClassAmi", "Target predictions that agree with the clusters of the features"),
        rule("fine-ami", "clusters:FineAmi", "Target predictions that agree with three clusters a class"),
        rule("ensemble", "ensemble:EnsembleAgreement", "Target predictions that agree with all candidates' vote"),
    ]
