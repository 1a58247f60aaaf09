"""A backbone that also embeds text, so that `--head-init text` can start a head from class names."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from torch import Tensor

from dazoo_core import Backbone

TextEncoder = Callable[[Sequence[str]], Tensor]
"""From `n` sentences to `(n, width)` vectors, whose products with an image's features are its zero-shot logits."""


@dataclass
class ImageTextBackbone(Backbone):
    """`network` is the image encoder alone. The text encoder is never trained or saved."""

    embed_text: TextEncoder = field(kw_only=True)
    """A function, not a module: runs copy the backbone, and functions are not copied."""
