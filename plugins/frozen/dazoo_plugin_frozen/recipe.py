"""Every constant that shapes an answer. `docs/adapt.md` gives what each part gains."""

from pydantic import Field

from dazoo_core.config import Options


class Recipe(Options):
    """The options of `adapt_features`."""

    penalty: float = Field(default=2, gt=0, description="The ridge penalty, in units of the features' mean variance.")
    rounds: int = Field(default=5, ge=0, description="Rounds of refitting on ever more pseudo-labels.")
    neighbours: int = Field(default=10, ge=1, le=64, description="Neighbours of each image; fewer in a small target.")
    smoothing: float = Field(
        default=0.75, ge=0, lt=1, description="Neighbours who agree add smoothing / (1 - smoothing) to a class's logit."
    )
    sharpness: float = Field(default=10, gt=0, description="The logit of a typical image's class, above the others.")
    guarded: bool = Field(default=True, description="Estimate the target's class shares. If false, take them as equal.")
    share_weight: float = Field(default=0.5, ge=0, description="How much of a class's share is added to its score.")
    clean_cut: float = Field(
        default=0.06,
        ge=0,
        description="Equal shares may win if fewer than this share of neighbours then differ in class.",
    )
    hint_weight: float = Field(default=0.5, ge=0, description="What class names still count once refitting has begun.")
    label_weight: float = Field(default=30, gt=0, description="How many pseudo-labels a true target label is worth.")
    farthest_shift: float = Field(
        default=3, ge=0, description="A target whose mean lies more class distances than this away is always centred."
    )
    distinctness_weight: float = Field(
        default=1.5,
        ge=0,
        description="How much classes that stand out after centring argue against a one-class target.",
    )
    sure_distinctness: float = Field(
        default=0.35, description="A target whose classes stand out more than this, from 0 to 1, is always centred."
    )
    class_likeness: float = Field(
        default=0.5, description="Open-set: a class is absent if its images look less like it than this share of usual."
    )
    cluster_likeness: float = Field(
        default=0.65, description="Open-set: atypical images are known if they look this much like some class."
    )
    sample: int = Field(default=20_000, ge=1, description="The most images of a domain that are fitted together.")
