"""Training batches: an equal share from each domain, with the classes balanced inside it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from sertool.balance import balanced_weights
from sertool.errors import SertoolError

_SPEAKER_GROUPS = 3


@dataclass(frozen=True)
class Examples:
    inputs: np.ndarray  # (clips, width), or for each clip a spectrogram that can be sliced
    labels: np.ndarray
    corpora: np.ndarray  # numbered in the order in which IDCL brings them in
    speakers: np.ndarray
    rivals: np.ndarray | None = None  # the classes that each clip is judged among, if not all

    def take(self, rows: np.ndarray) -> Examples:
        return Examples(*(None if column is None else column[rows] for column in vars(self).values()))  # type: ignore[arg-type]

    def weights(self) -> np.ndarray:
        return balanced_weights(self.labels, self.corpora) / len(self.labels)


@dataclass(frozen=True)
class Batch:
    inputs: torch.Tensor
    labels: torch.Tensor
    domains: int  # equal runs of rows, in random order
    host_labels: np.ndarray  # reading `labels` back would stall a GPU
    random: np.random.Generator  # for the method's own draws
    rivals: torch.Tensor | None = None


def to_device(array: np.ndarray, device: torch.device) -> torch.Tensor:
    """From pinned memory the copy is queued, so the host reads the next batch while the GPU works on this one."""
    tensor = torch.from_numpy(array)
    return (tensor.pin_memory() if device.type == "cuda" else tensor).to(device, non_blocking=True)


def joining_steps(source_count: int, steps: int) -> list[int]:
    """IDCL: the step at which each source joins."""
    return [source * (steps // 3) // max(source_count - 1, 1) for source in range(source_count)]


class Sampler:
    """`split` is what the domains are: "corpus", "speaker", "pooled", "auto" (MLDG's choice), or None for no need."""

    def __init__(self, examples: Examples, split: str | None, device: torch.device, view: Any = None) -> None:
        self.examples, self.split, self.device, self.view = examples, split, device, view
        self.weights = examples.weights()
        self.corpora = [self._domain(examples.corpora == corpus) for corpus in np.unique(examples.corpora)]
        self.vectors = torch.from_numpy(examples.inputs).to(device) if examples.inputs.ndim == 2 else None
        if split == "corpus" and len(self.corpora) < 2:
            raise SertoolError("mldg needs two source corpora to split by corpus; use --set split=speaker")
        by_speaker = split == "speaker" or (split == "auto" and len(self.corpora) < 2)
        if by_speaker and len(np.unique(examples.speakers)) < 2:
            raise SertoolError("mldg needs two source corpora or two speakers; with one, use --set split=pooled")

    def _domain(self, members: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows = np.flatnonzero(members)
        return rows, np.cumsum(self.weights[rows])

    def _domains(self, source_count: int, random: np.random.Generator) -> list[tuple[np.ndarray, np.ndarray]]:
        corpora = self.corpora[:source_count]
        if self.split is None or (self.split in ("corpus", "auto") and len(corpora) > 1):
            return [corpora[index] for index in random.permutation(len(corpora))]
        joined = np.zeros(len(self.weights), bool)
        joined[np.concatenate([rows for rows, _ in corpora])] = True
        speakers = random.permutation(np.unique(self.examples.speakers[joined]))
        if self.split == "pooled" or len(speakers) < 2:
            return [self._domain(joined)] * _SPEAKER_GROUPS
        groups = np.array_split(speakers, min(_SPEAKER_GROUPS, len(speakers)))
        return [self._domain(joined & np.isin(self.examples.speakers, group)) for group in groups]

    def draw(self, size: int, source_count: int, random: np.random.Generator) -> Batch:
        """A batch from the first `source_count` corpora."""
        domains = self._domains(source_count, random)
        share = max(size // len(domains), 2)
        rows = np.concatenate([rows[total.searchsorted(random.random(share) * total[-1])] for rows, total in domains])
        if self.vectors is not None:
            inputs = self.vectors.index_select(0, to_device(rows, self.device))
        else:
            crops = [self.view(clip, random) for clip in self.examples.inputs[rows]]
            inputs = to_device(np.stack(crops), self.device)
        labels = self.examples.labels[rows]
        rivals = None if self.examples.rivals is None else to_device(self.examples.rivals[rows], self.device)
        return Batch(inputs, to_device(labels, self.device), len(domains), labels, random, rivals)
