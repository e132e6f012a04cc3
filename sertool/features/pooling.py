"""What the neural encoders share: trimming, RMS normalization and pooling, of one clip or of a padded batch."""

import hashlib
from collections.abc import Iterable, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from sertool.features import level
from sertool.features.catalogue import FeatureSettings
from sertool.features.level import SAMPLE_RATE, TARGET_RMS, TRIM_DB, TRIM_FRAME, WINDOW_SECONDS

POOLING_SETTINGS: FeatureSettings = {"rate": SAMPLE_RATE, "level": TARGET_RMS, "trim_db": TRIM_DB}
POOLING_SETTINGS |= {"window": WINDOW_SECONDS, "pooling": "voiced-mean"}


class PooledEncoder(nn.Module):
    """From a mono waveform at 16 kHz to an embedding. Differentiable."""

    settings: FeatureSettings
    precision, max_batch_seconds, device = "float32", 0.0, torch.device("cpu")

    def pool_frames(self, windows: Tensor, lengths: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """For each normalized row of up to 30 s: the weighted sum of its frames, and their total weight (a column)."""
        raise NotImplementedError

    def forward(self, waveform: level.Array) -> Tensor:
        """A clip over 30 s gives the weighted mean of equal windows."""
        windows = level.split_normalized_windows(waveform)
        pooled = [self.pool_frames(torch.as_tensor(window).to(self.device)[None]) for window in windows]
        sums, weights = (torch.cat(parts).sum(0) for parts in zip(*pooled, strict=True))
        return sums / weights.clamp(min=1e-20)

    def forward_padded(self, waveforms: Tensor, lengths: Tensor) -> Tensor:
        """`forward` for each zero-padded row. The padded length is a multiple of TRIM_FRAME, and at most 30 s."""
        power = level.compute_frame_power(waveforms).view(len(waveforms), -1)
        starts, stops = level.find_audible_span(power * build_padding_mask(lengths // TRIM_FRAME, power.shape[1]))
        lengths = torch.minimum(stops, lengths) - starts
        mask = build_padding_mask(lengths, int(lengths.max()))
        speech = waveforms.gather(1, (starts[:, None] + torch.arange(mask.shape[1], device=self.device)) * mask) * mask
        speech = (speech - speech.sum(1, keepdim=True) / lengths[:, None]) * mask
        sums, weights = self.pool_frames(
            speech * level.compute_gain(speech.square().sum(1) / lengths)[:, None], lengths
        )
        return sums / weights.clamp(min=1e-20)

    @torch.inference_mode()
    def encode_batch(self, clips: Sequence[np.ndarray], use_all_cores: bool = False) -> list[np.ndarray]:
        lengths = list(map(len, clips))
        if len(clips) == 1 or not self.max_batch_seconds or max(lengths) > WINDOW_SECONDS * SAMPLE_RATE:
            return [self(clip).cpu().numpy() for clip in clips]
        padded = np.zeros((len(clips), max(lengths) + -max(lengths) % TRIM_FRAME), np.float32)
        for row, clip in zip(padded, clips, strict=True):
            row[: len(clip)] = clip
        inputs = torch.from_numpy(padded).to(self.device), torch.tensor(lengths, device=self.device)
        return list(self.forward_padded(*inputs).cpu().numpy())


def build_padding_mask(lengths: Tensor, padded_length: int) -> Tensor:
    """(clips, padded_length), false on padding."""
    return torch.arange(padded_length, device=lengths.device) < lengths[:, None]


def compute_voicing_weights(power: Tensor) -> Tensor:
    """Voiced frames outweigh pauses. The fourth root keeps one loud frame from dominating."""
    return (power + 1e-30).sqrt().sqrt()


def sum_weighted_frames(frames: Tensor, weights: Tensor, width: int) -> Tensor:
    """(clips, frames, width) to (clips, width). Each frame is normalized, since a few have very large norms."""
    return (weights[:, None] @ functional.layer_norm(frames.float(), [width]))[:, 0]


def compute_fingerprint(weights: Iterable[Tensor]) -> str:
    """Hashes a prefix of each tensor, since reading them whole would slow every start."""
    sample = torch.cat([tensor.detach().flatten()[:256].float().cpu() for tensor in weights])
    return hashlib.sha256(sample.numpy().tobytes()).hexdigest()[:16]
