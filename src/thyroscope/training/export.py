"""From a torch network to the bytes of a small, self-contained ONNX file."""

import io
import logging
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor, nn

_HALVE_FROM_VALUES = 1024


def export_onnx(
    network: nn.Module, example: Tensor, outputs: Sequence[str], *, side_step_px: int | None = None
) -> bytes:
    """Export for one picture at a time: of `example`'s size, or of any multiple of `side_step_px`."""
    sides = None
    if side_step_px:
        sides = [{axis: side_step_px * torch.export.Dim(f"steps{axis}", min=2, max=1024) for axis in (2, 3)}]
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        program = torch.onnx.export(
            network.eval(),
            (example,),
            input_names=["picture"],
            output_names=list(outputs),
            dynamic_shapes=sides,
            opset_version=18,
            verbose=False,
        )
    return _tidy(program.model_proto)  # type: ignore[union-attr]


def trace_onnx(network: nn.Module, example: Tensor, outputs: Sequence[str]) -> bytes:
    """For torchvision's detectors, whose outputs vary in length, and which support only the tracing exporter."""
    file, lengths = io.BytesIO(), {name: [1] for name in outputs}
    with warnings.catch_warnings(action="ignore"):
        options: dict[str, Any] = {"input_names": ["picture"], "output_names": [*outputs], "dynamic_axes": lengths}
        torch.onnx.export(network.eval(), (example,), file, dynamo=False, opset_version=18, **options)  # type: ignore[arg-type]
    return _tidy(onnx.load_from_string(file.getvalue()))


def _tidy(model: onnx.ModelProto) -> bytes:
    graph = model.graph
    del graph.value_info[:]
    parts: list[Any] = [model, graph, *graph.node, *graph.input, *graph.output, *graph.initializer]
    for part in parts:
        del part.metadata_props[:]  # stack traces, with the paths of the training computer
    _store_weights_as_float16(graph)
    return bytes(model.SerializeToString())


def _store_weights_as_float16(graph: onnx.GraphProto) -> None:
    """Halve the file. The runtime casts the weights back once, on loading, and computes in float32."""
    for tensor in graph.initializer:
        values = onnx.numpy_helper.to_array(tensor)
        if values.dtype == np.float32 and values.size >= _HALVE_FROM_VALUES and np.abs(values).max() < 60_000:
            name = tensor.name
            tensor.CopyFrom(onnx.numpy_helper.from_array(values.astype(np.float16), f"{name}.float16"))
            graph.node.insert(0, onnx.helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT))
