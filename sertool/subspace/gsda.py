"""Generalised subspace distribution adaptation (2023), reconstructed from its objective.

Minimises tr(Pᵀ(F + α X L_S Xᵀ - β X L_D Xᵀ) P) + γ ‖P‖₂,₁ over orthonormal P, where S links similar clips and D links
clips of different classes. Each graph is scaled so that a clip's links sum to about 1, which puts α and β on the scale
of F whatever the number of clips.
"""

import numpy as np
from scipy.linalg import eigh

from sertool.methods.subspace_settings import GsdaSettings
from sertool.subspace.classifiers import svm_labels
from sertool.subspace.discrepancy import class_scatters, scatter
from sertool.subspace.memory import require_feature_matrices
from sertool.subspace.problem import Problem, Subspace
from sertool.subspace.spectral import smoothed_row_lengths


def learn_gsda(problem: Problem, settings: GsdaSettings) -> Subspace:
    width = problem.clips.shape[1]
    require_feature_matrices(width, 8)
    count = min(settings.dimensions, width, len(problem.clips) - 1)
    within, between = class_scatters(problem.source, problem.labels)
    fixed = -scatter(problem.clips) if settings.form == "pca" else within - settings.mu * between
    neighbours = problem.target_laplacian(settings.neighbours) / settings.neighbours
    # The graph of all same-class source pairs, weighted 1 / class size, has the within-class scatter as its form.
    fixed += settings.alpha * (within + problem.target.T @ (neighbours @ problem.target))

    embedded, row_weights = problem, np.ones(width)
    for _ in range(settings.rounds):
        guesses = svm_labels(embedded, settings.cost)
        cost = fixed - settings.beta * between_class_form(problem.clips, np.concatenate([problem.labels, guesses]))
        cost[np.diag_indices(width)] += settings.gamma * row_weights
        # The objective calls for the most negative eigenvalues, though the released code takes the smallest in size.
        _, projection = eigh(cost, subset_by_index=(0, count - 1), overwrite_a=True)
        row_weights = 1 / (2 * smoothed_row_lengths(projection))
        embedded = problem.with_clips(problem.clips @ projection).at_unit_length()
    return Subspace(projection)


def between_class_form(clips: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Xᵀ L X for the graph that links every two clips of different classes with weight 1 / n."""
    shares = np.bincount(labels) / len(labels)
    centred = clips - clips.mean(axis=0)
    # The graph's degrees are 1 - share. Its links give minus the outer products of the class sums, as these add to 0.
    weighted = np.sqrt(1 - shares[labels])[:, None] * centred
    sums = np.eye(len(shares))[labels].T @ centred
    return weighted.T @ weighted + sums.T @ sums / len(labels)
