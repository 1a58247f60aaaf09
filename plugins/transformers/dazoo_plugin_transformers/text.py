"""The text tower of SigLIP or CLIP, which is loaded when the first sentence is embedded."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from dazoo_plugin_backbones.weights import load_weights
from torch import Tensor
from transformers import AutoConfig, AutoModel, AutoTokenizer

from dazoo_core import DazooError
from dazoo_plugin_transformers.network import FEATURE_LENGTH
from dazoo_plugin_transformers.source import Source

_SENTENCES_AT_ONCE = 64  # bounds the memory, whatever the number of classes


def text_encoder(source: Source, weights: str | None) -> Callable[[Sequence[str]], Tensor]:
    """A function from sentences to vectors, whose products with image features are the zero-shot logits.

    SigLIP's bias is left out, since it is the same for every class.

    Args:
        source: Where the whole model is.
        weights: `None` for the weights in `source`, a file of the whole model's weights, or `"random"`.

    Returns:
        The function. Nothing is read until it is called.

    Example:
        >>> text_encoder(Source.find("google/siglip-base-patch16-224"), None)(["a dog"]).shape  # doctest: +SKIP
        torch.Size([1, 768])
    """
    load = functools.cache(lambda: (_tokenizer(source), _text_model(source, weights)))

    @torch.no_grad()
    def embed_text(sentences: Sequence[str]) -> Tensor:
        tokenizer, model = load()
        length = model.config.text_config.max_position_embeddings
        # SigLIP reads its last position, and was trained on full-length padding that no mask hides.
        padding = "max_length" if model.config.model_type == "siglip" else "longest"
        tokens = tokenizer(list(sentences), padding=padding, truncation=True, max_length=length, return_tensors="pt")
        parts = tokens["input_ids"].split(_SENTENCES_AT_ONCE)
        embeddings = torch.cat([model.get_text_features(input_ids=part).pooler_output for part in parts])
        return F.normalize(embeddings) * model.logit_scale.exp() / FEATURE_LENGTH

    return embed_text


def _tokenizer(source: Source) -> Any:
    tokenizer = source.read(AutoTokenizer)
    # Without its files, a tokenizer is still built, and reads every word as unknown.
    if len(tokenizer) <= len(tokenizer.all_special_tokens) and not source.is_folder:
        tokenizer = source.download(AutoTokenizer)
    if len(tokenizer) <= len(tokenizer.all_special_tokens):
        raise DazooError(f"{source.name} has no tokenizer, so it cannot embed text. Save its processor beside it.")
    return tokenizer


def _text_model(source: Source, weights: str | None) -> Any:
    options = {"dtype": torch.float32, "attn_implementation": "sdpa"}
    if weights:
        model = AutoModel.from_config(source.read(AutoConfig), trust_remote_code=False, **options)
    else:
        model, report = source.read(AutoModel, output_loading_info=True, **options)
        if any(not key.startswith("vis") for key in report["missing_keys"]):
            raise DazooError(f"{source.name} has no weights for its text tower. Give the whole model.")
    del model.vision_model
    if weights and weights != "random":
        load_weights(model, weights, source.name)
    return model.eval()
