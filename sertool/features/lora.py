"""LoRA fine-tuning: low-rank updates of the encoder, small enough to store in a model file."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from sertool.features.whisper_layers import Dense, list_dense_layers

Arrays = dict[str, np.ndarray]


class _LoraDense(nn.Module):
    """A frozen layer plus `lora_b @ lora_a`. The frozen weights stay out of checkpoints and out of the optimiser."""

    weight: Tensor
    bias: Tensor

    def __init__(self, dense: Dense, rank: int, dtype: torch.dtype) -> None:
        super().__init__()
        outputs, inputs = dense.weight.shape
        self.register_buffer("weight", dense.weight.data.to(dtype), persistent=False)
        self.register_buffer("bias", dense.bias.data.to(dtype), persistent=False)
        self.lora_a, self.lora_b = (
            nn.Parameter(torch.randn(rank, inputs) / inputs**0.5),
            nn.Parameter(torch.zeros(outputs, rank)),
        )
        # In units of the layer's own weights, so that one learning rate suits every layer.
        self.gelu, self.scale = dense.gelu, float(dense.weight.std()) * inputs**0.5

    def forward(self, frames: Tensor) -> Tensor:
        flat, lora_a, lora_b = (
            matrix.to(self.weight.dtype) for matrix in (frames.flatten(0, 1), self.lora_a, self.lora_b)
        )
        result = functional.linear(flat, self.weight, self.bias).addmm(flat @ lora_a.T, lora_b.T, alpha=self.scale)
        return (functional.gelu(result) if self.gelu else result).unflatten(0, frames.shape[:2])


def add_lora_layers(encoder: nn.Module, rank: int, dtype: torch.dtype) -> None:
    """In place. Only the updates have gradients, and they start at zero."""
    for parent, name, dense in list_dense_layers(encoder.requires_grad_(False)):
        setattr(parent, name, _LoraDense(dense, rank, dtype))


def extract_lora_weights(encoder: nn.Module, lora_scale: float) -> Arrays:
    arrays: Arrays = {}
    for name, layer in encoder.named_modules():
        if isinstance(layer, _LoraDense):
            pair = {f"{name}.lora_a": layer.lora_a, f"{name}.lora_b": layer.lora_b * layer.scale * lora_scale}
            arrays |= {key: matrix.detach().cpu().half().numpy() for key, matrix in pair.items()}
    return arrays


@torch.no_grad()
def merge_lora_weights(encoder: nn.Module, lora_weights: Arrays) -> None:
    """In place, so that a fine-tuned encoder runs as fast as the original."""
    for name, layer in encoder.named_modules():
        if isinstance(layer, Dense):
            layer.weight.addmm_(
                *(torch.tensor(lora_weights[f"{name}.{part}"]).float() for part in ("lora_b", "lora_a"))
            )
