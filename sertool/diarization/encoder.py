"""Speaker embeddings of sliding windows, computed with numpy."""

from functools import cache, partial
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from sertool.diarization.tdnn import CONTEXT_FRAMES, STRIDE, compute_frame_features, pool_statistics
from sertool.features.encoder import load_encoder

WEIGHTS_PATH = Path(__file__).with_name("speaker_encoder.safetensors")
_STEP_FRAMES = 4  # output frames of the TDNN
STEP_SAMPLES = _STEP_FRAMES * STRIDE * 256  # 128 ms, at the spectrogram's hop of 256 samples
WINDOW_STEPS = 11  # 1.4 s


class SpeakerEncoder:
    """Immutable, so threads may share one. `weights` holds `INDEX.weight` and `INDEX.bias` for each affine layer."""

    def __init__(self, weights: dict[str, np.ndarray]) -> None:
        self._spectrogram_encoder = load_encoder({"kind": "logmel"}, "cpu")
        self._layers = [
            partial(_apply_affine, weights[f"{index}.weight"].astype("f"), weights[f"{index}.bias"].astype("f"))
            for index in range(len(weights) // 2)
        ]

    def embed_windows(self, samples: np.ndarray) -> np.ndarray:
        """A unit vector for every STEP_SAMPLES, from the window centred there and clipped to the utterance."""
        step_count = max(round(len(samples) / STEP_SAMPLES), 1)
        return self.embed_spectrogram(self._spectrogram_encoder.encode_batch([samples])[0], step_count)

    def embed_spectrogram(self, spectrogram: np.ndarray, step_count: int) -> np.ndarray:
        """As `embed_windows`, from log-Mel frames, which are cropped or padded to `step_count` steps."""
        frame_count = step_count * _STEP_FRAMES * STRIDE
        spectrogram = spectrogram[:frame_count]
        padding = CONTEXT_FRAMES, CONTEXT_FRAMES + frame_count - len(spectrogram)
        padded = np.pad(spectrogram, (padding, (0, 0)), "reflect")
        features = compute_frame_features(padded, self._layers, partial(np.maximum, 0), np)
        features = features.reshape(step_count, _STEP_FRAMES, -1)
        indices = np.arange(step_count)
        windows = (np.abs(indices[:, None] - indices) <= WINDOW_STEPS // 2).astype(np.float32)
        windows /= windows.sum(1, keepdims=True)
        statistics = pool_statistics(windows @ features.mean(1), windows @ np.square(features).mean(1), np)
        return normalize_rows(self._layers[-1](statistics))


def _apply_affine(weight: np.ndarray, bias: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    return inputs @ weight + bias


def normalize_rows(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


@cache
def load_speaker_encoder() -> SpeakerEncoder:
    return SpeakerEncoder(load_file(WEIGHTS_PATH))
