"""Decides whether channels carry different speakers or one signal, and how to downmix them."""

import numpy as np

from sertool.audio.stream import AudioStream

_FRAME_SECONDS = 0.032
_ACTIVITY_RATIO = 10  # of a frame's power to the channel's noise floor
_DOMINANCE_RATIO = 10  # of a frame's power to that of every other channel
_MIN_DOMINANT_FRAMES = 5
_MIN_DOMINANT_FRACTION = 0.25  # of the active frames: rare for two microphones on one speaker, usual for a call
_ENVELOPE_FRAMES, _MIN_ENVELOPE_CORRELATION = 8, 0.95  # the envelope's step exceeds any codec delay between tracks


class ChannelAnalyzer:
    def __init__(self, audio: AudioStream) -> None:
        self._frame_size, self._is_multitrack = round(audio.sample_rate * _FRAME_SECONDS), audio.is_multitrack
        self._remainder = np.empty((audio.channel_count, 0), np.float32)
        self._powers = [self._remainder]
        self._covariance = np.zeros((audio.channel_count, audio.channel_count))

    def add_block(self, block: np.ndarray) -> None:
        frames, self._remainder = split_frames(self._remainder, block, self._frame_size)
        frames = frames - frames.mean(2, keepdims=True)
        self._powers.append(np.einsum("cft,cft->cf", frames, frames))
        self._covariance += np.einsum("cft,dft->cd", frames, frames)

    def analyze_channels(self) -> tuple[np.ndarray, int, bool]:
        """The downmix weights, the number of channels that often dominate the others, and whether any is active.

        The weights average the channels, negate an inverted one, and are 0 for an inactive or redundant one.
        """
        self._powers = [power := np.concatenate(self._powers, axis=1)]
        is_active = is_dominant = power > 0
        if power.size:
            power = power * ~find_redundant_channels(power)[:, None] if self._is_multitrack else power
            noise_floor = np.quantile(power, 0.1, axis=1, keepdims=True)
            is_active = power > np.maximum(_ACTIVITY_RATIO * noise_floor, 1e-5 * power.max())
            is_dominant = is_active & (power > _DOMINANCE_RATIO * np.sort(power, axis=0)[-2])
        is_separated = is_dominant.sum() >= _MIN_DOMINANT_FRACTION * is_active.any(0).sum()
        dominant_count = int(is_separated * (is_dominant.sum(1) >= _MIN_DOMINANT_FRAMES).sum())
        is_used, energies = is_active.any(1) | ~is_active.any(), self._covariance.diagonal()
        loudest = (energies * is_used).argmax()
        is_inverted = self._covariance[loudest] < -0.5 * np.sqrt(energies * energies[loudest])
        weights = np.where(is_inverted, -1, 1) * is_used / len(energies)
        return weights.astype(np.float32), dominant_count, bool(is_active.any())


def split_frames(remainder: np.ndarray, block: np.ndarray, frame_size: int) -> tuple[np.ndarray, np.ndarray]:
    """Append `block` to `remainder`. Return (channels, frames, `frame_size`) and the new remainder."""
    samples = np.concatenate([remainder, block.T], axis=1)
    frame_count = samples.shape[1] // frame_size
    end = frame_count * frame_size
    return samples[:, :end].reshape(len(samples), frame_count, frame_size), samples[:, end:]


def find_redundant_channels(power: np.ndarray) -> np.ndarray:
    """Mask of the channels whose envelope is a copy or a mix of the other channels'. Of copies, the first is kept."""
    from scipy.optimize import nnls  # slow to import, and needed only for several tracks

    is_redundant = np.zeros(len(power), bool)
    envelopes = np.add.reduceat(power.astype(float), range(0, power.shape[1], _ENVELOPE_FRAMES), axis=1)
    for index in reversed(range(len(power))):
        others = envelopes[~is_redundant & (np.arange(len(power)) != index)].T
        if others.any():
            pair = np.stack([envelopes[index], others @ nnls(others, envelopes[index])[0]])  # actual and fitted
            nearby = np.lib.stride_tricks.sliding_window_view(np.pad(pair, ((0, 0), (1, 1))), 3, axis=1).max(2)
            differs = (pair > _DOMINANCE_RATIO * nearby[::-1] + 1e-4 * pair.max()).any()
            is_comparable = not differs and np.ptp(pair, axis=1).all()
            is_redundant[index] = is_comparable and np.corrcoef(np.sqrt(pair))[0, 1] > _MIN_ENVELOPE_CORRELATION
    return is_redundant
