"""A check that vision transformers of any library share."""

from dazoo_core import DazooError
from dazoo_core.config import Size, height_width, parse_size, size_text


def check_patches(backbone: str, size: Size, patch: int) -> None:
    """Refuse a size that a backbone's patches do not divide, and name the nearest that they do."""
    if (nearest := parse_size([max(1, round(side / patch)) * patch for side in height_width(size)])) != size:
        raise DazooError(
            f"{backbone} cuts images into patches of {patch} px, which {size_text(size)} is no multiple of. "
            f"Use --size {size_text(nearest)}."
        )
