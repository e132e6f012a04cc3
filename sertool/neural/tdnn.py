"""The speaker encoder's trainable form."""

import torch
from torch import Tensor, nn

from sertool.diarization.tdnn import compute_frame_features, get_layer_sizes, pool_statistics


class NormalizedLinear(nn.Module):
    """An affine layer with batch normalization, over the last axis."""

    def __init__(self, input_size: int, output_size: int) -> None:
        super().__init__()
        self.linear, self.norm = nn.Linear(input_size, output_size, bias=False), nn.BatchNorm1d(output_size)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.norm(self.linear(inputs.flatten(0, -2))).unflatten(0, inputs.shape[:-1])


class Tdnn(nn.Module):
    """Maps (clips, 1, frames, bins) to (clips, embedding size, 1)."""

    def __init__(self, bin_count: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(NormalizedLinear(*sizes) for sizes in get_layer_sizes(bin_count))

    def forward(self, spectrograms: Tensor) -> Tensor:
        features = compute_frame_features(spectrograms[:, 0], list(self.layers), torch.relu, torch).float()
        return self.layers[-1](pool_statistics(features.mean(1), features.square().mean(1), torch))[..., None]
