"""What an image-text backbone makes of the class names."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from dazoo_core.data import Store
from dazoo_core.files import digest
from dazoo_core.run import SplitBackbone

# The usual zero-shot prompt, and the bare name for images that are no photos.
PROMPTS = ("a photo of a {}.", "{}")


def name_embeddings(backbone: SplitBackbone, classes: Sequence[str]) -> Tensor | None:
    """A `(classes, width)` direction for each class among the features. `None` without a text encoder.

    A sentence costs a quarter of an image, so sentences are cached as features are.
    """
    if (embed_text := backbone.embed_text) is None:
        return None
    words = (re.sub(r"^\d+\.(?=[^\W\d])", "", name).replace("_", " ") for name in classes)
    sentences = [prompt.format(word).encode(errors="replace").decode() for word in words for prompt in PROMPTS]

    def embed(positions: NDArray[np.int64]) -> Iterator[NDArray[np.float32]]:
        yield embed_text([sentences[at] for at in positions]).detach().float().cpu().numpy()

    store = Store("trunk", ("sentences", backbone.name, backbone.digest), (backbone.encoder.width,), np.float32)
    every = np.arange(len(sentences))
    stored = store.rows(np.array([digest(sentence) for sentence in sentences], "S"), embed, "Class names")
    embeddings = F.normalize(torch.from_numpy(stored.read(every) if stored else next(embed(every))))
    means = F.normalize(embeddings.unflatten(0, (len(classes), -1)).mean(1))
    return F.normalize(means - means.mean(0))
