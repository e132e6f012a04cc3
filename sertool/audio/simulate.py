"""Simulated speakers, rooms, microphones and telephone lines, for mono samples at 16 kHz."""

import numpy as np
import soxr
from scipy import fft, signal

from sertool.audio.stream import SAMPLE_RATE

_TELEPHONE_SAMPLE_RATE = 8_000
_FRAME_SIZE, _HOP_SIZE = 512, 128
_CEPSTRAL_ORDER = 28  # low enough to follow the formants, but not the harmonics of a high pitch


def convert_voice(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Another speaker with the same intonation: pitch and formants shift independently."""
    pitch, formants = np.exp(rng.uniform(-1, 1, 2) * (0.14, 0.14))
    # Resampling shifts both, so the spectral envelope is then warped to the formant factor.
    resampled = soxr.resample(samples, SAMPLE_RATE * pitch, SAMPLE_RATE, "MQ")
    window = signal.get_window("hann", _FRAME_SIZE).astype(np.float32)
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(resampled, _FRAME_SIZE), _FRAME_SIZE)[::_HOP_SIZE]
    spectrum = fft.rfft(frames * window)
    magnitude = np.abs(spectrum)
    cepstrum = fft.dct(np.log(magnitude + 1e-4 * magnitude.max()), 1)[:, :_CEPSTRAL_ORDER]
    envelope, bins = fft.idct(cepstrum, 1, magnitude.shape[1]), np.arange(magnitude.shape[1])
    warped = envelope[:, np.minimum(np.rint(bins * pitch / formants).astype(int), bins[-1])]
    hops = (fft.irfft(spectrum * np.exp(warped - envelope)) * window).reshape(len(frames), -1, _HOP_SIZE)
    output = np.zeros((len(frames) + hops.shape[1], _HOP_SIZE), np.float32)
    for index in range(hops.shape[1]):
        output[index : index + len(frames)] += hops[:, index]
    return output.ravel()[_FRAME_SIZE : _FRAME_SIZE + len(resampled)] / 1.5


def add_reverb(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """An RT60 of 0.15 to 0.9 s, at a direct-to-reverberant ratio of -3 to 12 dB."""
    length = int(rng.uniform(0.15, 0.9) * SAMPLE_RATE)
    tail = _apply_random_eq(rng.standard_normal(length), rng, 3, -rng.uniform(0, 12)) * np.geomspace(1, 1e-3, length)
    tail[: rng.integers(16, 320)] = 0
    response = tail / np.linalg.norm(tail) * 10 ** (rng.uniform(-12, 3) / 20)
    response[0] = 1
    return signal.oaconvolve(samples, response.astype(np.float32))[: len(samples) + SAMPLE_RATE // 10]


def add_ambient_noise(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Coloured noise with a time-varying gain."""
    noise = _apply_random_eq(rng.standard_normal(len(samples)), rng, 9, rng.uniform(-30, 5))
    gains_db = rng.normal(0, rng.uniform(0, 8), 2 + int(len(samples) / SAMPLE_RATE * rng.uniform(0, 8)))
    noise *= 10 ** (np.interp(np.linspace(0, len(gains_db) - 1, len(noise)), np.arange(len(gains_db)), gains_db) / 20)
    return mix_noise(samples, noise, rng)


def mix_noise(samples: np.ndarray, noise: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """At an SNR of 5 to 30 dB."""
    return samples + noise * (samples.std() / noise.std() * 10 ** (-rng.uniform(5, 30) / 20)).astype(np.float32)


def simulate_microphone(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A random frequency response."""
    return _apply_random_eq(samples, rng, 4, rng.uniform(-10, 10))


def simulate_telephone(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Band-pass filtering at 8 kHz, white noise, and G.711's 8-bit mu-law."""
    cutoffs = rng.uniform(100, 450), rng.uniform(3000, 3800)
    bandpass = signal.butter(rng.integers(2, 8), cutoffs, "band", fs=_TELEPHONE_SAMPLE_RATE, output="sos")
    narrowband = soxr.resample(samples, SAMPLE_RATE, _TELEPHONE_SAMPLE_RATE)
    noise = rng.normal(0, samples.std() / 10 ** rng.uniform(1, 2.5), len(narrowband))
    narrowband = signal.sosfilt(bandpass, narrowband + noise)
    peak = np.abs(narrowband).max() * rng.uniform(0.8, 4)
    codes = np.rint(127 * np.log1p(255 * np.minimum(np.abs(narrowband) / peak, 1)) / np.log(256))
    decoded = np.sign(narrowband) * peak * (256 ** (codes / 127) - 1) / 255
    return np.resize(soxr.resample(decoded.astype(np.float32), _TELEPHONE_SAMPLE_RATE, SAMPLE_RATE), len(samples))


def _apply_random_eq(samples: np.ndarray, rng: np.random.Generator, ripple_db: float, tilt_db: float) -> np.ndarray:
    length = fft.next_fast_len(len(samples), real=True)
    spectrum = fft.rfft(samples.astype(np.float32), length)
    knots = rng.normal(0, ripple_db, 9) + np.linspace(-tilt_db, tilt_db, 9) / 2
    gains = 10 ** (np.interp(np.sqrt(np.linspace(0, 64, len(spectrum))), np.arange(9), knots) / 20)
    return fft.irfft(spectrum * gains.astype(np.float32), length)[: len(samples)]


PROBABILITIES = {"voice": 0.7, "room": 0.35, "ambience": 0.45, "microphone": 0.6, "telephone": 0.3}
_FUNCTIONS = convert_voice, add_reverb, add_ambient_noise, simulate_microphone, simulate_telephone
SIMULATIONS = dict(zip(PROBABILITIES, _FUNCTIONS, strict=True))


def apply_random_augmentations(
    samples: np.ndarray, rng: np.random.Generator, max_samples: int | None = None
) -> np.ndarray:
    """Apply each simulation in order, with its probability."""
    for name, simulate in SIMULATIONS.items():
        if np.ptp(samples) and rng.random() < PROBABILITIES[name]:
            samples = simulate(samples, rng)[:max_samples]
    return samples
