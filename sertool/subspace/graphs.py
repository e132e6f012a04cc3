"""Sparse graphs over clips. Distances are taken in blocks of rows, so nothing is n x n."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from scipy import sparse

from sertool.cores import core_count
from sertool.subspace.apply import squared_lengths
from sertool.subspace.spectral import blas_threads

_BLOCK_ENTRIES = 1 << 19
_FEWEST_ROWS = 128  # with fewer, a product spends its time reading the other points


def scan_distances(points: np.ndarray, others: np.ndarray, visit: Callable[[np.ndarray, np.ndarray], None]) -> None:
    """Call `visit`, on several threads, with row numbers and the squared distances from those points to the others."""
    # Two more columns fold the squared lengths into the product, which saves two passes over each block.
    left = np.column_stack([-2 * points, squared_lengths(points), np.ones(len(points), points.dtype)])
    right = np.vstack([others.T, np.ones(len(others), others.dtype), squared_lengths(others)])
    step = max(_FEWEST_ROWS, _BLOCK_ENTRIES // len(others))
    blocks = np.array_split(np.arange(len(points)), len(points) // step + 1)
    with blas_threads(1), ThreadPoolExecutor(core_count()) as pool:
        list(pool.map(lambda rows: visit(rows, left[rows] @ right), blocks))


def nearest(points: np.ndarray, others: np.ndarray | None, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Indices and squared distances, nearest first, of at most `count` others (None: the other points)."""
    count = min(count, len(points) - 1 if others is None else len(others))
    indices, distances = np.empty((len(points), count), np.int64), np.empty((len(points), count))

    def choose(rows: np.ndarray, block: np.ndarray) -> None:
        if others is None:
            block[np.arange(len(rows)), rows] = np.inf
        chosen = block.argmin(axis=1)[:, None] if count == 1 else np.argpartition(block, count - 1, axis=1)[:, :count]
        lengths = np.take_along_axis(block, chosen, axis=1)
        order = lengths.argsort(axis=1)
        indices[rows], distances[rows] = np.take_along_axis(chosen, order, 1), np.take_along_axis(lengths, order, 1)

    scan_distances(points, points if others is None else others, choose)
    return indices, distances


def link_matrix(indices: np.ndarray, weights: np.ndarray, size: int) -> sparse.csr_array:
    """Row i has `weights[i]` in the columns `indices[i]`."""
    rows, places = np.nonzero(weights)
    return sparse.csr_array((weights[rows, places], (rows, indices[rows, places])), shape=(len(indices), size))


def neighbour_graph(points: np.ndarray, count: int) -> sparse.csr_array:
    """1 between two points if either is among the other's nearest."""
    indices, _ = nearest(points.astype(np.float32), None, count)  # twice as fast, and only the order is used
    links = link_matrix(indices, np.ones(indices.shape), len(points))
    return links.maximum(links.T)


def laplacian(links: sparse.csr_array) -> sparse.csr_array:
    """L such that tr(Zᵀ L Z) is half the sum of links[i, j] ‖z_i - z_j‖²."""
    symmetric = (links + links.T) / 2
    return sparse.csr_array(sparse.diags_array(symmetric.sum(axis=1)) - symmetric)
