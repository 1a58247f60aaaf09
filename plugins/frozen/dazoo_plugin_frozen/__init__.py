"""Methods that are fitted to frozen features in closed form, in about a second."""

import lazy_loader

from dazoo_core import MethodSpec, hookimpl

__getattr__, _, __all__ = lazy_loader.attach_stub(__name__, __file__)  # its __dir__ would hide the hook


@hookimpl
def dazoo_methods() -> list[MethodSpec]:
    def method(name: str, target: str, summary: str) -> MethodSpec:
        return MethodSpec(name, f"{__name__}.method:{target}", summary, settings=("closed-set", "open-set"))

    return [
        method("centring", "Centring", "A linear classifier on features centred in each domain"),
        method("propagation", "Propagation", "Centring, then label propagation among the target's neighbours"),
        method("graph-self-training", "GraphSelfTraining", "Propagation, pseudo-labels and estimated class shares"),
    ]
