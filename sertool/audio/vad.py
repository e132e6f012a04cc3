"""The speech probability of each 32 ms frame, by Silero VAD."""

from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from sertool.audio.stream import SAMPLE_RATE
from sertool.onnx_session import create_session

FRAME_SIZE = 512
_CONTEXT_SIZE = 64  # samples before each frame that the model also takes
_BATCH_FRAMES = 256
# The model misses very quiet speech, so the input is scaled to bring the recent peak frame to this RMS.
_TARGET_RMS, _MAX_GAIN = 0.1, 100
_PEAK_DECAY = 0.5 ** (FRAME_SIZE / SAMPLE_RATE / 10)  # per frame; a half-life of 10 s
_SILENCE_RATIO, _MARGIN_FRAMES = 0.005, 4  # of the peak RMS
_INITIAL_STATE = [np.zeros((1, 1, 128), np.float32)] * 2  # of the LSTM


@cache
def _load_session() -> Any:
    # Importing the package would set the caller's torch to one thread, so only its model file is used.
    package = Path(find_spec("silero_vad").origin).parent  # type: ignore[union-attr, arg-type]
    return create_session(package / "data/silero_vad_16k_sequence.onnx", thread_count=1)


class SileroVad:
    """Holds the state of one signal at 16 kHz."""

    def __init__(self) -> None:
        self._context, self._peak_rms = np.zeros((1, _CONTEXT_SIZE), np.float32), 0.0
        self._state, self._position, self._state_position = _INITIAL_STATE, 0, 0

    def compute_probabilities(self, frames: np.ndarray) -> np.ndarray:
        """`frames` has the shape (count, FRAME_SIZE), and continues the frames of the previous call."""
        probabilities = np.zeros(len(frames), np.float32)
        contexts = np.concatenate([self._context, frames[:, -_CONTEXT_SIZE:]])
        for offset in range(0, len(frames), _BATCH_FRAMES):
            rms = frames[offset : offset + _BATCH_FRAMES].std(1)
            self._peak_rms = max(self._peak_rms * _PEAK_DECAY ** len(rms), rms.max(), _TARGET_RMS / _MAX_GAIN)
            # A batch's leading and trailing silence is skipped to save time, which resets the state.
            if len(audible := np.flatnonzero(rms > self._peak_rms * _SILENCE_RATIO)):
                first, last = max(audible[0] - _MARGIN_FRAMES, 0), min(audible[-1] + 1 + _MARGIN_FRAMES, len(rms))
                span = slice(offset + first, offset + last)
                state = self._state if self._position + span.start == self._state_position else _INITIAL_STATE
                self._state_position = self._position + span.stop
                inputs = np.concatenate([contexts[span], frames[span]], axis=1)
                inputs = (inputs - inputs.mean()) * np.float32(_TARGET_RMS / self._peak_rms)
                output, *self._state = _load_session().run(None, {"input": inputs, "h": state[0], "c": state[1]})
                probabilities[span] = output.ravel()
        self._context, self._position = contexts[-1:], self._position + len(frames)
        return probabilities
