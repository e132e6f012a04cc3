"""Suppresses frames that hold only another channel's signal: crosstalk, line echo or microphone bleed."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from sertool.audio.vad import FRAME_SIZE

_CROSSTALK_RATIO = 8  # of RMS; a frame this much weaker than another channel's needs no echo path
_MAX_DELAY_FRAMES, _TAIL_FRAMES, _LOOKAHEAD_FRAMES = 10, 10, 8
_HISTORY_FRAMES = _MAX_DELAY_FRAMES + _TAIL_FRAMES
_FFT_SIZE = (_MAX_DELAY_FRAMES + 2) * FRAME_SIZE
_WINDOW = np.hanning(FRAME_SIZE).astype(np.float32)
_FORGETTING_FACTOR = 0.98  # per update
_MIN_PEAK_RATIO = 7  # of the cross-correlation's peak to its standard deviation
_MIN_CORRELATION = 0.5  # of a frame with the delayed reference, for it to update the gain
_REVERB_WEIGHTS = 0.5 ** np.arange(_TAIL_FRAMES)
_GAIN_MARGIN = 4  # of power, on the predicted echo
_MAX_RESIDUAL, _MAX_TAIL_RESIDUAL = 0.3, 0.05  # of the frame's power; of the recent peak of the predicted echo

FrameBatch = tuple[np.ndarray, np.ndarray]  # frames (channels, count, FRAME_SIZE), and their speech probabilities


class EchoPath:
    """The delay and the gain spectrum from one channel into another, estimated online."""

    def __init__(self) -> None:
        self._correlation = np.zeros(_MAX_DELAY_FRAMES * FRAME_SIZE + 1)
        self._delay: int | None = None
        self._echo_power, self._reference_power = np.zeros((2, FRAME_SIZE // 2 + 1))

    def is_echo(self, frame: np.ndarray, reference: np.ndarray, max_gain: float) -> bool | None:
        """None while no path is known. `reference` is the other channel up to the end of `frame`."""
        frame = frame * _WINDOW
        self._update_delay(frame, reference[-(_MAX_DELAY_FRAMES + 1) * FRAME_SIZE :])
        if self._delay is None:
            return None
        aligned = reference[: len(reference) - self._delay][-_TAIL_FRAMES * FRAME_SIZE :]
        past = aligned.reshape(-1, FRAME_SIZE)[::-1] * _WINDOW  # the most recent frame first
        power, past_powers = np.abs(np.fft.rfft(frame)) ** 2, np.abs(np.fft.rfft(past)) ** 2
        reference_power, energy, reference_energy = _REVERB_WEIGHTS @ past_powers, frame @ frame, past[0] @ past[0]
        is_correlated = abs(frame @ past[0]) > _MIN_CORRELATION * np.sqrt(energy) * np.sqrt(reference_energy)
        if is_correlated and energy < max_gain * reference_energy:
            self._echo_power = _FORGETTING_FACTOR * self._echo_power + power
            self._reference_power = _FORGETTING_FACTOR * self._reference_power + reference_power
        if not self._echo_power.any():
            return None
        # Overlapping speech leaves a residual in the frequency bins that the predicted echo does not cover.
        gain = np.minimum(self._echo_power / (self._reference_power + 1e-20), max_gain)
        residual = np.maximum(power - _GAIN_MARGIN * gain * reference_power, 0).sum()
        return bool(residual < max(_MAX_RESIDUAL * power.sum(), _MAX_TAIL_RESIDUAL * (past_powers @ gain).max()))

    def _update_delay(self, frame: np.ndarray, reference: np.ndarray) -> None:
        """GCC-PHAT below 4 kHz, the band that a telephone line keeps."""
        spectrum = (np.fft.rfft(reference, _FFT_SIZE) * np.fft.rfft(frame, _FFT_SIZE).conj())[: _FFT_SIZE // 4]
        correlation = np.fft.irfft(spectrum / (np.abs(spectrum) + 1e-20), _FFT_SIZE)[: len(self._correlation)]
        self._correlation = _FORGETTING_FACTOR * self._correlation + correlation[::-1]
        peak = int(np.abs(self._correlation).argmax())
        if abs(self._correlation[peak]) > _MIN_PEAK_RATIO * self._correlation.std():
            self._delay = peak


def suppress_crosstalk(batches: Iterable[FrameBatch], channel_count: int, threshold: float) -> Iterator[FrameBatch]:
    """Zero the speech probability of each frame of crosstalk. A frame below `threshold` is not examined.

    An echo path takes a few frames to detect, so undecided frames are delayed by up to `_LOOKAHEAD_FRAMES`.
    """
    paths = defaultdict[tuple[int, int], EchoPath](EchoPath)
    frames = np.zeros((channel_count, _HISTORY_FRAMES, FRAME_SIZE), np.float32)
    probabilities, is_undecided = np.zeros(frames.shape[:2], np.float32), np.zeros(frames.shape[:2], bool)
    pending_count = 0
    for new_frames, new_probabilities in batches:
        frames = np.concatenate([frames[:, -_HISTORY_FRAMES:], new_frames], axis=1)
        rms = frames.std(2)
        is_speech = new_probabilities >= threshold
        is_weak = _find_weak_frames(new_frames, rms[:, _HISTORY_FRAMES:], is_speech)
        probabilities = np.hstack([probabilities[:, -_HISTORY_FRAMES:], new_probabilities * ~is_weak])
        is_undecided = np.hstack([is_undecided[:, -_HISTORY_FRAMES:], np.zeros_like(is_weak)])
        for channel, first in np.argwhere(is_speech & ~is_weak).tolist():
            index = first + _HISTORY_FRAMES
            peaks = rms[:, first : index + 1].max(1) * (np.arange(channel_count) != channel)
            source = int(peaks.argmax())
            max_gain = 1.2 if source < channel else 0.4  # of power; of two equal copies, the first is kept
            if rms[channel, index] ** 2 >= max_gain * peaks[source] ** 2:
                continue
            reference = frames[source, first : index + 1].ravel()
            is_echo = paths[source, channel].is_echo(frames[channel, index], reference, max_gain)
            is_undecided[channel, index] = is_echo is None
            if is_echo:
                recent = slice(index - _LOOKAHEAD_FRAMES, index)
                probabilities[channel, recent] *= ~is_undecided[channel, recent]
                probabilities[channel, index] = 0
        start = _HISTORY_FRAMES - pending_count
        pending_count = int(np.flatnonzero(is_undecided.any(0)[::-1][:_LOOKAHEAD_FRAMES]).max(initial=-1)) + 1
        ready = slice(start, frames.shape[1] - pending_count)
        yield frames[:, ready], probabilities[:, ready]
    if pending_count:
        yield frames[:, -pending_count:], probabilities[:, -pending_count:]


def _find_weak_frames(frames: np.ndarray, rms: np.ndarray, is_speech: np.ndarray) -> np.ndarray:
    """Mask of the frames in which another channel is far louder, and holds speech or the same waveform."""
    loudest = rms.argmax(0), np.arange(rms.shape[1])
    is_copy = np.abs(np.einsum("cft,ft->cf", frames, frames[loudest])) > 0.5 * FRAME_SIZE * rms * rms[loudest]
    return (_CROSSTALK_RATIO * rms < rms[loudest]) & (is_copy | is_speech[loudest])
