"""Scores to calibrated probabilities."""

import numpy as np

from sertool.balance import balanced_weights


def softmax(scores: np.ndarray) -> np.ndarray:
    odds = np.exp(scores - scores.max(axis=-1, keepdims=True, initial=-np.inf), dtype=np.float64)
    return odds / odds.sum(axis=-1, keepdims=True)


def fit_temperature(scores: np.ndarray, labels: np.ndarray, class_mask: np.ndarray | None = None) -> float:
    """The factor on held-out scores that minimises their class-balanced cross-entropy within `class_mask`."""
    deviation = float(np.sqrt(scores.var(axis=1).mean())) or 1.0
    class_mask = np.ones(scores.shape, bool) if class_mask is None else class_mask
    # Platt's smoothing: a few clips that are all right do not justify certainty.
    truth = (len(labels) * np.eye(scores.shape[1])[labels] + class_mask) / (
        len(labels) + class_mask.sum(1, keepdims=True)
    )
    weights = balanced_weights(labels)
    low, high = 1e-2 / deviation, 1e2 / deviation
    for _ in range(30):  # the loss is convex in the factor, so bisect on its slope
        middle = np.sqrt(low * high)
        slope = weights @ ((softmax(np.where(class_mask, middle * scores, -np.inf)) - truth) * scores).sum(axis=1)
        low, high = (low, middle) if slope > 0 else (middle, high)
    return float(low)


def fit_class_bias(
    logits: np.ndarray, labels: np.ndarray, weights: np.ndarray, class_mask: np.ndarray, class_index: int
) -> float:
    """The bias of one class that minimizes the weighted cross-entropy of held-out logits."""
    low, high, direction = -20.0, 20.0, np.eye(logits.shape[1])[class_index]
    for _ in range(30):
        middle = (low + high) / 2
        scores = softmax(np.where(class_mask, logits + middle * direction, -np.inf))[:, class_index]
        low, high = (low, middle) if weights @ (scores - (labels == class_index)) > 0 else (middle, high)
    return low
