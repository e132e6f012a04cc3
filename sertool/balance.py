"""Corpora and classes come in unequal sizes, and not every corpus has every class."""

import numpy as np

ASSUMED_NEUTRAL_SHARE = 0.13  # of the total weight, however many corpora there are of either kind


def balanced_weights(labels: np.ndarray, corpora: np.ndarray | int = 0) -> np.ndarray:
    """Weights with mean 1 under which every class of every corpus counts the same."""
    _, cell, sizes = np.unique(corpora * (labels.max() + 1) + labels, return_inverse=True, return_counts=True)
    return len(labels) / (len(sizes) * sizes[cell])


def compute_source_weights(labels: np.ndarray, corpora: np.ndarray, assumed_neutral: np.ndarray) -> np.ndarray:
    """`balanced_weights`, with the assumed-neutral clips rescaled to their fixed share."""
    weights = balanced_weights(labels, corpora)
    if assumed_neutral.any() and not assumed_neutral.all():
        for mask, share in ((assumed_neutral, ASSUMED_NEUTRAL_SHARE), (~assumed_neutral, 1 - ASSUMED_NEUTRAL_SHARE)):
            weights[mask] *= share * len(labels) / weights[mask].sum()
    return weights


def build_class_mask(labels: np.ndarray, corpora: np.ndarray, class_count: int) -> np.ndarray:
    """(clips, classes): those that each clip's corpus has. A clip says nothing for or against the others.

    A corpus of one class would then say nothing at all, so its clips stand against every class.
    """
    held = np.zeros((corpora.max() + 1, class_count), bool)
    held[corpora, labels] = True
    held[held.sum(1) == 1] = True
    return held[corpora]
