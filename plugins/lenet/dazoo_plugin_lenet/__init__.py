"""LeNet, the network of the published digit benchmarks."""

from dazoo_core import BackboneSpec, hookimpl


@hookimpl
def dazoo_backbones() -> list[BackboneSpec]:
    summary = "The papers' network for digits, trained from scratch; lenet:colour keeps the colours"
    return [BackboneSpec("lenet", f"{__name__}.backbone:build", summary)]
