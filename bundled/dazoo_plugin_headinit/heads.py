"""Class embeddings from text or a file, and the checks that a method's head can take them."""

import re
from collections.abc import Sequence

import torch
from dazoo_plugin_backbones.weights import read_weights
from torch import Tensor, nn

from dazoo_core import DazooError, Method, NotApplicableError, RunConfig
from dazoo_core.errors import listing
from dazoo_core.interfaces import name_key
from dazoo_core.run import MethodChoice, SplitBackbone, Workspace, choose_method, method_class, method_name

PROMPT = "A photo of a {label}"
_TEXT = "text"


def without_neck(config: RunConfig) -> MethodChoice:
    """The run's method with its head straight on the backbone, since a new neck would scramble the embeddings."""
    if config.start or config.setting == "clustering":
        cause = "A saved run brings its own head" if config.start else "Clusters have no names"
        raise NotApplicableError(f"{cause}, so a head cannot start from class embeddings, as --head-init asks.")
    choose_method(config)
    try:
        method_class(config.method)[0].config_class()(neck=0)
    except ValueError:
        raise _no_plain_head(method_name(config.method)) from None
    method = choose_method(config, {"neck": 0})
    if method.config.neck:
        raise DazooError(f"--head-init needs the head on the backbone, but neck is {method.config.neck}. Set it to 0.")
    return method


def class_embeddings(config: RunConfig, workspace: Workspace) -> Tensor:
    """The `(classes, width)` rows that `--head-init` names, in the order of the task's classes."""
    given, backbone, classes = config.head_init or "", workspace.backbone(config), workspace.task(config).classes

    def make() -> Tensor:
        word, _, prompt = given.partition(":")
        if word.lower() == _TEXT:
            return _from_text(prompt or PROMPT, classes, backbone)
        return _from_file(given, classes, backbone)

    return workspace.remembered("class embeddings", (given, backbone.name, backbone.digest, classes), make)


@torch.no_grad()
def start_head(method: Method, name: str, embeddings: Tensor) -> None:
    """Make the embeddings the head's weights. A further output for unknown starts at zero."""
    head = getattr(method, "head", None)
    if not (isinstance(head, nn.Linear) and head.in_features == embeddings.shape[1]):
        raise _no_plain_head(name)
    if any(True for _ in getattr(method, "neck", nn.Identity()).children()) or head.out_features < len(embeddings):
        raise _no_plain_head(name)
    if not isinstance(head.weight, nn.Parameter) or type(method).embed is not Method.embed:
        raise _no_plain_head(name)
    head.weight.zero_()[: len(embeddings)] = embeddings
    if head.bias is not None:
        head.bias.zero_()


def _no_plain_head(method: str) -> NotApplicableError:
    return NotApplicableError(f"{method} has further layers before its head, so it cannot take --head-init.")


def _from_text(prompt: str, classes: Sequence[str], backbone: SplitBackbone) -> Tensor:
    if "{label}" not in prompt:
        raise DazooError(f"The prompt {prompt!r} has no {{label}}. Write it as --head-init 'text:{PROMPT}'.")
    if backbone.embed_text is None:
        raise NotApplicableError(
            f"{backbone.name} has no text encoder. Use an image-text backbone, or --head-init FILE with embeddings."
        )
    words = (re.sub(r"^\d+\.(?=[^\W\d])", "", name).replace("_", " ") for name in classes)
    return backbone.embed_text([prompt.replace("{label}", word) for word in words]).detach().float().cpu()


def _from_file(file: str, classes: Sequence[str], backbone: SplitBackbone) -> Tensor:
    found: dict[str, Tensor] = {}
    for name, vector in read_weights(file).items():
        if found.setdefault(name_key(name), vector) is not vector:
            raise DazooError(f"{file} has the class {name!r} in two spellings. Remove one.")
    if missing := [name for name in classes if name_key(name) not in found]:
        raise DazooError(f"{file} has no embedding for {listing(missing, 5)}. Store one vector under each class name.")
    rows = [found[name_key(name)].detach().flatten().float() for name in classes]
    for name, row in zip(classes, rows, strict=True):
        if len(row) != backbone.encoder.width:
            raise DazooError(
                f"In {file}, {name!r} has {len(row)} values, but {backbone.name} has {backbone.encoder.width} "
                "features. Use the embeddings that belong to this backbone."
            )
        if not row.isfinite().all():
            raise DazooError(f"In {file}, {name!r} has values that are not finite. Compute it again.")
    return torch.stack(rows)
