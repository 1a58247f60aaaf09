"""The options of `dazoo rank` and `dazoo embed`."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from dazoo_core.config import Commas, Domains, Options, UserPath


class _Shared(Options):
    size: Annotated[int, Field(ge=8, le=4096)] | None = Field(
        default=None, description="The side of input images. By default, the backbone's."
    )
    device: str = Field(default="auto", description="auto, cpu, cuda, cuda:N or mps.")


class RankConfig(_Shared):
    """Which backbones to rank, on which labelled domains."""

    data: Any = Field(default=None, description="A folder of domains, a manifest, NAME:FOLDER or a Dataset.")
    source: Domains = Field(min_length=1, description="The labelled domains, separated by commas. They are pooled.")
    backbones: Annotated[tuple[Any, ...], Commas] = Field(min_length=1, description="Backbones, separated by commas.")
    oracle: Domains = Field(
        default=(), description="Also score on these other domains' labels, or on all. It does not change the order."
    )
    images: int = Field(default=20_000, ge=4, description="The most images of a domain. More are sampled, by class.")


class EmbedConfig(_Shared):
    """Whose features to plot, on which domains."""

    data: Any = Field(default=None, description="With a run: other data than it was trained on.")
    run: UserPath | None = Field(default=None, description="A finished run's folder.")
    backbone: Any = Field(default=None, description="A backbone, whose features are plotted as pre-trained.")
    domains: Domains = Field(default=(), description="Domains, separated by commas. By default a run's own, or all.")
    images: int = Field(default=500, ge=2, le=5000, description="The most images of a domain. More are sampled.")
    out: UserPath = Field(
        default=Path("embedding.png"),
        description="The picture: .png, .pdf or .svg. The points go beside it as .csv. For a run, in its folder.",
    )
