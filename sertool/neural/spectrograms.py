"""What a ResNet is shown of a log-Mel spectrogram."""

import math
from functools import cache
from typing import Any

import numpy as np

CROP_FRAMES = 126  # 2 s
_DECIBEL = math.log(10) / 10
_SPEECH, _LOUD, _MOST_BOOST = 30 * _DECIBEL, 17 * _DECIBEL, 35 * _DECIBEL
_ENVELOPE_DEGREE = 4


def audible(spectrogram: Any, range_db: float) -> np.ndarray:
    """The speech with its silent ends cut and its overall tilt removed, blank from `range_db` below its peak.

    The tilt is mostly the microphone, and what is faint is mostly the room. A network that sees them learns to tell
    corpora apart instead of emotions. A `range_db` of 0 changes nothing.
    """
    frames = spectrogram[:]
    if not range_db:
        return frames
    peaks = frames.max(1)
    speech = np.flatnonzero(peaks > peaks.max() - _SPEECH)
    envelope = _smoother(frames.shape[1]) @ frames[peaks > peaks.max() - _LOUD].mean(0)
    level = frames[max(speech[0] - 2, 0) : speech[-1] + 3] - np.maximum(envelope, envelope.max() - _MOST_BOOST)
    level -= level.max()
    return np.maximum(level, -range_db * _DECIBEL, out=level)


@cache
def _smoother(bins: int) -> np.ndarray:
    """Projects a spectrum onto the polynomials too smooth to follow a formant or a harmonic."""
    powers = np.vander(np.linspace(-1, 1, bins), _ENVELOPE_DEGREE + 1)
    return (powers @ np.linalg.pinv(powers)).astype(np.float32)


def spectrogram_view(range_db: float, spectrogram: Any, random: np.random.Generator | None) -> np.ndarray:
    """A random 2 s for training, or the middle for validation."""
    return crop(audible(spectrogram, range_db), random.random() if random else 0.5)


def crop(frames: np.ndarray, position: float) -> np.ndarray:
    """2 s of a spectrogram, from a position between 0 and 1. A shorter clip is repeated to fill them."""
    start = int(position * max(len(frames) - CROP_FRAMES + 1, 0))
    piece = frames[start : start + CROP_FRAMES]
    return piece if len(piece) == CROP_FRAMES else np.resize(piece, (CROP_FRAMES, piece.shape[1]))
