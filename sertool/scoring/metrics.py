"""Scores of a classifier, as fractions from 0 to 1, and of predicted ratings."""

import numpy as np
from numpy.typing import ArrayLike

METRICS = {"uar": "UAR", "accuracy": "accuracy", "f1": "macro F1"}
CALIBRATION_BINS = 15


def confusion_matrix(truth: np.ndarray, predicted: np.ndarray, classes: int) -> np.ndarray:
    cells = truth.astype(np.intp) * classes + predicted
    return np.bincount(cells, minlength=classes * classes).reshape(classes, classes)


def share(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """part / whole, and NaN where the whole is empty."""
    return part / np.where(whole > 0, whole, np.nan)


def mean_recall(correct: np.ndarray, clips: np.ndarray) -> np.ndarray:
    """UAR from counts for each class (the last axis), over the classes that have clips."""
    return share(np.nansum(share(correct, clips), -1), (clips > 0).sum(-1))


def uar(truth: ArrayLike, predicted: ArrayLike) -> float:
    """Unweighted average recall over the classes present in `truth`."""
    truth = np.asarray(truth)
    _, classes = np.unique(truth, return_inverse=True)
    return float(mean_recall(np.bincount(classes, weights=truth == np.asarray(predicted)), np.bincount(classes)))


def class_scores(correct: np.ndarray, clips: np.ndarray, answers: np.ndarray) -> dict[str, np.ndarray]:
    """Each of METRICS from counts for each class. As in scikit-learn, F1 covers the classes true or answered."""
    return {
        "uar": mean_recall(correct, clips),
        "accuracy": share(correct.sum(-1), clips.sum(-1)),
        "f1": mean_recall(2 * correct, clips + answers),
    }


def calibration_error(confidence: np.ndarray, correct: np.ndarray) -> float:
    """Expected calibration error: the gap between confidence and accuracy, averaged over bins of equal width."""
    bins = np.clip(np.ceil(confidence * CALIBRATION_BINS).astype(np.intp) - 1, 0, CALIBRATION_BINS - 1)
    order = np.argsort(confidence)  # so that rounding does not depend on the order of the clips
    gaps = np.bincount(bins[order], weights=confidence[order]) - np.bincount(bins, weights=correct)
    return float(np.abs(gaps).sum() / len(bins))


def moments(truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Five terms for each clip (the last axis), whose sums over any clips give their `concordance`."""
    centre = truth.mean()  # a shift of both changes nothing, and this one keeps the squares small
    truth, predicted = truth - centre, predicted - centre
    return np.stack((np.ones_like(truth), truth, predicted, truth * predicted, truth**2 + predicted**2))


def concordance(sums: np.ndarray) -> np.ndarray:
    """Lin's concordance correlation (CCC), from -1 to 1, from sums of `moments` (the last axis). Constants give 0."""
    clips, truth, predicted, products, squares = np.moveaxis(sums, -1, 0)
    by_chance = truth * predicted / np.maximum(clips, 1)
    spread = squares - 2 * by_chance
    return np.nan_to_num(share(2 * (products - by_chance), np.where(spread > 1e-12 * squares, spread, 0)))
