"""What a family of methods is given to learn from, and what it gives back."""

import zlib
from dataclasses import dataclass, field

import numpy as np

from sertool.adaptation.offsets import SourceStatistics
from sertool.adaptation.sources import CentredSources
from sertool.balance import balanced_weights, build_class_mask, compute_source_weights
from sertool.formats.checkpoint import CheckpointFile
from sertool.formats.shards import digest
from sertool.formats.store import FeatureSettings, Store
from sertool.methods.recipe import Recipe
from sertool.models.emotion_model import NetworkWeights, SubspaceWeights
from sertool.ridge import LinearModel, compute_ood_score
from sertool.scoring.splits import SampleGroups, Split, numbered


@dataclass(frozen=True)
class Unlabelled:
    """A target corpus as a method sees it. There is no field for labels."""

    features: np.ndarray
    speaker_ids: list[str]

    @classmethod
    def from_store(cls, store: Store) -> Unlabelled:
        originals = store.where(lambda clip: not clip.parent)
        return cls(originals.features, [clip.speaker_id for clip in originals.clips])

    def fingerprint(self) -> str:
        return digest([self.speaker_ids, zlib.crc32(np.ascontiguousarray(self.features).data)])


@dataclass(frozen=True)
class TrainingData:
    recipe: Recipe
    features: np.ndarray
    labels: np.ndarray
    groups: SampleGroups
    folds: list[Split]
    seed: int
    device: str
    centred: CentredSources | None = None  # set when `features` have had their offsets removed
    target: np.ndarray | None = None
    trunk: dict[str, np.ndarray] | None = None  # from `pretrain`
    checkpoints: CheckpointFile | None = None

    @property
    def class_count(self) -> int:
        return int(self.labels.max()) + 1

    @property
    def class_mask(self) -> np.ndarray:
        return (
            build_class_mask(self.labels, self.groups.corpora, self.class_count) | self.groups.assumed_neutral[:, None]
        )

    @property
    def sample_weights(self) -> np.ndarray:
        return compute_source_weights(self.labels, self.groups.corpora, self.groups.assumed_neutral)

    def compute_held_out_ood_scores(self, gain: np.ndarray) -> list[np.ndarray]:
        """Of each fold's validation vectors, relative to its training mean and the whole model's `gain`."""
        scores = []
        for train_indices, validation_indices in self.folds:
            weights = np.zeros(len(self.labels), np.float32)
            weights[train_indices] = balanced_weights(self.labels[train_indices], self.groups.corpora[train_indices])
            standardizer = LinearModel(weights @ self.features / len(train_indices), gain)
            scores.append(compute_ood_score(standardizer.standardize(self.features[validation_indices])))
        return scores


@dataclass(frozen=True)
class FitResult:
    classifier: LinearModel | NetworkWeights | SubspaceWeights
    curve: dict[str, list[float]]
    # The scores that source clips got from a fit without them, which calibrate the probabilities.
    held_out: list[np.ndarray]  # for each fold, or for `held_out_rows`
    held_out_rows: np.ndarray | None = None
    source_statistics: SourceStatistics | None = None  # lets `adapt` find a target's offset without the sources
    speaker_subspace: np.ndarray | None = None  # lets it learn from fewer labels
    features: FeatureSettings | None = None  # from a family that fine-tunes the encoder
    lora_weights: dict[str, np.ndarray] = field(default_factory=dict)
    ood_scores: list[np.ndarray] | None = None  # of the held-out clips, if the model uses OOD scaling


def build_sample_groups(store: Store, corpus_order: list[str]) -> SampleGroups:
    hashes = {clip.id: audio for clip, audio in zip(store.clips, store.hashes, strict=True)}
    return SampleGroups(
        corpora=np.array([corpus_order.index(clip.corpus) for clip in store.clips]),
        speakers=numbered([clip.speaker_id for clip in store.clips]),
        audio=numbered([hashes.get(name := clip.parent or clip.id, name) for clip in store.clips]),
        original=np.array([not clip.parent for clip in store.clips]),
        assumed_neutral=np.array([clip.assumed_neutral for clip in store.clips]),
    )
