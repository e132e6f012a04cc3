"""Data augmentation with audiomentations and sertool's own simulations."""

import random
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import audiomentations
import numpy as np
from scipy.signal import oaconvolve

from sertool.audio import simulate
from sertool.audio.files import find_audio_files
from sertool.audio.recording import SILENCE_THRESHOLD, load_audio
from sertool.audio.stream import SAMPLE_RATE
from sertool.errors import SertoolError, UsageError, unknown_name

# In order of application: speaker, room, microphone, telephone line.
_ORDER = "stretch,pitch,voice,shift,room,recorded room,background,ambience,noise,microphone,band,telephone,gain"
PROBABILITIES = dict.fromkeys(_ORDER.split(","), 0.5) | simulate.PROBABILITIES
PROBABILITIES |= {"stretch": 0.7, "shift": 0.8, "recorded room": 0.7, "background": 0.7}
THESIS_TRANSFORMS = ("stretch", "shift")
_MAX_PEAK = 0.99
_MAX_ATTEMPTS = 50


@dataclass(frozen=True)
class Augmenter:
    transforms: tuple[str, ...]
    noises: tuple[str, ...] = ()
    rooms: tuple[str, ...] = ()

    @classmethod
    def of(cls, names: Sequence[str], noise_directory: Path | None, room_directory: Path | None) -> Augmenter:
        public_names = [name for name in PROBABILITIES if name not in ("recorded room", "background")]
        for name in names:
            if name not in public_names:
                raise unknown_name("transform", name, public_names)
        selected = {*(names or THESIS_TRANSFORMS), noise_directory and "background", room_directory and "recorded room"}
        transforms = tuple(name for name in PROBABILITIES if name in selected)
        return cls(transforms, _load_audio_paths(noise_directory), _load_audio_paths(room_directory))

    def __call__(self, samples: np.ndarray, seed: int) -> tuple[np.ndarray, list[str]] | None:
        """The augmented samples and the transforms that changed them, or None if no attempt changes the clip."""
        random.seed(seed)  # audiomentations draws from both global generators
        np.random.seed(seed % 2**32)
        for _ in range(_MAX_ATTEMPTS):
            output, applied = samples, list[str]()
            for name in [name for name in self.transforms if random.random() < PROBABILITIES[name]]:
                with warnings.catch_warnings(action="ignore"):  # about resampling and silent noise
                    candidate = self._apply_transform(name, output)
                is_valid = np.isfinite(candidate).all() and np.ptp(candidate) > SILENCE_THRESHOLD
                if is_valid and not np.array_equal(candidate, output):
                    output, applied = candidate, [*applied, name]
            output = output * min(1, _MAX_PEAK / np.abs(output).max())
            min_change = 0.01 * np.abs(samples).max()
            if applied and (len(output) != len(samples) or np.abs(output - samples).max() > min_change):
                return output, applied
        return None

    def _apply_transform(self, name: str, samples: np.ndarray) -> np.ndarray:
        if name in simulate.SIMULATIONS:
            return simulate.SIMULATIONS[name](samples, _create_rng())
        if name not in ("background", "recorded room"):
            return _create_transform(name)(samples, SAMPLE_RATE)
        # sertool's own decoder reads these, as it supports more formats than audiomentations.
        recording = _load_cached_samples(random.choice(self.noises if name == "background" else self.rooms))
        if name == "recorded room":
            return oaconvolve(samples, recording / np.linalg.norm(recording))[: len(samples)]
        offset = random.randrange(max(len(recording) - len(samples), 1))
        noise = recording.take(np.arange(len(samples)) + offset, mode="wrap")
        return simulate.mix_noise(samples, noise, _create_rng())


def _create_rng() -> np.random.Generator:
    return np.random.default_rng(random.getrandbits(64))


@lru_cache(maxsize=16)
def _load_cached_samples(path: str) -> np.ndarray:
    return load_audio(path, min_seconds=0).samples


def _load_audio_paths(directory: Path | None) -> tuple[str, ...]:
    if directory is None:
        return ()
    if not directory.is_dir():
        raise UsageError(f"{directory}: not a directory")
    paths = tuple(str(path.absolute()) for path in find_audio_files(directory))
    if not paths:
        raise SertoolError(f"{directory}: no audio files in this directory")
    for path in paths:
        _load_cached_samples(path)
    return paths


@cache
def _create_transform(name: str) -> Any:
    factories = {
        # The default keeps the length by truncating a slowed clip.
        "stretch": lambda: audiomentations.TimeStretch(0.8, 1.25, leave_length_unchanged=False, p=1),
        "pitch": lambda: audiomentations.PitchShift(-2, 2, p=1),
        "shift": lambda: audiomentations.Shift(-0.5, 0.5, p=1),
        "noise": lambda: audiomentations.AddColorNoise(10, 35, -6, 0, p=1),
        "band": lambda: audiomentations.Compose(
            [audiomentations.HighPassFilter(50, 400, p=1), audiomentations.LowPassFilter(3000, 7000, p=1)]
        ),
        "gain": lambda: audiomentations.Gain(-12, 12, p=1),
    }
    return factories[name]()
