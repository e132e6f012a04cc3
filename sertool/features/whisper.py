"""`whisper` features: the middle layers of Whisper's encoder, averaged over the clip."""

import math
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from sertool.device import choose_device, choose_dtype
from sertool.features.catalogue import FeatureSettings
from sertool.features.encoder import Encoder
from sertool.features.level import SAMPLE_RATE
from sertool.features.lora import Arrays, merge_lora_weights
from sertool.features.mel import build_mel_filters
from sertool.features.pooling import (
    POOLING_SETTINGS,
    PooledEncoder,
    build_padding_mask,
    compute_voicing_weights,
    sum_weighted_frames,
)
from sertool.features.whisper_layers import WhisperLayers, list_dense_layers

_FFT, _HOP = 400, 160
_CUDA_BATCH_SECONDS = 640


class LogMel(nn.Module):
    """Whisper's log-Mel spectrogram."""

    window: Tensor
    fourier: Tensor
    filters: Tensor

    def __init__(self, bins: int) -> None:
        super().__init__()
        phases = 2 * np.pi / _FFT * np.outer(np.arange(_FFT), np.arange(_FFT // 2 + 1))
        window = np.hanning(_FFT + 1)[:-1]
        fourier = np.hstack([np.cos(phases), np.sin(phases)]) * window[:, None]
        # Slaney's scale is linear up to 1 kHz, which is 15 mels, and logarithmic above.
        growth = math.log(6.4) / 27
        mels = np.linspace(0, 15 + math.log(SAMPLE_RATE / 2000) / growth, bins + 2)
        edges = np.where(mels < 15, mels * 1000 / 15, 1000 * np.exp(growth * (mels - 15)))
        filters = build_mel_filters(edges, _FFT) * 2 / (edges[2:] - edges[:-2])
        for name, matrix in (("window", window), ("fourier", fourier), ("filters", filters)):
            self.register_buffer(name, torch.tensor(matrix, dtype=torch.float32))

    def forward(self, samples: Tensor, lengths: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """The spectrograms (clips, frames, bins), and each frame's power. `lengths` is for padded rows."""
        if lengths is None:
            padded = functional.pad(samples, (_FFT // 2, _FFT // 2), "reflect")
        else:  # each row is reflected at its own end
            indices = torch.arange(-_FFT // 2, samples.shape[1] + _FFT // 2, device=samples.device).abs()
            padded = samples.gather(1, torch.minimum(indices, 2 * lengths[:, None] - 2 - indices).clamp(min=0))
        if torch.compiler.is_exporting():
            power = self._compute_power_for_onnx(padded[0], samples.shape[1] // _HOP)[None]
        else:
            spectrum = torch.fft.rfft(padded.unfold(1, _FFT, _HOP)[:, :-1] * self.window)
            power = spectrum.real.square().addcmul(spectrum.imag, spectrum.imag)
        if lengths is not None:
            power = power * build_padding_mask(lengths // _HOP, power.shape[1])[..., None]
        mel = (power @ self.filters).clamp(min=1e-10).log10()
        return (torch.maximum(mel, mel.amax((1, 2), keepdim=True) - 8) + 4) / 4, power.sum(2)

    def _compute_power_for_onnx(self, padded: Tensor, frame_count: int) -> Tensor:
        """The STFT by slices and a matrix product, which every ONNX runtime can do quickly."""
        hops = functional.pad(padded[: (frame_count + 2) * _HOP - _HOP // 2], (0, _HOP // 2)).reshape(-1, _HOP)
        squares = (torch.cat([hops[:-2], hops[1:-1], hops[2:, : _FFT - 2 * _HOP]], 1) @ self.fourier).square()
        return squares[:, : _FFT // 2 + 1] + squares[:, _FFT // 2 + 1 :]


class Whisper(PooledEncoder):
    """One or more Whisper encoders, whose embeddings are concatenated."""

    def __init__(self, models: list[str], layers: list[list[int]], lora_weights: Arrays | None = None) -> None:
        super().__init__()
        stacks = [WhisperLayers(model, chosen) for model, chosen in zip(models, layers, strict=True)]
        self.stacks, self.log_mels = nn.ModuleList(stacks), nn.ModuleList(LogMel(stack.bins) for stack in stacks)
        self.settings = {"kind": "whisper", "model": models, "layers": [stack.layers for stack in stacks]}
        self.settings |= {"weights": [stack.fingerprint for stack in stacks]} | POOLING_SETTINGS
        if lora_weights:
            merge_lora_weights(self, lora_weights)

    @classmethod
    def from_settings(cls, settings: FeatureSettings, lora_weights: Arrays | None) -> Self:
        encoder = cls(settings["model"], settings["layers"], lora_weights).requires_grad_(False)
        encoder.settings |= {"tuning": settings["tuning"]} if lora_weights else {}  # their fingerprint
        return encoder

    def pool_frames(self, windows: Tensor, lengths: Tensor | None = None) -> tuple[Tensor, Tensor]:
        sums, mask = [], None
        stack: Any
        for log_mel, stack in zip(self.log_mels, self.stacks, strict=True):
            mel, power = log_mel(windows, lengths)
            if lengths is not None:
                mask = build_padding_mask(lengths // _HOP, mel.shape[1])
                mel = mel * mask[..., None]
            weights = (compute_voicing_weights(power) * (1 if mask is None else mask))[:, ::2].contiguous()
            sums += [sum_weighted_frames(hidden, weights, stack.width) for hidden in stack(mel, mask)]
        return torch.cat(sums, 1), weights.sum(1, keepdim=True)


def build_encoder(
    settings: FeatureSettings, device: str, precision: str, lora_weights: Arrays | None = None
) -> Encoder:
    """The torch encoder, for a GPU or for bfloat16. Otherwise `OnnxEncoder` runs the same module."""
    encoder, torch_device = Whisper.from_settings(settings, lora_weights), choose_device(device)
    dtype = choose_dtype(torch_device, precision)
    for _, _, dense in list_dense_layers(encoder.to(torch_device)):
        dense.to(dtype)
    encoder.device, encoder.precision = torch_device, str(dtype).removeprefix("torch.")
    encoder.max_batch_seconds = _CUDA_BATCH_SECONDS if torch_device.type == "cuda" else 0
    return encoder
