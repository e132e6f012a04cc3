"""Joint distinct subspace learning and transfer classification (2021), reconstructed from a summary of its code.

Source and target each have a projection, and the two are kept close. A kernel classifier that is smooth over both
corpora labels the target, and the balance of overall against per-class gaps follows how separable the corpora are.
"""

from functools import partial

import numpy as np
from scipy import sparse
from scipy.linalg import block_diag, cholesky, solve_triangular

from sertool.balance import balanced_weights
from sertool.methods.subspace_settings import JdscSettings
from sertool.subspace.apply import class_scores, gaussian_kernel, unit_rows
from sertool.subspace.classifiers import nearest_labels, train_svm
from sertool.subspace.discrepancy import between_class_root, class_scatters, gap_contrasts
from sertool.subspace.graphs import laplacian, link_matrix, nearest
from sertool.subspace.memory import require_clip_matrices, require_feature_matrices
from sertool.subspace.problem import Classifier, Problem, Subspace
from sertool.subspace.spectral import symmetric_product, unit_columns, widest_directions


def learn_jdsc(problem: Problem, settings: JdscSettings) -> Subspace:
    width = problem.clips.shape[1]
    require_clip_matrices(len(problem.clips), 4)
    require_feature_matrices(2 * width, 4)
    # Only the low-rank gaps change between rounds, so the rest of the cost is factorised away once.
    cost = np.kron([[settings.alpha, -settings.alpha], [-settings.alpha, settings.alpha + settings.mu]], np.eye(width))
    cost[:width, :width] += settings.beta * class_scatters(problem.source, problem.labels)[0]
    factor = cholesky(cost, lower=True, overwrite_a=True)
    wanted = block_diag(
        np.sqrt(settings.beta) * between_class_root(problem.source, problem.labels),
        np.sqrt(settings.mu) * (problem.target - problem.target.mean(axis=0)),
    )
    whitened = solve_triangular(factor, wanted.T, lower=True)
    spread = symmetric_product(whitened @ whitened.T)
    overall_norm = np.sum(gap_contrasts(problem, None, 0) ** 2)

    guesses, balance = nearest_labels(problem), 1.0
    for remaining in reversed(range(settings.rounds)):
        contrasts = np.split(gap_contrasts(problem, guesses, balance) / np.sqrt(overall_norm), [problem.source_count])
        gaps = np.concatenate([problem.source.T @ contrasts[0], problem.target.T @ contrasts[1]])
        gaps = solve_triangular(factor, gaps, lower=True, check_finite=False)
        directions = widest_directions(spread, np.ones(2 * width), gaps, min(settings.dimensions, width))
        directions = unit_columns(solve_triangular(factor, directions, lower=True, trans="T", check_finite=False))
        for_source, for_target = np.split(directions, 2)
        if remaining:
            points = np.concatenate([problem.source @ for_source, problem.target @ for_target])
            embedded = problem.with_clips(unit_rows(points))
            guesses = class_scores(smooth_classifier(embedded, settings), embedded.target).argmax(axis=1)
            balance = _class_share_of_distance(embedded, guesses)
    return Subspace(for_target, for_source, partial(smooth_classifier, settings=settings))


def smooth_classifier(embedded: Problem, settings: JdscSettings) -> Classifier:
    """Class-balanced kernel ridge regression on the source, penalised for varying between neighbours."""
    size = len(embedded.clips)
    labelled = np.concatenate([balanced_weights(embedded.labels), np.zeros(embedded.target_count)])
    coupling = sparse.diags_array(labelled) + settings.rho * _cosine_laplacian(embedded.clips, settings.neighbours)
    system = sparse.csr_array(coupling) @ gaussian_kernel(embedded.clips, embedded.clips)
    system[np.diag_indices(size)] += settings.eta
    wanted = np.zeros((size, embedded.class_count))
    wanted[np.arange(embedded.source_count), embedded.labels] = labelled[: embedded.source_count]
    weights = np.linalg.solve(system, wanted)
    return {"anchors": embedded.clips, "weights": weights, "bias": np.zeros(embedded.class_count)}


def _cosine_laplacian(points: np.ndarray, neighbours: int) -> sparse.csr_array:
    indices, distances = nearest(unit_rows(points), None, neighbours)
    links = link_matrix(indices, np.maximum(1 - distances / 2, 0), len(points))
    links = links.maximum(links.T)
    degrees = links.sum(axis=1)
    scale = sparse.diags_array(1 / np.sqrt(np.where(degrees > 0, degrees, 1)))
    return scale @ laplacian(links) @ scale


def _class_share_of_distance(embedded: Problem, guesses: np.ndarray) -> float:
    overall = _proxy_distance(embedded.source, embedded.target)
    by_class = [
        _proxy_distance(embedded.source[embedded.labels == label], embedded.target[guesses == label])
        for label in np.unique(guesses)
    ]
    total = np.mean(by_class) + overall
    return float(np.mean(by_class) / total) if total else 0.5


def _proxy_distance(source: np.ndarray, target: np.ndarray) -> float:
    """The A-distance: 2 if a linear classifier tells the two sets apart, and 0 if it does no better than chance."""
    points, sides = np.concatenate([source, target]), np.repeat([0, 1], [len(source), len(target)])
    wrong = class_scores(train_svm(points, sides, 1.0), points).argmax(axis=1) != sides
    return max(0.0, 2 * (1 - 2 * float(np.average(wrong, weights=balanced_weights(sides)))))
