"""Discriminative transfer feature and label consistency (2020), reconstructed from a summary of its code.

Each round is JDA with a graph of each clip's hardest pairs, and then a classifier that is smooth over the target
corrects the target's guessed labels.
"""

from functools import partial

import numpy as np
from scipy import sparse
from scipy.linalg import eigh, lu_factor, lu_solve
from scipy.special import expit

from sertool.balance import balanced_weights
from sertool.methods.subspace_settings import DtlcSettings
from sertool.subspace.apply import class_scores
from sertool.subspace.classifiers import nearest_labels, train_svm
from sertool.subspace.discrepancy import scatter, unit_gap_contrasts
from sertool.subspace.graphs import laplacian, link_matrix, scan_distances
from sertool.subspace.matching import EVEN_BALANCE, kernel_basis
from sertool.subspace.memory import require_feature_matrices
from sertool.subspace.problem import Classifier, Problem, Subspace
from sertool.subspace.spectral import leading_eigenpairs, unit_columns

_SMOOTHNESS_CHOICES = np.logspace(-5, 5, 11)
_RIDGE = 0.01


def learn_dtlc(problem: Problem, settings: DtlcSettings) -> Subspace:
    basis = kernel_basis(problem.clips)
    require_feature_matrices(basis.shape[1], 8)
    kernel = problem.clips @ basis
    values, vectors = eigh(scatter(kernel), driver="evd")
    spread_root = vectors * np.sqrt(np.maximum(values, 0))
    source_pairs = hardest_pairs(problem.source, problem.labels)

    guesses = None
    for _ in range(settings.rounds):
        gaps = kernel.T @ unit_gap_contrasts(problem, guesses, EVEN_BALANCE)
        cost = gaps @ gaps.T + settings.regularization * np.eye(len(gaps))
        if guesses is not None and settings.alpha:
            pairs = laplacian(sparse.block_diag([source_pairs, hardest_pairs(problem.target, guesses)], format="csr"))
            cost += settings.alpha / (np.linalg.norm(pairs.data) or 1) * (kernel.T @ (pairs @ kernel))
        directions = _cheapest_directions(cost, spread_root, settings.dimensions)
        embedded = problem.with_clips(kernel @ directions).at_unit_length()
        previous = guesses
        if settings.refine:
            guesses = class_scores(refined_classifier(embedded, settings), embedded.target).argmax(axis=1)
        else:
            guesses = nearest_labels(embedded)
        if previous is not None and np.array_equal(previous, guesses):
            break
    train = partial(refined_classifier, settings=settings) if settings.refine else None
    return Subspace(basis @ directions, train_classifier=train)


def hardest_pairs(points: np.ndarray, labels: np.ndarray) -> sparse.csr_array:
    """+1 from each point to the farthest of its class, and -1 to the nearest of another class."""
    indices = np.empty((len(points), 2), np.int64)
    order = labels.argsort(kind="stable")  # each class becomes one run of columns
    starts, ends = labels[order].searchsorted(labels), labels[order].searchsorted(labels, "right")

    def choose(rows: np.ndarray, block: np.ndarray) -> None:
        for row, distances in zip(rows, block, strict=True):
            own_class = distances[starts[row] : ends[row]]
            indices[row, 0] = order[starts[row] + own_class.argmax()]
            own_class[:] = np.inf
        indices[rows, 1] = order[block.argmin(axis=1)]

    single = points.astype(np.float32)
    scan_distances(single, single[order], choose)
    has_other = labels[indices[:, 1]] != labels
    return link_matrix(indices, np.stack([np.ones(len(points)), -1.0 * has_other], axis=1), len(points))


def _cheapest_directions(cost: np.ndarray, spread_root: np.ndarray, count: int) -> np.ndarray:
    """Vectors of `cost a = φ root rootᵀ a` with the smallest |φ|. The cost may be indefinite, so it is not whitened."""
    factors = lu_factor(cost)

    def solve(columns: np.ndarray) -> np.ndarray:
        return lu_solve(factors, spread_root @ columns, check_finite=False)

    _, vectors = leading_eigenpairs(lambda columns: spread_root.T @ solve(columns), len(cost), count)
    return unit_columns(solve(vectors))


def refined_classifier(embedded: Problem, settings: DtlcSettings) -> Classifier:
    """Fit the target's guessed labels, trusting the clips that resemble the source, as smoothly as suits the source."""
    guesses = nearest_labels(embedded)
    source_trust, target_trust = _resemblance(embedded, guesses, settings)
    target = embedded.target
    weighted = target_trust[:, None] * target
    roughness = target.T @ (embedded.target_laplacian(settings.neighbours) @ target)
    gram, fit = target.T @ target, weighted.T @ target
    wanted = gram @ weighted.T @ np.eye(embedded.class_count)[guesses]
    # The paper solves (K (T + ρL) K + εI) Θ = K T Y. With K = Z Zᵀ, the weights ZᵀΘ solve this k x k system instead.
    candidates = [
        np.linalg.solve(gram @ (fit + smoothness * roughness) + _RIDGE * np.eye(len(gram)), wanted)
        for smoothness in _SMOOTHNESS_CHOICES
    ]
    best = max(candidates, key=lambda w: source_trust @ ((embedded.source @ w).argmax(axis=1) == embedded.labels))
    return {"weights": best, "bias": np.zeros(embedded.class_count)}


def _resemblance(embedded: Problem, guesses: np.ndarray, settings: DtlcSettings) -> tuple[np.ndarray, np.ndarray]:
    """Class-balanced weights, high for the clips that an SVM can hardly tell from the other corpus."""
    source_margins, target_margins = np.empty(embedded.source_count), np.empty(embedded.target_count)
    for label in range(embedded.class_count):
        in_source, in_target = embedded.labels == label, guesses == label
        sides = np.repeat([0, 1], [in_source.sum(), embedded.target_count])
        svm = train_svm(np.concatenate([embedded.source[in_source], embedded.target]), sides, settings.cost)
        source_margins[in_source] = class_scores(svm, embedded.source[in_source])[:, 0]
        target_margins[in_target] = class_scores(svm, embedded.target[in_target])[:, 1]
    return (
        expit(settings.eta * (1 - source_margins)) * balanced_weights(embedded.labels),
        expit(settings.eta * (1 - target_margins)) * balanced_weights(guesses),
    )
