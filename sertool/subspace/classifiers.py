"""The two classifiers that the methods share: a linear SVM, and the nearest neighbour that guesses target labels."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC

from sertool.balance import balanced_weights
from sertool.subspace.apply import class_scores
from sertool.subspace.graphs import nearest
from sertool.subspace.problem import Classifier, Problem


def train_svm(points: np.ndarray, labels: np.ndarray, cost: float, rivals: np.ndarray | None = None) -> Classifier:
    """Class-balanced and one against the rest. `cost` is for points of mean squared length 1."""
    length, shares = np.linalg.norm(points) / np.sqrt(len(points)) or 1.0, balanced_weights(labels)

    def fitted(targets: np.ndarray, rows: np.ndarray | slice) -> np.ndarray:
        with warnings.catch_warnings():
            # Only a huge cost fails to converge, and the last iterate then still separates the classes.
            warnings.simplefilter("ignore", ConvergenceWarning)
            # The primal solver draws no random numbers.
            svm = LinearSVC(C=cost, dual=False).fit(points[rows] / length, targets[rows], sample_weight=shares[rows])
        return np.vstack([svm.coef_.T / length, svm.intercept_])

    if rivals is None or rivals.all():
        matrix = fitted(labels, slice(None))
        matrix = np.hstack([-matrix, matrix]) if matrix.shape[1] == 1 else matrix
    else:
        # A calibration fold may keep one class of a corpus alone. With no clip against it, it stands against them all.
        unopposed = [np.all(labels[rows] == label) for label, rows in enumerate(rivals.T)]
        matrix = np.hstack([fitted(labels == label, rows) for label, rows in enumerate((rivals | unopposed).T)])
    return {"weights": matrix[:-1], "bias": matrix[-1]}


def svm_labels(problem: Problem, cost: float) -> np.ndarray:
    """For each target clip, the label given by an SVM trained on the source."""
    return class_scores(train_svm(problem.source, problem.labels, cost), problem.target).argmax(axis=1)


def nearest_labels(problem: Problem) -> np.ndarray:
    """For each target clip, the label of the nearest source clip."""
    return problem.labels[nearest(problem.target, problem.source, 1)[0][:, 0]]
