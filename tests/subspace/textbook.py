"""The mean-matching methods as their papers write them, with every n x n matrix built. Clips are rows."""

import numpy as np
from scipy.linalg import eig, eigh
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import normalize


def discrepancy_matrix(labels, guesses, target_count, balance=0.5):
    """M before its normalisation."""
    classes = np.unique(labels)
    overall = np.concatenate([np.full(len(labels), 1 / len(labels)), np.full(target_count, -1 / target_count)])
    matrix = len(classes) * np.outer(overall, overall)
    if guesses is None:
        return matrix
    matrix *= 1 - balance
    for label in classes:
        here, there = labels == label, guesses == label
        contrast = np.concatenate([here / here.sum(), there / -max(there.sum(), 1)])
        matrix += balance * np.outer(contrast, contrast)
    return matrix


def nearest_guesses(points, labels):
    return KNeighborsClassifier(1).fit(points[: len(labels)], labels).predict(points[len(labels) :])


def dense_matching(clips, labels, dimensions, regularization, rounds, balance=0.5, reweight=False, extra=None):
    """Unit-length embeddings by BDA: TCA in one round, JDA at balance 0.5, and TJM if it reweights at balance 0.

    `extra(guesses)` is added to M from the second round on.
    """
    size, source_count = len(clips), len(labels)
    kernel = clips @ clips.T
    spread = kernel @ (np.eye(size) - 1 / size) @ kernel
    penalty, guesses = np.ones(size), None
    for _ in range(rounds):
        matrix = discrepancy_matrix(labels, guesses, size - source_count, balance)
        matrix /= np.linalg.norm(matrix)
        if extra and guesses is not None:
            matrix += extra(guesses)
        cost = kernel @ matrix @ kernel + regularization * np.diag(penalty)
        if extra:  # the cost may be indefinite
            values, vectors = eig(spread, cost)
            vectors = vectors[:, np.abs(values).argsort()].real
        else:
            vectors = eigh(spread, cost)[1]
        vectors = normalize(vectors[:, -dimensions:], axis=0)
        points = normalize(kernel @ vectors)
        guesses = nearest_guesses(points, labels)
        if reweight:
            penalty[:source_count] = 1 / np.sqrt((vectors[:source_count] ** 2).sum(axis=1) + np.finfo(float).eps)
    return points
