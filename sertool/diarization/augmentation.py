"""Speakers and channels simulated on log-Mel spectrograms, cheaply enough to draw new ones at every training step."""

from functools import cache

import numpy as np

from sertool.features.level import SAMPLE_RATE
from sertool.features.logmel import BINS, FLOOR, HOP, build_encoder

WARP_FACTORS = (1.0, 0.89, 1.12)  # a warped voice is trained on as another speaker
_FREQUENCIES = (np.geomspace(700, 700 + SAMPLE_RATE / 2, BINS + 2)[1:-1] - 700).astype(np.float32)  # of the Mel bins
_NOISE_SECONDS = 30


def warp_frequencies(spectrogram: np.ndarray, factor: float) -> np.ndarray:
    """Multiply pitch and formant frequencies by `factor`."""
    return spectrogram if factor == 1 else spectrogram @ _build_warp_matrix(factor)


@cache
def _build_warp_matrix(factor: float) -> np.ndarray:
    return np.array([np.interp(_FREQUENCIES / factor, _FREQUENCIES, row) for row in np.eye(BINS)], np.float32)


def simulate_channel(
    spectrogram: np.ndarray, random: np.random.Generator, telephone_probability: float = 0.4
) -> np.ndarray:
    """Apply a random room, noise, microphone, telephone band and gain to (frames, bins)."""
    power = np.maximum(np.exp(spectrogram) - np.float32(FLOOR), 0)
    mean_power, frame_count = power.mean(), len(power)
    if random.random() < 0.25:
        lags = np.subtract.outer(np.arange(frame_count), np.arange(frame_count))
        decay_db = 60 * HOP / SAMPLE_RATE / random.uniform(0.15, 0.8)  # per frame
        response = np.tril(_convert_decibels(-decay_db * np.abs(lags)), -1)
        response *= _convert_decibels(random.uniform(-12, 2)) / response[:, 0].sum()
        power += response @ power * _draw_white_noise(frame_count, random)
    if random.random() < 0.5:
        noise = _draw_white_noise(frame_count, random) * _draw_frequency_response(random, 5, random.uniform(-30, 10))
        power += noise * (mean_power / noise.mean() * _convert_decibels(-random.uniform(8, 35)))
    if random.random() < 0.5:
        power *= _draw_frequency_response(random, 2.5, random.uniform(-6, 6))
    if random.random() < telephone_probability:
        high_pass = 1 + (random.uniform(60, 400) / _FREQUENCIES) ** (2 * int(random.integers(2, 7)))
        low_pass = 1 + (_FREQUENCIES / random.uniform(3200, 3800)) ** int(random.integers(20, 60))
        power *= 1 / high_pass / low_pass
    gain = mean_power / (power.mean() + np.float32(FLOOR)) * _convert_decibels(random.normal(0, 3))
    return np.log(power * gain + np.float32(FLOOR))


def _convert_decibels(decibels: float | np.ndarray) -> np.ndarray:
    return np.exp(np.asarray(decibels * np.log(10) / 10, np.float32))


def _draw_frequency_response(random: np.random.Generator, ripple_db: float, tilt_db: float) -> np.ndarray:
    knots = random.normal(0, ripple_db, 9) + tilt_db * (np.arange(9) / 8 - 0.5)
    return _convert_decibels(np.interp(np.arange(BINS) * 8 / (BINS - 1), np.arange(9), knots))


def _draw_white_noise(frame_count: int, random: np.random.Generator) -> np.ndarray:
    noise = _compute_white_noise()
    start = random.integers(len(noise) - frame_count)
    return noise[start : start + frame_count]


@cache
def _compute_white_noise() -> np.ndarray:
    """The Mel power of white noise, scaled to a mean of 1 in every bin."""
    samples = np.random.default_rng(0).standard_normal(_NOISE_SECONDS * SAMPLE_RATE, np.float32)
    power = np.exp(build_encoder({}, "cpu", "float32").encode_batch([samples])[0])
    return power / power.mean(0)
