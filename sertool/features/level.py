"""RMS normalization and silence trimming. Each function takes numpy arrays or torch tensors."""

import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

SAMPLE_RATE = 16_000
TARGET_RMS = 0.05
TRIM_DB = 35
TRIM_FRAME = SAMPLE_RATE // 100
WINDOW_SECONDS = 30
_MARGIN_FRAMES = 5
_BLOCK_SAMPLES = 60 * SAMPLE_RATE

Array = Any


def _split_blocks(samples: Array) -> Iterator[Array]:
    """Arithmetic on a whole hour would hold several copies of it."""
    return (samples[start : start + _BLOCK_SAMPLES] for start in range(0, len(samples), _BLOCK_SAMPLES))


def compute_gain(mean_power: Array) -> Array:
    return TARGET_RMS / (mean_power + 1e-24) ** 0.5


def fit_rms_normalizer(samples: Array) -> Callable[[Array], Array]:
    """A function that applies the whole clip's DC removal and gain to any part of it."""
    offset = samples.mean()
    gain = compute_gain(sum(((block - offset) ** 2).sum() for block in _split_blocks(samples)) / samples.shape[0])
    return lambda part: (part - offset) * gain


def compute_frame_power(samples: Array) -> Array:
    """The variance of each TRIM_FRAME samples, over all rows in turn."""
    frames = samples.reshape(-1, TRIM_FRAME)
    return ((frames - frames.mean(1)[:, None]) ** 2).mean(1)


def find_audible_span(power: Array) -> tuple[Array, Array]:
    """The first and the stop sample around the frames (last axis) that are within TRIM_DB of the loudest."""
    is_audible = ~(power < _get_library(power).amax(power, -1)[..., None] * 10 ** (-TRIM_DB / 10)) * 1.0
    first, last = is_audible.argmax(-1), is_audible.cumsum(-1).argmax(-1)
    return (first - _MARGIN_FRAMES).clip(0) * TRIM_FRAME, (last + 1 + _MARGIN_FRAMES) * TRIM_FRAME


def trim_silence(samples: Array) -> Array:
    blocks = _split_blocks(samples[: samples.shape[0] // TRIM_FRAME * TRIM_FRAME])
    start, stop = find_audible_span(_get_library(samples).concatenate(list(map(compute_frame_power, blocks))))
    return samples[start:stop]


def split_normalized_windows(samples: Array) -> Iterator[Array]:
    """The trimmed, normalized clip, in equal parts of up to WINDOW_SECONDS."""
    speech = trim_silence(samples)
    window_count = -(-len(speech) // (WINDOW_SECONDS * SAMPLE_RATE))
    return map(fit_rms_normalizer(speech), np.array_split(speech, window_count) if window_count > 1 else [speech])


def _get_library(array: Array) -> Any:
    return np if isinstance(array, np.ndarray) else sys.modules["torch"]
