"""Torch modules to ONNX graphs."""

import json
import logging
import warnings
from collections.abc import Mapping, Sequence
from contextlib import ExitStack

import onnx
import torch
from torch import Tensor, nn

from sertool.features.catalogue import FeatureSettings
from sertool.features.int8 import quantize_int8
from sertool.features.level import SAMPLE_RATE
from sertool.features.lora import Arrays
from sertool.features.onnx_encoder import INPUT_NAME, METADATA_KEY, OUTPUT_NAMES
from sertool.features.whisper import Whisper

_OPSET = 20


class _WindowEncoder(nn.Module):
    def __init__(self, whisper: Whisper) -> None:
        super().__init__()
        self.whisper = whisper

    def forward(self, window: Tensor) -> tuple[Tensor, Tensor]:
        return self.whisper.pool_frames(window[None])


def compile_encoder(settings: FeatureSettings, lora_weights: Arrays | None, int8: bool) -> onnx.ModelProto:
    """The graph that an `OnnxEncoder` runs."""
    whisper = Whisper.from_settings(settings, lora_weights)
    if int8:
        quantize_int8(whisper)
    example = {INPUT_NAME: torch.zeros(2 * SAMPLE_RATE)}
    graph = compile_module(_WindowEncoder(whisper), example, OUTPUT_NAMES, has_dynamic_length=True)
    metadata = {"settings": whisper.settings, "precision": "int8+float32" if int8 else "float32"}
    onnx.helper.set_model_props(graph, {METADATA_KEY: json.dumps(metadata)})
    return graph


def compile_module(
    module: nn.Module, inputs: Mapping[str, Tensor], output_names: Sequence[str], has_dynamic_length: bool = False
) -> onnx.ModelProto:
    """`inputs` holds an example of each argument. With `has_dynamic_length`, its first axis may have any size."""
    logger = logging.getLogger("torch.onnx")
    with warnings.catch_warnings(action="ignore"), ExitStack() as stack:
        stack.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.ERROR)
        program = torch.onnx.export(
            module.requires_grad_(False).eval(),
            tuple(inputs.values()),
            input_names=list(inputs),
            output_names=output_names,
            dynamic_shapes=[{0: f"{name}_length"} for name in inputs] if has_dynamic_length else None,
            opset_version=_OPSET,
            verbose=False,
        )
    assert program
    graph = program.model_proto
    for node in graph.graph.node:
        node.ClearField("metadata_props")  # stack traces, which hold this machine's paths
    return graph
