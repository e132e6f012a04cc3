"""The labelled side of adaptation: the sources without their offsets, and where their emotions lie."""

from dataclasses import dataclass

import numpy as np

from sertool.adaptation.offsets import SourceStatistics, group_means, scale_towards
from sertool.balance import balanced_weights, build_class_mask
from sertool.ridge import FOLD_TOLERANCE, LinearModel, NormalEquations, classifier_equations

_GROUP_HALF = 2  # a group of this many clips has half of its offset removed
# One source's held-out speakers flatter it: on another corpus its classes lie only about this far apart.
_ONE_SOURCE_SEPARATION = 0.45


@dataclass(frozen=True)
class CentredSources:
    features: np.ndarray
    as_stored: np.ndarray
    statistics: SourceStatistics
    equations: NormalEquations  # of the standardised features
    fold_equations: list[NormalEquations]  # of each fold's training rows


def centre_sources(
    features: np.ndarray,
    labels: np.ndarray,
    corpora: np.ndarray,
    groups: np.ndarray,
    folds: list[tuple[np.ndarray, np.ndarray]],
    rescale: bool,
) -> CentredSources:
    """A fold is the rows to train on, and others to judge by."""
    weights = balanced_weights(labels, corpora).astype(np.float32)
    mean = weights @ features / weights.sum()
    centred = features - mean
    if rescale:
        pooled = (centred - group_means(centred, corpora)[corpora]).std(0)
        for corpus in range(corpora.max() + 1):
            centred[corpora == corpus] *= scale_towards(pooled, centred[corpora == corpus])
    _remove_offsets(centred, labels, corpora, weights)
    class_offsets = _remove_offsets(centred, labels, groups, weights)

    deviation = centred.std(0)
    deviation[deviation <= 1e-6 * np.abs(mean) + 1e-12] = np.inf  # a constant feature is ignored
    inputs, class_mask = centred / deviation, build_class_mask(labels, corpora, len(class_offsets))
    targets = np.eye(len(class_offsets), dtype=np.float32)[labels]
    equations, fold_equations = classifier_equations(inputs, targets, weights, class_mask, folds)
    matrix = equations.solve()
    scores = inputs @ matrix
    for (train_indices, _), fold in zip(folds, fold_equations, strict=True):
        held = np.setdiff1d(np.arange(len(inputs)), train_indices)
        scores[held] = inputs[held] @ fold.solve(tolerance=FOLD_TOLERANCE)

    projection, centres = _whitened(scores, labels, corpora, weights)
    statistics = SourceStatistics(
        mean, deviation, class_offsets, matrix[:, :-1] / deviation[:, None] @ projection, centres
    )
    return CentredSources(centred + mean, features, statistics, equations, fold_equations)


def estimate_source_statistics(
    model: LinearModel, features: np.ndarray, scores: np.ndarray, labels: np.ndarray, corpora: np.ndarray
) -> SourceStatistics:
    """For a model that was trained with the offsets left in. `scores` are its held-out ones, where there are any."""
    weights = balanced_weights(labels, corpora).astype(np.float32)
    mean = weights @ features / weights.sum()
    class_offsets, scores = _remove_offsets(features - mean, labels, corpora, weights), scores - model.bias
    _remove_offsets(scores, labels, corpora, weights)
    projection, centres = _whitened(scores, labels, corpora, weights)
    deviation = np.divide(1, model.gain, np.full_like(model.gain, np.inf), where=model.gain > 0)
    return SourceStatistics(
        mean, deviation, class_offsets, model.weights[:, :-1] * model.gain[:, None] @ projection, centres
    )


def _whitened(
    scores: np.ndarray, labels: np.ndarray, corpora: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The matrix that gives the scores unit spread within a class, and where the classes then lie."""
    scores = scores[:, :-1]  # the last is minus the sum of the others
    centres = _class_means(scores, labels, weights)
    residuals = (scores - centres[labels]) * np.sqrt(weights)[:, None]
    within = residuals.T @ residuals / len(residuals) + 1e-4 * np.eye(scores.shape[1])
    whitening = np.linalg.inv(np.linalg.cholesky(within)).T.astype(np.float32)
    return whitening, centres @ whitening * (_ONE_SOURCE_SEPARATION if corpora.max() == 0 else 1)


def _class_means(values: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    members = (labels == np.arange(labels.max() + 1)[:, None]) * weights
    return members @ values / members.sum(1, keepdims=True)


def _remove_offsets(centred: np.ndarray, labels: np.ndarray, groups: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """In place, returning the classes' offsets. Labels are at hand, so a group that is mostly angry keeps its anger."""
    sizes = np.bincount(groups)[:, None].astype(np.float32)
    means, mixes = group_means(centred, groups), group_means(np.eye(labels.max() + 1, dtype=np.float32)[labels], groups)
    class_offsets = _class_means(centred, labels, weights)
    for _ in range(3):  # class and group effects, in turn
        offsets = (means - mixes @ class_offsets) * sizes / (sizes + _GROUP_HALF)
        class_offsets = _class_means(centred - offsets[groups], labels, weights)
        class_offsets -= class_offsets.mean(0)
    centred -= offsets[groups]
    return class_offsets
