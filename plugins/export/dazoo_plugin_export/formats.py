"""Writing a traced model as one file, and running that file."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from torch import Tensor
from torch.export import ExportedProgram

from dazoo_core import DazooError

ONNX_MAX_BYTES = 2 * 10**9

Runner = Callable[[Tensor], Tensor]


class Format(NamedTuple):
    """A kind of file."""

    suffix: str
    write: Callable[[ExportedProgram, dict[str, Any], Path], None]
    read: Callable[[Path], Runner]


def _write_onnx(program: ExportedProgram, facts: dict[str, Any], path: Path) -> None:
    if sum(tensor.nbytes for tensor in program.state_dict.values()) > ONNX_MAX_BYTES:
        raise DazooError(f"One ONNX file holds at most {ONNX_MAX_BYTES / 1e9:g} GB of weights. Use --format torch.")
    converted = torch.onnx.export(
        program, input_names=["images"], output_names=["probabilities"], dynamo=True, verbose=False
    )
    assert converted is not None
    ClearMetadataAndDocStringPass()(converted.model)  # stack traces, with the paths of this machine
    proto = converted.model_proto
    for value in (*proto.graph.input, *proto.graph.output):
        value.type.tensor_type.shape.dim[0].dim_param = "n"
    for key, fact in facts.items():
        proto.metadata_props.add(key=key, value=json.dumps(fact))
    path.write_bytes(proto.SerializeToString())


def _read_onnx(path: Path) -> Runner:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = torch.get_num_threads(), 3
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return lambda images: torch.from_numpy(session.run(None, {"images": images.numpy()})[0])


def _write_torch(program: ExportedProgram, facts: dict[str, Any], path: Path) -> None:
    program.example_inputs = None  # they would be pickled
    for part in program.graph_module.modules():
        for node in part.graph.nodes if isinstance(part, torch.fx.GraphModule) else ():
            node.meta.pop("stack_trace", None)  # it has the paths of this machine
    with path.open("wb") as file:
        torch.export.save(program, file, extra_files={f"{key}.json": json.dumps(fact) for key, fact in facts.items()})


def _read_torch(path: Path) -> Runner:
    with path.open("rb") as file:
        return torch.export.load(file).module()


FORMATS = {"onnx": Format(".onnx", _write_onnx, _read_onnx), "torch": Format(".pt2", _write_torch, _read_torch)}
