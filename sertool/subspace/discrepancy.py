"""The gaps between source and target means (the maximum mean discrepancy), and the scatter of classes."""

import numpy as np

from sertool.subspace.problem import Problem


def gap_contrasts(problem: Problem, guesses: np.ndarray | None, balance: float) -> np.ndarray:
    """E, a row for each clip, such that the papers' n x n matrix M is E Eᵀ before its normalisation.

    The first column takes the target's mean from the source's, and the others do so for each class, by the guessed
    target labels. `balance` is the classes' share. With no guesses there is only the first column.
    """
    counts = [problem.source_count, problem.target_count]
    overall = np.sqrt(problem.class_count) * np.repeat([1 / counts[0], -1 / counts[1]], counts)[:, None]
    if guesses is None:
        return overall
    by_class = np.concatenate(
        [_class_averages(problem.labels, problem.class_count), -_class_averages(guesses, problem.class_count)]
    )
    return np.hstack([np.sqrt(1 - balance) * overall, np.sqrt(balance) * by_class])


def unit_gap_contrasts(problem: Problem, guesses: np.ndarray | None, balance: float) -> np.ndarray:
    """The same, for M of Frobenius norm 1."""
    contrasts = gap_contrasts(problem, guesses, balance)
    return contrasts / np.sqrt(np.linalg.norm(contrasts.T @ contrasts))


def _class_averages(labels: np.ndarray, class_count: int) -> np.ndarray:
    members = np.eye(class_count)[labels]
    return members / np.maximum(members.sum(axis=0), 1)


def scatter(points: np.ndarray) -> np.ndarray:
    centred = points - points.mean(axis=0)
    return centred.T @ centred


def between_class_root(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """R, a row for each class, such that RᵀR is the between-class scatter."""
    counts = np.bincount(labels)
    return np.sqrt(counts)[:, None] * (_class_averages(labels, len(counts)).T @ points - points.mean(axis=0))


def class_scatters(points: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Within and between the classes; they add up to `scatter(points)`."""
    root = between_class_root(points, labels)
    between = root.T @ root
    return scatter(points) - between, between
