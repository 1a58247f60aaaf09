"""Recipes for augmented views. Each image draws its own parameters."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Augmentation:
    """What to do to an image, in this order. The default does nothing."""

    area: tuple[float, float] | None = None
    """Crop a random box that covers between these shares of the image."""
    aspect: float = 4 / 3
    """The box's largest ratio of sides."""
    flip: bool = False
    """Mirror half of the images."""
    degrees: float = 0.0
    """Rotate by up to this angle, either way."""
    jitter: float = 0.0
    """Change brightness, contrast and saturation by up to this share."""
    hue: float = 0.0
    """Turn the hue by up to this share of the colour circle."""
    grey: float = 0.0
    """The probability of losing colour."""
    invert: float = 0.0
    """The probability of becoming a negative."""
    erase: float = 0.0
    """Paint a grey square whose side is this share of the image's."""
    margin: bool = False
    """As a run's recipe: decode at 256/224 of the input size and evaluate on the centre crop."""


AUGMENTATIONS = {
    "none": Augmentation(),
    "flip": Augmentation(flip=True),
    "centre": Augmentation(flip=True, margin=True),
    "crop": Augmentation(area=(0.765625, 0.765625), aspect=1, flip=True, margin=True),
    "standard": Augmentation(area=(0.08, 1), flip=True, margin=True),
    "study": Augmentation(area=(0.7, 1), flip=True, jitter=0.3, hue=0.3, grey=0.1),
    "shift": Augmentation(area=(0.8, 1), aspect=1.1),
    "strong": Augmentation(area=(0.35, 1), flip=True, degrees=15, jitter=0.4, hue=0.125, grey=0.25),
}
