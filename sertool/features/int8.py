"""int8 quantization of the encoder's matrix products, for its ONNX graph.

Whisper has outlier channels, which per-tensor quantization cannot represent. So groups of channels are mixed by a
Hadamard rotation that the weights invert, and each frame and each output channel then gets its own scale.
"""

from functools import reduce

import torch
from torch import Tensor, nn
from torch.nn import functional

from sertool.features.whisper_layers import Dense, WhisperLayers

_ROTATION = reduce(torch.kron, [torch.tensor([[1.0, 1.0], [1.0, -1.0]])] * 4) / 4  # Hadamard's, of 16 channels
_MAX_BLOCKS = 8  # deeper ones have larger outliers
# Frames get 7 bits: x86 processors without VNNI add pairs of products in 16 bits, which 8 would overflow.
_ZERO_POINT = 64


class Int8Dense(nn.Module):
    """Computes only once it is exported, as QDQ operators that onnxruntime fuses into an integer product."""

    def __init__(self, dense: Dense) -> None:
        super().__init__()
        self.bias, self.gelu, self.width = dense.bias, dense.gelu, dense.weight.shape[1]
        self.rotation = nn.Buffer(_ROTATION)
        weights = self._rotate_channels(dense.weight.data).T
        self.scales = nn.Buffer(weights.abs().amax(0).clamp(min=1e-12) / 127)
        self.weights = nn.Buffer((weights / self.scales).round().to(torch.int8).contiguous())
        self.step = nn.Buffer(torch.tensor(1 / (_ZERO_POINT - 1)))
        self.zero_point = nn.Buffer(torch.tensor(_ZERO_POINT, dtype=torch.uint8))

    def _rotate_channels(self, rows: Tensor) -> Tensor:
        return (rows.reshape(-1, len(self.rotation)) @ self.rotation).reshape(-1, self.width)

    def forward(self, frames: Tensor) -> Tensor:
        """`frames` are those of one clip, since the CPU runs no batches."""
        frames = self._rotate_channels(frames)
        frame_scales = frames.abs().amax(1, keepdim=True).clamp(min=1e-12)
        quantization = self.step, self.zero_point
        quantized = _emit_operator("QuantizeLinear", torch.uint8, frames * (1 / frame_scales), *quantization)
        inputs = _emit_operator("DequantizeLinear", torch.float32, quantized, *quantization)
        weights = _emit_operator("DequantizeLinear", torch.float32, self.weights, self.scales)
        result = inputs @ weights * frame_scales + self.bias
        return (functional.gelu(result) if self.gelu else result)[None]


def _emit_operator(name: str, dtype: torch.dtype, *inputs: Tensor) -> Tensor:
    return torch.onnx.ops.symbolic(name, inputs, dtype=dtype, shape=inputs[0].shape)


def quantize_int8(encoder: nn.Module) -> None:
    """In place. The small layers stay in float, since quantizing them adds the most error for the least speed."""
    for stack in [module for module in encoder.modules() if isinstance(module, WhisperLayers)]:
        for depth, block in enumerate(stack.blocks[:_MAX_BLOCKS]):
            # The first qkv_proj stays in float too: it alone would cause half of the error.
            for name in ("qkv_proj", "fc1", "fc2")[depth == 0 :]:
                if (dense := getattr(block, name)).weight.shape[1] % len(_ROTATION) == 0:
                    setattr(block, name, Int8Dense(dense))
