"""Cutting a model between its blocks, for `--tune N`.

Blocks take further arguments and end in pooling that differs from one family to the next. So that no family's code
is written again here, both halves run the model's own `forward`. The front stops at the cut. The rest runs the stem
on one blank image, skips the early blocks, and swaps in the front's activations at the cut.
"""

import copy
from typing import Any

import torch
from dazoo_plugin_backbones.cutting import layers_before
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only


def blocks(network: nn.Module) -> list[nn.Module]:
    """The largest list of layers in a network: a transformer's blocks or a convolutional network's stages."""
    lists = [module for module in network.modules() if isinstance(module, nn.ModuleList)]
    return list(max(lists, key=lambda layers: sum(weight.numel() for weight in layers.parameters()), default=()))


def cut_before(network: nn.Module, block: nn.Module, blank: Tensor) -> tuple[nn.Module, nn.Module]:
    """Cut a network in two. It is taken apart.

    Args:
        network: The network, in evaluation mode.
        block: One of its `blocks`, which the second half starts with.
        blank: A batch of one image, of the size that the network will get.

    Returns:
        The layers before the block, and the rest.

    Example:
        >>> front, rest = cut_before(network, blocks(network)[-2], torch.zeros(1, 3, 224, 224))  # doctest: +SKIP
    """
    outputs, names = _outputs_in_order(network, blank), {module: name for name, module in network.named_modules()}
    finished, inside = list(outputs), set(block.modules())
    early = set(finished[: next(at for at, module in enumerate(finished) if module in inside)])
    late = [module for module in finished if module not in early and block not in module.modules()]

    front = copy.deepcopy(network)
    copies = dict(front.named_modules())
    nested = {part for module in (block, *late) for part in module.modules() if part is not module}
    outermost = [module for module in late if module not in nested]
    front = layers_before(front, [copies[names[module]] for module in (block, *outermost)])

    stack = blocks(network)
    for skipped in stack[: stack.index(block)]:
        network.set_submodule(names[skipped], _Skipped(skipped, outputs[skipped]))
    for module in early:
        module.requires_grad_(False)
    return front, _Rest(network, block, blank)


@torch.no_grad()
def _outputs_in_order(network: nn.Module, images: Tensor) -> dict[nn.Module, Any]:
    """What each module returns, in the order in which they finish."""
    outputs: dict[nn.Module, Any] = {}

    def keep(module: nn.Module, _: Any, output: Any) -> None:
        outputs[module] = output

    hooks = [module.register_forward_hook(keep) for module in network.modules()]
    network(images)
    for hook in hooks:
        hook.remove()
    return outputs


class _Skipped(nn.Module):
    """Stands for a frozen block, and returns zeros in the shape of its output."""

    def __init__(self, block: nn.Module, output: Any) -> None:
        super().__init__()
        for name, _ in block.named_children():
            self.add_module(name, nn.Identity())  # Swin, for one, asks each block whether it downsamples
        self.shapes = tree_map_only(Tensor, lambda tensor: tensor.to("meta"), output)

    def forward(self, activations: Tensor, *_: Any, **__: Any) -> Any:
        return tree_map_only(Tensor, lambda tensor: activations.new_zeros(tensor.shape), self.shapes)


class _Rest(nn.Module):
    """Gives the first trainable block the front's activations, in place of those of the blank image."""

    def __init__(self, network: nn.Module, first_block: nn.Module, blank: Tensor) -> None:
        super().__init__()
        self.network, self.image_shape = network, tuple(blank.shape)
        self.waiting: list[Tensor] = []
        first_block.register_forward_pre_hook(self._swap_input)

    def _swap_input(self, _: nn.Module, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
        return self.waiting.pop(), *arguments[1:]

    def forward(self, activations: Tensor) -> Tensor:
        self.waiting.append(activations)
        return self.network(activations.new_zeros(self.image_shape))
