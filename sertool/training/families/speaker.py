"""`pretrain --backbone tdnn`: trains the speaker encoder that diarization uses."""

from typing import Any

import numpy as np
import torch

from sertool.device import choose_device, use_deterministic_algorithms
from sertool.diarization.augmentation import WARP_FACTORS, simulate_channel, warp_frequencies
from sertool.models.emotion_model import NetworkWeights
from sertool.neural import ranks
from sertool.neural.batches import Batch, Examples, Sampler, to_device
from sertool.neural.loop import Training
from sertool.neural.state import to_arrays
from sertool.training.data import FitResult, TrainingData

_CROP_FRAMES = 87  # 1.4 s
_SPEECH_RANGE = 3 * np.log(10)  # 30 dB under a clip's peak


class SpeakerSampler(Sampler):
    """Draws augmented crops. Speaker `s` under warp factor `w` has the label `w * speaker_count + s`."""

    def __init__(self, examples: Examples, device: torch.device) -> None:
        super().__init__(examples, None, device)
        frame_counts = np.array([len(spectrogram) for spectrogram in examples.inputs])
        speaker_frame_counts = np.bincount(examples.labels, frame_counts)
        self.speaker_count = len(speaker_frame_counts)
        # A speaker's share grows with the square root of their audio, which ranges from seconds to an hour.
        self.cumulative_weights = np.cumsum(frame_counts / np.sqrt(speaker_frame_counts[examples.labels]))

    def draw(self, size: int, source_count: int, random: np.random.Generator) -> Batch:
        rows = self.cumulative_weights.searchsorted(random.random(size) * self.cumulative_weights[-1])
        warp_indices = random.integers(len(WARP_FACTORS), size=size)
        crops = [
            simulate_channel(warp_frequencies(crop_speech(spectrogram, random), WARP_FACTORS[warp_index]), random)
            for spectrogram, warp_index in zip(self.examples.inputs[rows], warp_indices, strict=True)
        ]
        labels = warp_indices * self.speaker_count + self.examples.labels[rows]
        return Batch(to_device(np.stack(crops), self.device), to_device(labels, self.device), 1, labels, random)


def crop_speech(spectrogram: Any, random: np.random.Generator) -> np.ndarray:
    """A random crop between the clip's silent ends. Shorter speech is repeated."""
    frames = spectrogram[:]
    peaks = frames.max(1)
    speech_indices = np.flatnonzero(peaks > peaks.max() - _SPEECH_RANGE)
    frames = frames[max(speech_indices[0] - 4, 0) : speech_indices[-1] + 5]
    start = random.integers(len(frames) - _CROP_FRAMES + 1 if len(frames) >= _CROP_FRAMES else len(frames))
    return frames[(start + np.arange(_CROP_FRAMES)) % len(frames)]


def fit(data: TrainingData) -> FitResult:
    examples = Examples(data.features, data.labels, data.groups.corpora, data.groups.speakers)
    class_count = len(WARP_FACTORS) * data.class_count
    with ranks.joined(choose_device(data.device)) as device, use_deterministic_algorithms(device):
        training = Training("tdnn", data.recipe.settings, examples, class_count, data.seed, device, trunk=data.trunk)
        training.sampler = SpeakerSampler(examples, device)
        weights = to_arrays(training.run(None, data.checkpoints).state_dict())
    weights |= {name: weights[name][: data.class_count] for name in ("head.weight", "head.bias")}  # the unwarped voices
    return FitResult(NetworkWeights(weights), {name: y for name, y in training.state.curve.items() if y}, [])
