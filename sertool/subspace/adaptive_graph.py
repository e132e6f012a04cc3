"""UTCL's graph: each clip shares a weight of 1 among the clips nearest to it in the subspace."""

import math

import numpy as np
from scipy import sparse

from sertool.subspace.graphs import link_matrix, nearest

_LARGEST_GROUP = 4000


class AdaptiveGraph:
    """Minimises ½ Σ s_ij ‖z_i - z_j‖² + evenness Σ s_ij² over rows that sum to 1 and have few links.

    `evenness` is the slides' λ / γ. It is set once, to leave about `neighbours` links a row: changing it would change
    the objective. Large corpora are dealt into groups, also once, and linked within them, so that the time of a search
    grows with the clips and not with their square.
    """

    def __init__(self, points: np.ndarray, source_count: int, neighbours: int, cross_only: bool) -> None:
        self._most_links = max(30, 6 * neighbours)
        shuffled = np.random.default_rng(0).permutation(len(points))
        sides = [shuffled[shuffled < source_count], shuffled[shuffled >= source_count]] if cross_only else [shuffled]
        group_count = math.ceil(min(map(len, sides)) / _LARGEST_GROUP)
        groups = [[side[group::group_count] for side in sides] for group in range(group_count)]
        # Clips, and those that they may link to: the group's other side or, if it has only one, that side itself.
        self._searches = [search for group in groups for search in zip(group, reversed(group), strict=True)]
        margins = []
        for rows, columns in self._searches:
            _, distances = self._nearest(points, rows, columns)
            kept = min(neighbours, distances.shape[1] - 1)
            margins.append(kept * distances[:, kept] - distances[:, :kept].sum(axis=1))
        self.evenness = max(float(np.concatenate(margins).mean()) / 4, 1e-9)  # duplicate clips would give 0

    def best_links(self, points: np.ndarray) -> sparse.csr_array:
        parts = []
        for rows, columns in self._searches:
            indices, distances = self._nearest(points, rows, columns)
            weights = onto_simplex((distances[:, :1] - distances) / (4 * self.evenness))
            parts.append(link_matrix(columns[indices], weights, len(points)))
        return sparse.vstack(parts, format="csr")[np.concatenate([rows for rows, _ in self._searches]).argsort()]

    def _nearest(self, points: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return nearest(points[rows], None if rows is columns else points[columns], self._most_links)


def onto_simplex(falling: np.ndarray) -> np.ndarray:
    """The nearest non-negative rows that sum to 1. Each row must be in falling order."""
    thresholds = (falling.cumsum(axis=1) - 1) / np.arange(1, falling.shape[1] + 1)
    return np.maximum(falling - thresholds.max(axis=1, keepdims=True), 0)
