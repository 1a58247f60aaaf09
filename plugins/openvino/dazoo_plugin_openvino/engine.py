"""Converting a network, and running it with one stream of images on each core."""

import logging
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from dazoo_core.progress import note
from dazoo_plugin_openvino.library import import_openvino

_TYPES = {torch.float32: "f32", torch.bfloat16: "bf16"}
_REQUEST_PIXELS = 224**2
"""One image of the usual size keeps a core busy and within its caches. Smaller ones go several at a time."""


class Compiled:
    """A compiled network. Requests all have one shape, so an image's output does not depend on its neighbours."""

    def __init__(self, model: Any, request_size: int) -> None:
        self._request_size, self._lock = request_size, threading.Lock()
        self._queue = import_openvino().AsyncInferQueue(model)
        self._queue.set_callback(lambda request, rows: np.copyto(rows, request.get_output_tensor().data))
        self._shape = tuple(model.output().shape)[1:]

    def __call__(self, images: Tensor) -> Tensor:
        requests = [_filled(part, self._request_size) for part in images.split(self._request_size)]
        outputs = np.empty((len(requests), self._request_size, *self._shape), np.float32)
        with self._lock:
            for request, rows in zip(requests, outputs, strict=True):
                self._queue.start_async([request.numpy()], rows)
            self._queue.wait_all()
        return torch.from_numpy(outputs).flatten(0, 1)[: len(images)]


def convert_network(network: nn.Module, example: Tensor, dtype: torch.dtype) -> Compiled | None:
    """A faster stand-in for a frozen network. The caller checks its results.

    Args:
        network: In evaluation mode, on the CPU.
        example: Some `(n, 3, height, width)` images. The stand-in takes any number of that size.
        dtype: The type to compute in.

    Returns:
        A function from images to float32 outputs, or `None` if OpenVINO lacks that type here, is broken, or cannot
        convert the network.

    Example:
        >>> features = convert_network(trunk, images, torch.float32)(images)
    """
    if dtype not in _TYPES:
        return None
    try:
        core = import_openvino().Core()
        if dtype == torch.bfloat16 and "BF16" not in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES"):
            return None
        request_size = max(1, min(64, _REQUEST_PIXELS // example[0, 0].numel()))
        settings = {
            "INFERENCE_PRECISION_HINT": _TYPES[dtype],
            "INFERENCE_NUM_THREADS": torch.get_num_threads(),
            "NUM_STREAMS": str(torch.get_num_threads()),
            "ENABLE_CPU_PINNING": False,  # a grid's processes would all take the first cores
        }
        graph = _graph(network, _filled(example[:request_size], request_size))
        compiled = Compiled(core.compile_model(graph, "CPU", settings), request_size)
        compiled(example[:1])
    except Exception as error:  # tracing runs a backbone's code, which may raise anything
        cause = next(iter(str(error).strip().splitlines()), type(error).__name__)
        note(f"OpenVINO cannot run this backbone ({cause[:120]}), so PyTorch does.")
        return None
    return compiled


def _graph(network: nn.Module, example: Tensor) -> Any:
    """`openvino.convert_model` does the same, but reports on it if the host program has loaded the telemetry."""
    openvino = import_openvino()
    from openvino.frontend.pytorch.ts_decoder import TorchScriptPythonDecoder

    with _silenced(), torch.no_grad():
        traced = TorchScriptPythonDecoder(network, example_input=(example,), trace_kwargs={"check_trace": False})
    frontend = openvino.frontend.FrontEndManager().load_by_framework("pytorch")
    graph = frontend.convert(frontend.load(traced))
    graph.input().get_node().set_element_type(openvino.Type.f32)
    graph.reshape(list(example.shape))
    return graph


@contextmanager
def _silenced() -> Iterator[None]:
    """Tracing reads every attribute of a network, and libraries warn. The check on real images is what counts."""
    before = logging.root.manager.disable
    logging.disable(max(before, logging.WARNING))
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)


def _filled(images: Tensor, count: int) -> Tensor:
    """That many images in plain layout, with repeats if there are too few."""
    return (images if len(images) == count else images[torch.arange(count) % len(images)]).contiguous()
