"""`--normalize`: removing the offsets of corpora or speakers from features, in training and in use."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from sertool.adaptation.offsets import SourceStatistics, TargetOffsets, estimate_target_offsets

_MAX_DOMINANCE = 0.25  # of the commonest class, from equal shares (0) to having every clip (1)


@dataclass(frozen=True)
class _Shifted:
    """A spectrogram with one offset added to every frame as it is read."""

    frames: Any
    shift: np.ndarray

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, span: slice) -> np.ndarray:
        return self.frames[span] + self.shift


def as_vectors(features: np.ndarray) -> np.ndarray:
    """A spectrogram is represented by its mean spectrum."""
    return features if features.ndim == 2 else np.stack([frames[:].mean(0) for frames in features])


def shift_features(features: np.ndarray, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """The features, changed as their vectors were."""
    return after if features.ndim == 2 else np.fromiter(map(_Shifted, features, after - before, strict=True), object)


@dataclass(frozen=True)
class Normalizer:
    by: str  # "corpus" or "speaker"
    statistics: SourceStatistics
    target_offsets: TargetOffsets | None = None  # stored, so that one clip can be scored alone
    speakers: list[str] = field(default_factory=list)  # in the order of `target_offsets.offsets`

    def fit_target(self, vectors: np.ndarray, speaker_ids: list[str]) -> Normalizer:
        adapted = replace(self, speakers=sorted(set(speaker_ids)) if self.by == "speaker" else [])
        groups = adapted.find_speaker_indices(speaker_ids).clip(0)
        return replace(
            adapted, target_offsets=estimate_target_offsets(self.statistics, vectors, groups, self.by == "corpus")
        )

    @property
    def has_dominant_class(self) -> bool:
        """An offset cannot then be told from that emotion, and adapting would do more harm than good."""
        assert self.target_offsets
        mix = self.target_offsets.class_priors.mean(0)
        return bool(mix.max() - 1 / len(mix) > _MAX_DOMINANCE * (1 - 1 / len(mix)))

    def disable_offsets(self) -> Normalizer:
        """Changes no clip, and keeps the estimated mix."""
        assert self.target_offsets
        offsets, scale = self.statistics.mean[None], np.ones_like(self.statistics.mean)
        return replace(self, target_offsets=replace(self.target_offsets, offsets=offsets, scale=scale), speakers=[])

    def find_speaker_indices(self, speaker_ids: list[str]) -> np.ndarray:
        """Each speaker's row in `target_offsets`. An unknown speaker gets the last."""
        rows = {voice: row for row, voice in enumerate(self.speakers)}
        return np.array([rows.get(voice, -1) for voice in speaker_ids])

    def __call__(self, features: np.ndarray, speaker_ids: list[str], refit: bool = False) -> np.ndarray:
        """One corpus's features without their offsets: the stored ones, or else those estimated from these clips."""
        vectors = as_vectors(features)
        fitted = self.fit_target(vectors, speaker_ids) if refit or not self.target_offsets else self
        assert fitted.target_offsets
        return shift_features(
            features,
            vectors,
            fitted.target_offsets.apply(self.statistics, vectors, fitted.find_speaker_indices(speaker_ids)),
        )
