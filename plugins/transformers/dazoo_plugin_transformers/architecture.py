"""Which class of transformers computes a model's image features, and all that is needed to build it again."""

import inspect
from pathlib import Path, PureWindowsPath
from typing import Any, Self

import torch
import transformers
from pydantic import BaseModel
from transformers import AutoConfig, AutoImageProcessor
from transformers.models.auto import image_processing_auto, modeling_auto

from dazoo_core import DazooError
from dazoo_plugin_transformers.source import Source, quietly

IMAGE_TOWERS = {"siglip": "SiglipVisionModel", "clip": "CLIPVisionModelWithProjection"}
"""The image-text models by their type, with the class that computes an image's embedding without the text tower."""

# They say how a model was saved or what else it should return. Some hold paths, or name code to fetch.
_DROPPED = frozenset(
    {"id2label", "label2id", "auto_map", "attn_implementation", "dtype", "torch_dtype", "transformers_version"}
    | {"return_dict", "output_hidden_states", "output_attentions"}
)
_USUAL_SIZE = 224
_IMAGENET = {"image_mean": (0.485, 0.456, 0.406), "image_std": (0.229, 0.224, 0.225)}


class Architecture(BaseModel, frozen=True):
    """A model without its weights. Runs save it, so they load without the network or the model's folder."""

    model_class: str
    config: dict[str, Any]
    size: int
    """The side of the images that the model was made for."""
    mean: tuple[float, ...]
    std: tuple[float, ...]
    image_text: bool
    on_hub: bool
    has_pooler: bool = True
    """False where the class offers a pooling layer that the checkpoint has no weights for."""

    @classmethod
    def read(cls, source: Source) -> Self:
        """Describe a model from its configuration files alone.

        Args:
            source: Where the model is.

        Returns:
            Its architecture. For a classifier that is the classifier's class, whose features its head reads.

        Example:
            >>> Architecture.read(Source.find("microsoft/resnet-50")).model_class  # doctest: +SKIP
            'ResNetForImageClassification'
        """
        whole = source.read(AutoConfig)
        model_class, config = _image_model(whole, source)
        processor = image_processor(source, whole.model_type)
        statistics = {key: getattr(processor, key, None) or usual for key, usual in _IMAGENET.items()}
        mean, std = statistics.values() if getattr(processor, "do_normalize", True) else (0.0, 1.0)
        # Values that the processor leaves in 0..255 are the same as values in 0..1 with a smaller spread.
        scale = 255 * (getattr(processor, "rescale_factor", 1 / 255) if getattr(processor, "do_rescale", True) else 1)
        mean, std = (
            (torch.tensor(value, dtype=torch.float64, device="cpu") / scale).expand(3) for value in (mean, std)
        )
        labels = {"num_labels": config.num_labels} if "ForImageClassification" in model_class else {}
        return cls(
            model_class=model_class,
            config=_shareable(config.to_dict()) | labels,
            size=_input_size(source, processor, config),
            mean=tuple(mean.tolist()),
            std=tuple(std.tolist()),
            image_text=model_class == IMAGE_TOWERS.get(whole.model_type),
            on_hub=not source.is_folder,
        )

    @property
    def is_classifier(self) -> bool:
        """Whether the class ends in a classification head."""
        return "ForImageClassification" in self.model_class

    def random_model(self) -> Any:
        """The model with new weights, in float32."""
        with quietly():
            return self._class()._from_config(self._config(), **self._options())

    def published_model(self, source: Source) -> tuple[Any, Self]:
        """The model with the weights in `source`, and the architecture that those weights fill."""
        model, report = source.read(self._class(), config=self._config(), output_loading_info=True, **self._options())
        missing = sorted(report["missing_keys"])
        takes_option = "add_pooling_layer" in inspect.signature(self._class()).parameters
        if missing and takes_option and self.has_pooler and all(key.startswith("pooler.") for key in missing):
            return self.model_copy(update={"has_pooler": False}).published_model(source)
        if missing:
            raise DazooError(
                f"{source.name} has no weights for {len(missing)} tensors of {self.model_class}, such as {missing[0]}. "
                "Give a complete vision model."
            )
        return model, self

    def _class(self) -> Any:
        found = getattr(transformers, self.model_class, None)
        if not (isinstance(found, type) and issubclass(found, transformers.PreTrainedModel)):
            raise DazooError(f"This version of transformers has no model {self.model_class}. Upgrade transformers.")
        return found

    def _config(self) -> Any:
        return AutoConfig.for_model(**_shareable(self.config))

    def _options(self) -> dict[str, Any]:
        # A configuration may name an attention kernel on the Hub, so the choice is never left to it.
        attention = "sdpa" if self._class()._supports_sdpa else "eager"
        pooler = {} if self.has_pooler else {"add_pooling_layer": False}
        return {"dtype": torch.float32, "attn_implementation": attention} | pooler


def image_processor(source: Source, model_type: str) -> Any:
    """The image processor saved with a model. A folder without one gets its type's default, or `None`."""
    if _has_processor(source):
        return source.read(AutoImageProcessor, backend="pil")
    names = image_processing_auto.IMAGE_PROCESSOR_MAPPING_NAMES.get(model_type, {})  # type: ignore[attr-defined]
    return getattr(transformers, names["pil"])() if "pil" in names else None


def _has_processor(source: Source) -> bool:
    files = ("preprocessor_config.json", "processor_config.json")
    return not source.is_folder or any(Path(source.location, file).is_file() for file in files)


def _image_model(config: Any, source: Source) -> tuple[str, Any]:
    """The name of the class to build, and its configuration."""
    saved_as = next(iter(config.architectures or ()), "")
    if "ForImageClassification" in saved_as or saved_as in IMAGE_TOWERS.values():
        return saved_as, config
    vision = getattr(config, "vision_config", config)
    if config.model_type == "clip":
        vision.projection_dim = config.projection_dim  # the tower's own value is only a default
    if hasattr(vision, "mask_ratio"):
        vision.mask_ratio = 0.0  # a masked autoencoder would hide most patches
    name = IMAGE_TOWERS.get(config.model_type) or modeling_auto.MODEL_MAPPING_NAMES.get(vision.model_type)
    if not isinstance(name, str) or getattr(transformers, name).main_input_name != "pixel_values":
        raise DazooError(
            f"{source.name} is a {config.model_type} model, with no image encoder that runs alone. "
            "Choose a vision model, such as hf:facebook/dinov2-small."
        )
    return name, vision


def _input_size(source: Source, processor: Any, config: Any) -> int:
    """The processor knows best: DINOv2's configuration says 518 px, and it is used at 224."""
    sizes: list[Any] = []
    if _has_processor(source):
        box = dict(getattr(processor, "crop_size" if getattr(processor, "do_center_crop", 0) else "size", None) or {})
        sizes += [box.get("height"), box.get("shortest_edge")]
    return next(size for size in (*sizes, getattr(config, "image_size", None), _USUAL_SIZE) if isinstance(size, int))


def _shareable(config: dict[str, Any]) -> dict[str, Any]:
    """A configuration without private entries or paths."""
    return {
        key: _shareable(value) if isinstance(value, dict) else value
        for key, value in config.items()
        if key not in _DROPPED and not str(key).startswith("_")
        if not (isinstance(value, str) and PureWindowsPath(value).root)  # which finds both kinds of path
    }
