"""The filters of a Mel spectrogram."""

import numpy as np

from sertool.features.level import SAMPLE_RATE


def build_mel_filters(edges: np.ndarray, fft_size: int) -> np.ndarray:
    """(frequencies, filters). Each rises from one edge to 1 at the next, and falls to the one after."""
    frequencies = np.fft.rfftfreq(fft_size, 1 / SAMPLE_RATE)
    return np.stack([np.interp(frequencies, edges[index : index + 3], [0, 1, 0]) for index in range(len(edges) - 2)], 1)
