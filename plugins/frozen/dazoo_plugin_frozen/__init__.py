"""Methods that are fitted to frozen features in closed form, in about a second."""

from dazoo_core import MethodSpec, hookimpl


@hookimpl
def dazoo_methods() -> list[MethodSpec]:
    def method(name: str, target: str, summary: str) -> MethodSpec:
        return MethodSpec(name, f"{__name__}.method:{target}", summary, settings=("closed-set", "open-set"))

    return [
        method("centring", "Centring", "A linear classifier on features centred in each domain"),
        method("propagation", "Propagation", "Centring, then label propagation among the target's neighbours"),
        method("graph-self-training", "GraphSelfTraining", "Propagation and selective pseudo-labels, with guards"),
    ]
