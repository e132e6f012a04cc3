"""The eigenproblems and factorisations that the methods share."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache

import numpy as np
from scipy.linalg import blas, eigh, svd
from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh
from threadpoolctl import ThreadpoolController

from sertool.subspace.memory import require_feature_matrices

Product = Callable[[np.ndarray], np.ndarray]  # a symmetric matrix, as what it does to columns
_NEGLIGIBLE = 1e-12  # of the largest eigenvalue
_SPARSITY_SMOOTHING = 1e-8
# numpy and scipy each bring a BLAS whose idle threads spin. Small products that alternate between them crawl.
_LARGEST_ON_ONE_THREAD = 4096
_blas = cache(ThreadpoolController)


def blas_threads(most: int | None) -> AbstractContextManager[object]:
    return _blas().limit(limits=most)


def principal_axes(clips: np.ndarray, *, count: int | None = None, variance: float = 1.0) -> np.ndarray:
    """Leading right singular vectors as columns, from the smaller Gram matrix. Never more than the rank."""
    require_feature_matrices(min(clips.shape), 4)
    is_wide = clips.shape[0] < clips.shape[1]
    gram = clips @ clips.T if is_wide else clips.T @ clips
    if count is None:
        values, vectors = eigh(gram, driver="evd", overwrite_a=True, check_finite=False)
        values, vectors = values[::-1], vectors[:, ::-1]
        count = int((values > _NEGLIGIBLE * values[0]).sum())
        if variance < 1:
            count = min(count, int(np.searchsorted(np.cumsum(values), variance * values.sum())) + 1)
        values, vectors = values[:count], np.ascontiguousarray(vectors[:, :count])
    else:
        values, vectors = leading_eigenpairs(symmetric_product(gram), len(gram), count)
    return clips.T @ (vectors / np.sqrt(values)) if is_wide else vectors


def symmetric_product(matrix: np.ndarray) -> Product:
    """Lanczos spends its time reading the matrix, and symv reads only half."""
    by_columns = np.asfortranarray(matrix.T)

    def multiply(columns: np.ndarray) -> np.ndarray:
        return blas.dsymv(1.0, by_columns, columns[:, 0])[:, None] if columns.shape[1] == 1 else matrix @ columns

    return multiply


def leading_eigenpairs(
    multiply: Product, size: int, count: int, tolerance: float = 1e-8
) -> tuple[np.ndarray, np.ndarray]:
    """The eigenvalues of largest magnitude, in falling order, and their vectors. Those that are zero are left out."""
    found = _lanczos(multiply, size, count, tolerance) if size > 4 * count + 40 else None
    values, vectors = found or eigh(multiply(np.eye(size)), driver="evd")
    order = np.argsort(-np.abs(values), kind="stable")[:count]
    order = order[np.abs(values[order]) >= _NEGLIGIBLE * np.abs(values[order[0]])]
    return values[order], vectors[:, order]


def _lanczos(multiply: Product, size: int, count: int, tolerance: float) -> tuple[np.ndarray, np.ndarray] | None:
    operator = LinearOperator((size, size), lambda vector: multiply(vector.reshape(-1, 1)), dtype=np.float64)
    start = np.random.default_rng(0).standard_normal(size)
    try:
        with blas_threads(1 if size <= _LARGEST_ON_ONE_THREAD else None):
            values, vectors = eigsh(operator, count, v0=start, tol=tolerance, maxiter=100)
    except ArpackError:
        return None
    # Past the rank ARPACK restarts from vectors that we cannot seed, so the dense solver takes over.
    return (values, vectors) if np.abs(values).min() > _NEGLIGIBLE * np.abs(values).max() else None


def widest_directions(spread: Product, penalty: np.ndarray, gaps: np.ndarray, count: int) -> np.ndarray:
    """The leading generalised eigenvectors of `spread` against diag(penalty) + gaps gapsᵀ.

    The second matrix is diagonal plus low rank, so its inverse square root costs no factorisation.
    """
    weights = penalty[:, None] ** -0.5
    axes, lengths, _ = np.linalg.svd(weights * gaps, full_matrices=False)
    shrunk = axes * (1 - 1 / np.sqrt(1 + lengths**2))

    def shrink(columns: np.ndarray) -> np.ndarray:
        return columns - shrunk @ (axes.T @ columns)

    _, vectors = leading_eigenpairs(lambda v: shrink(weights * spread(weights * shrink(v))), len(penalty), count)
    return weights * shrink(vectors)


def unit_columns(matrix: np.ndarray) -> np.ndarray:
    return matrix / np.linalg.norm(matrix, axis=0)


def polar(matrix: np.ndarray) -> np.ndarray:
    """The matrix with orthonormal columns Q that maximises tr(Qᵀ matrix)."""
    values, vectors = np.linalg.eigh(matrix.T @ matrix)
    # The Gram matrix is several times quicker than an SVD, but squares the condition number.
    if values[0] > 1e-6 * values[-1]:
        return matrix @ ((vectors / np.sqrt(values)) @ vectors.T)
    left, _, right = svd(matrix, full_matrices=False, lapack_driver="gesvd")
    return left @ right


def smoothed_row_lengths(matrix: np.ndarray) -> np.ndarray:
    """They sum to the l2,1 norm, whose tangent bound weights each squared row by 1 / (2 length)."""
    return np.sqrt((matrix**2).sum(axis=1) + _SPARSITY_SMOOTHING)
