"""What a subspace method is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy import sparse

from sertool.subspace.apply import unit_rows
from sertool.subspace.graphs import laplacian, neighbour_graph

Classifier = dict[str, np.ndarray]  # the arrays that `apply.class_scores` reads


@dataclass(frozen=True)
class Problem:
    """Scaled clips as rows, the source's first. Only those have labels."""

    clips: np.ndarray
    labels: np.ndarray
    rivals: np.ndarray | None = None  # the classes that each source clip speaks against, if not all
    _target_laplacians: dict[int, sparse.csr_array] = field(default_factory=dict, repr=False, compare=False)

    @property
    def source_count(self) -> int:
        return len(self.labels)

    @property
    def target_count(self) -> int:
        return len(self.clips) - len(self.labels)

    @property
    def class_count(self) -> int:
        return int(self.labels.max()) + 1

    @property
    def source(self) -> np.ndarray:
        return self.clips[: self.source_count]

    @property
    def target(self) -> np.ndarray:
        return self.clips[self.source_count :]

    def target_laplacian(self, neighbours: int) -> sparse.csr_array:
        """Of the target's neighbour graph. The search is slow, so folds of the source share its result."""
        if neighbours not in self._target_laplacians:
            self._target_laplacians[neighbours] = laplacian(neighbour_graph(self.target, neighbours))
        return self._target_laplacians[neighbours]

    def with_clips(self, clips: np.ndarray) -> Problem:
        return Problem(clips, self.labels, self.rivals)

    def at_unit_length(self) -> Problem:
        return self.with_clips(unit_rows(self.clips))

    def with_source_rows(self, kept: np.ndarray) -> Problem:
        rivals = None if self.rivals is None else self.rivals[kept]
        return Problem(
            np.concatenate([self.source[kept], self.target]), self.labels[kept], rivals, self._target_laplacians
        )


@dataclass(frozen=True)
class Subspace:
    projection: np.ndarray  # features x dimensions
    source_projection: np.ndarray | None = None  # if it differs from the target's
    train_classifier: Callable[[Problem], Classifier] | None = None  # on projected clips; None for the linear SVM
    curve: list[float] = field(default_factory=list)
