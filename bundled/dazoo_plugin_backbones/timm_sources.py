"""timm models that a `config.json` describes: `hf-hub:OWNER/NAME` and `local-dir:FOLDER`."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import huggingface_hub
import timm

from dazoo_core import DazooError

_SOURCES = ("hf-hub:", "hf_hub:", "local-dir:")
_KEPT_SETTINGS = ("input_size", "fixed_input_size", "mean", "std", "interpolation", "crop_pct", "crop_mode")
_LOADS_FILES = re.compile(r"pretrained|checkpoint_path|cache_dir")
"""Arguments of `timm.create_model` that are not the architecture's. Someone else's file may not set them."""


def has_source(name: str) -> bool:
    """Whether a name says where its model is, and is not one of timm's own."""
    return name.startswith(_SOURCES)


def shown_name(name: str) -> str:
    """The name that is saved with models, so a folder gives only its last part, less any `@` or `+`."""
    source, _, place = name.partition(":")
    return (
        f"{source}:{re.sub('[@+]', '-', Path(place).absolute().name)}" if source == "local-dir" else f"hf-hub:{place}"
    )


def timm_name(name: str) -> str:
    """The name as `timm.create_model` takes it."""
    source, _, place = name.partition(":")
    return f"{source}:{Path(place).expanduser()}" if source == "local-dir" else name


def read_architecture(name: str) -> dict[str, Any]:
    """What builds the model's layers again without its source.

    Args:
        name: `hf-hub:OWNER/NAME` or `local-dir:FOLDER`.

    Returns:
        JSON with timm's `name` for the architecture, its `arguments`, and the `settings` of its input.
    """
    source, _, place = timm_name(name).partition(":")
    try:
        file = Path(place, "config.json") if source == "local-dir" else _from_hub(place)
        described = json.loads(file.read_bytes())
    except Exception as error:  # the Hub's client raises many kinds
        raise DazooError(
            f"Cannot read the config.json of {name} ({type(error).__name__}). Check the name, and the network."
        ) from error
    if not isinstance(described, dict) or not timm.is_model(str(described.get("architecture"))):
        raise DazooError(f"{name} is no model that this timm knows. Upgrade timm, or for transformers use hf:{place}.")
    arguments, settings = described.get("model_args") or {}, described.get("pretrained_cfg", described)
    settings = {key: settings[key] for key in _KEPT_SETTINGS if key in settings}
    if side := arguments.get("img_size"):
        settings["input_size"] = [3, *([side, side] if isinstance(side, int) else side)]
    return {"name": described["architecture"], "arguments": arguments, "settings": settings}


def random_model(architecture: Mapping[str, Any], options: dict[str, Any]) -> Any:
    """The layers of what `read_architecture` returned, with `options` in place of its own arguments."""
    arguments = {key: value for key, value in architecture["arguments"].items() if not _LOADS_FILES.match(key)}
    settings = {key: architecture["settings"][key] for key in _KEPT_SETTINGS if key in architecture["settings"]}
    return timm.create_model(architecture["name"].rpartition(":")[2], pretrained_cfg=settings, **arguments | options)


def _from_hub(repository: str) -> Path:
    """A file that is already on disk is read without asking the network."""
    local = huggingface_hub.try_to_load_from_cache(repository, "config.json")
    return Path(local if isinstance(local, str) else huggingface_hub.hf_hub_download(repository, "config.json"))
