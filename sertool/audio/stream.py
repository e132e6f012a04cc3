"""Decoded audio, as blocks of samples."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sertool.audio.files import AudioError

SAMPLE_RATE = 16_000
BLOCK_FRAMES = 1 << 18
_MIN_SAMPLE_RATE, _MAX_SAMPLE_RATE, _MAX_CHANNELS = 4000, 768_000, 64


@dataclass
class AudioStream:
    name: str
    sample_rate: int
    channel_count: int
    blocks: Iterator[np.ndarray] = field(default_factory=lambda: iter(()))  # float32, (frames, channels)
    duration: float | None = None  # of the whole file in seconds, if known without decoding
    truncated: bool = False  # final once `blocks` is exhausted
    is_multitrack: bool = False

    def __post_init__(self) -> None:
        if not _MIN_SAMPLE_RATE <= self.sample_rate <= _MAX_SAMPLE_RATE:
            expected = f"expected a sample rate of {_MIN_SAMPLE_RATE} to {_MAX_SAMPLE_RATE} Hz"
            raise AudioError(self.name, f"implausible rate: {self.sample_rate} Hz; {expected}")
        if not 1 <= self.channel_count <= _MAX_CHANNELS:
            raise AudioError(self.name, f"has {self.channel_count} channels; expected 1 to {_MAX_CHANNELS}")


@dataclass(frozen=True)
class AudioArray:
    """In-memory audio."""

    array: np.ndarray  # (frames, channels)
    sample_rate: int

    @classmethod
    def of(cls, audio: Any, rate: float | None) -> AudioArray:
        """Wrap a numpy array or torch tensor, with the channels on either axis."""
        if isinstance(rate, bool) or not isinstance(rate, int | float | np.number) or not np.isfinite(rate):
            raise AudioError("array", "needs its sample rate, as in predict(samples, rate=16000)")
        if type(audio).__module__.startswith("torch"):
            audio = (audio.detach().float() if audio.is_floating_point() else audio).cpu()
        try:
            array = np.atleast_1d(np.asarray(audio).squeeze())
        except ValueError:
            array = np.array([None])
        if array.dtype.kind not in "iuf" or array.ndim > 2:
            raise AudioError("array", f"expected numbers in 1 or 2 dimensions, got {array.dtype} {array.shape}")
        if not array.size:
            raise AudioError("array", "empty: no samples")
        array = array.reshape(len(array), -1)
        return cls(array.T if len(array) < array.shape[1] else array, round(rate))

    def to_stream(self, name: str) -> AudioStream:
        array, zero_point, scale = self.array, 0.0, 1.0
        if array.dtype.kind != "f":
            # A list of Python integers becomes int64, whatever the audio's bit depth.
            bits = 8 * array.itemsize if array.itemsize <= 2 else 16 if np.abs(array).max() <= 2**15 else 32
            zero_point, scale = 2.0 ** (bits - 1) * (array.dtype.kind == "u"), 2.0 ** (1 - bits)
        slices = (array[offset : offset + BLOCK_FRAMES] for offset in range(0, len(array), BLOCK_FRAMES))
        blocks = ((block.astype(np.float32, order="C") - zero_point) * scale for block in slices)
        return AudioStream(name, self.sample_rate, array.shape[1], blocks, len(array) / self.sample_rate)
