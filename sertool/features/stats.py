"""`stats` features: statistics of spectrum, loudness and pitch. They need no model and no download."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sertool.features.catalogue import FeatureSettings
from sertool.features.encoder import Encoder, FunctionEncoder
from sertool.features.level import SAMPLE_RATE, TARGET_RMS, TRIM_DB, fit_rms_normalizer, trim_silence

_FRAME, _HOP, _FFT = 640, 160, 1024  # the padding keeps the autocorrelation from wrapping within a pitch period
_MIN_LAG, _MAX_LAG = SAMPLE_RATE // 500, SAMPLE_RATE // 60
_BANDS, _CEPSTRA = 32, 16
_VOICING_THRESHOLD = 0.55
_BLOCK_FRAMES = 4096

_WINDOW = np.hanning(_FRAME).astype(np.float32)
_WINDOW_CORRELATION = np.correlate(_WINDOW, _WINDOW, "full")[_FRAME - 1 :][:_MAX_LAG] / (_WINDOW @ _WINDOW)
_FREQUENCIES = np.fft.rfftfreq(_FFT, 1 / SAMPLE_RATE).astype(np.float32)
_BAND_STARTS = np.searchsorted(_FREQUENCIES, np.geomspace(750, 8700, _BANDS + 1)[:-1] - 700)  # evenly spaced in mels
_DCT_MATRIX = np.cos(np.pi / _BANDS * np.outer(np.arange(_BANDS) + 0.5, np.arange(1, _CEPSTRA + 1))) / _BANDS


def compute_frame_descriptors(frames: np.ndarray) -> np.ndarray:
    """Columns: pitch in octaves over 100 Hz, periodicity, loudness, then the shape of the spectrum."""
    spectrum = np.fft.rfft(frames * _WINDOW, _FFT)
    power = spectrum.real**2 + spectrum.imag**2 + 1e-8
    energy = power.sum(1)
    correlation = np.fft.irfft(power)[:, :_MAX_LAG] / _WINDOW_CORRELATION
    peaks = correlation[:, _MIN_LAG:] / correlation[:, :1]
    lags = np.arange(_MIN_LAG, _MAX_LAG)
    best = (peaks - 0.04 * np.log2(lags)).argmax(1)  # two periods match as well as one, so prefer the shorter lag
    bands = np.log(np.add.reduceat(power, _BAND_STARTS, axis=1) + 1e-4)
    return np.column_stack(
        [
            np.log2(SAMPLE_RATE / lags[best] / 100),
            peaks[np.arange(len(peaks)), best],
            np.log(energy),
            np.log(power @ _FREQUENCIES / energy),
            np.log(power[:, _FREQUENCIES > 1000].sum(1) / energy),
            bands.mean(1) - np.log(energy),
            bands @ _DCT_MATRIX,
        ]
    )


def _compute_functionals(tracks: np.ndarray) -> np.ndarray:
    """For each column: mean, standard deviation, three quantiles, linear trend and mean absolute difference."""
    if len(tracks) < 2:
        return np.zeros(7 * tracks.shape[1])
    trend = np.linspace(-1, 1, len(tracks)) @ (tracks - tracks.mean(0)) / len(tracks)
    steps = np.abs(np.diff(tracks, axis=0)).mean(0)
    return np.concatenate([tracks.mean(0), tracks.std(0), *np.quantile(tracks, (0.1, 0.5, 0.9), axis=0), trend, steps])


def compute_statistics(samples: np.ndarray) -> np.ndarray:
    speech = trim_silence(samples)
    frames, normalize = sliding_window_view(speech, _FRAME)[::_HOP], fit_rms_normalizer(speech)
    blocks = [frames[start : start + _BLOCK_FRAMES] for start in range(0, len(frames), _BLOCK_FRAMES)]
    descriptors = np.concatenate([compute_frame_descriptors(normalize(block)) for block in blocks])
    audible = descriptors[:, 2] > descriptors[:, 2].max() - 7  # 30 dB
    voiced = audible & (descriptors[:, 1] > _VOICING_THRESHOLD)
    rhythm = np.array([audible.mean(), voiced.mean(), np.diff(voiced).mean() * SAMPLE_RATE / _HOP])
    parts = [_compute_functionals(descriptors[voiced, :1]), _compute_functionals(descriptors[audible, 1:]), rhythm]
    return np.concatenate(parts).astype(np.float32)


def build_encoder(settings: FeatureSettings, device: str, precision: str) -> Encoder:
    complete = {
        "kind": "stats",
        "rate": SAMPLE_RATE,
        "frame": _FRAME,
        "hop": _HOP,
        "level": TARGET_RMS,
        "trim_db": TRIM_DB,
    }
    return FunctionEncoder(complete, compute_statistics)
