"""TCA, JDA, BDA and TJM: keep the variance and close the gaps between means, with a linear kernel K.

Each takes the leading generalised eigenvectors of K H K against K M K + λR. M has rank C + 1 at most and R is diagonal,
so neither M nor H is built, and Lanczos finds only the vectors wanted. The vectors are scaled to length 1: that, and
not the constraint in the papers, is what gives their published tables.
"""

import numpy as np

from sertool.methods.subspace_settings import BdaSettings, JdaSettings, TcaSettings, TjmSettings
from sertool.subspace.apply import squared_lengths
from sertool.subspace.classifiers import nearest_labels
from sertool.subspace.discrepancy import scatter, unit_gap_contrasts
from sertool.subspace.memory import require_clip_matrices, require_feature_matrices
from sertool.subspace.problem import Problem, Subspace
from sertool.subspace.spectral import Product, principal_axes, symmetric_product, unit_columns, widest_directions

EVEN_BALANCE = 0.5


def learn_tca(problem: Problem, settings: TcaSettings) -> Subspace:
    return _match_means(problem, settings, rounds=1, balance=0)


def learn_jda(problem: Problem, settings: JdaSettings) -> Subspace:
    return _match_means(problem, settings, settings.rounds, EVEN_BALANCE)


def learn_bda(problem: Problem, settings: BdaSettings) -> Subspace:
    return _match_means(problem, settings, settings.rounds, settings.balance)


def learn_tjm(problem: Problem, settings: TjmSettings) -> Subspace:
    # Each source clip gets its own penalty, so this kernel cannot be shrunk to the rank of the data.
    require_clip_matrices(len(problem.clips), 4)
    kernel = problem.clips @ problem.clips.T
    gaps = kernel @ unit_gap_contrasts(problem, None, 0)
    spread = symmetric_product(scatter(kernel))
    penalty = np.ones(len(kernel))
    count = min(settings.dimensions, problem.clips.shape[1])
    for _ in range(settings.rounds):
        directions = unit_columns(widest_directions(spread, settings.regularization * penalty, gaps, count))
        source_rows = directions[: problem.source_count]
        penalty[: problem.source_count] = 1 / np.sqrt(squared_lengths(source_rows) + np.finfo(float).eps)
    return Subspace(problem.clips.T @ directions)


def kernel_basis(clips: np.ndarray) -> np.ndarray:
    """B such that `clips @ B` stands in for the linear kernel: it gives the same embedding, in fewer columns."""
    # Up to here the kernel itself is cheaper than the eigenvectors that would shrink it.
    if len(clips) <= 1.5 * clips.shape[1]:
        return clips.T
    axes = principal_axes(clips)
    return axes * np.linalg.norm(clips @ axes, axis=0)


def _match_means(problem: Problem, settings: TcaSettings, rounds: int, balance: float) -> Subspace:
    basis = kernel_basis(problem.clips)
    require_feature_matrices(basis.shape[1], 4)
    kernel = problem.clips @ basis
    penalty = np.full(kernel.shape[1], float(settings.regularization))
    # Forming K H K pays unless it is used for one round only and K is the symmetric kernel itself.
    is_lazy = rounds == 1 and kernel.shape[1] == len(kernel)
    spread = _lazy_spread(kernel) if is_lazy else symmetric_product(scatter(kernel))

    guesses = None
    for remaining in reversed(range(rounds)):
        gaps = kernel.T @ unit_gap_contrasts(problem, guesses, balance)
        directions = unit_columns(widest_directions(spread, penalty, gaps, settings.dimensions))
        if remaining:
            previous, guesses = guesses, nearest_labels(problem.with_clips(kernel @ directions).at_unit_length())
            if previous is not None and np.array_equal(previous, guesses):
                break
    return Subspace(basis @ directions)


def _lazy_spread(kernel: np.ndarray) -> Product:
    multiply = symmetric_product(kernel)

    def spread(columns: np.ndarray) -> np.ndarray:
        halfway = multiply(columns)
        return multiply(halfway - halfway.mean(axis=0))

    return spread
