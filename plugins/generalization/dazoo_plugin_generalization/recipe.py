"""DomainBed's recipe, for the methods whose published figures come from it."""

from typing import Literal

from pydantic import Field

from dazoo_core import Method, MethodConfig


class DomainBedConfig(MethodConfig):
    """Adam at a constant rate: 5e-5 for a pre-trained backbone, and ten times that for new layers."""

    optimizer: Literal["sgd", "adam", "adamw"] = "adam"
    lr: float = Field(default=5e-4, gt=0)
    weight_decay: float = Field(default=0, ge=0)
    schedule: Literal["inverse", "cosine", "constant"] = "constant"


class DomainBedMethod(Method):
    """A generalization method with DomainBed's length of run."""

    config: DomainBedConfig
    settings = ("generalization",)
    default_steps = 5000
