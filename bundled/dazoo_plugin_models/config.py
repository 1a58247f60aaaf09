"""The options of `dazoo import` and `dazoo distill`."""

from typing import Annotated, Literal

from pydantic import Field, PositiveFloat, PositiveInt

from dazoo_core.config import Commas, InputSize, Options, Tune, UserPath


class ImportConfig(Options):
    """What a classifier's weights do not say. Each default is what its library does for that model."""

    out: UserPath = Field(description="The folder of the new run.")
    size: InputSize | None = Field(default=None, description="The side of the network's input, or HEIGHTxWIDTH.")
    fit: Literal["squash", "crop", "pad"] | None = Field(
        default=None,
        description="squash, as Resize((N, N)) does; crop, as Resize(N) and CenterCrop do; or pad with black.",
    )
    resize: InputSize | None = Field(
        default=None, description="What images are resized to before the centre is cropped. With --fit, the size."
    )
    filter: Literal["nearest", "box", "bilinear", "hamming", "bicubic", "lanczos"] | None = Field(
        default=None, description="Pillow's filter for resizing, such as bilinear or bicubic."
    )
    mean: Annotated[tuple[float, float, float], Commas] | None = Field(
        default=None, description="What is subtracted from R, G and B in [0, 1], as in 0.5,0.5,0.5."
    )
    std: Annotated[tuple[PositiveFloat, PositiveFloat, PositiveFloat], Commas] | None = Field(
        default=None, description="What they are then divided by."
    )
    tune: Tune = Field(default="all", description="What trains in a run that starts from this one, as for train.")


STUDENT, STUDENT_SIZE = "mobilenetv3_large_100.ra_in1k", 160
"""Its weights take 17 MB. At 160 px it is twice as fast as at its usual 224."""


class DistillConfig(Options):
    """The small network, and how it trains."""

    out: UserPath = Field(description="The folder of the new run. The same command with the same folder resumes.")
    backbone: str = Field(default=STUDENT, description="The small network: a timm name, or any other backbone.")
    size: InputSize | None = Field(
        default=None, description=f"The side of its input, or HEIGHTxWIDTH. {STUDENT_SIZE} for the default network."
    )
    steps: PositiveInt | None = Field(
        default=None, description="Training steps. By default 10 passes over the images, within 150 and 20,000 steps."
    )
    holdout: float = Field(
        default=0.1, gt=0, le=0.5, description="The share of the images on which the two are compared, not trained."
    )
    seed: int = Field(default=0, ge=0, lt=2**31, description="The seed of the held-out images and of training.")
    device: str = Field(default="auto", description="auto, cpu, cuda, cuda:N or mps.")
