"""The default: a linear classifier by least squares, which has one optimum and is solved for it directly."""

import numpy as np

from sertool.adaptation.few_shot import SPEAKER_PENALTY_FACTOR, fit_speaker_subspace
from sertool.adaptation.sources import estimate_source_statistics
from sertool.ridge import FOLD_TOLERANCE, LinearModel, classifier_equations, fit_standardizer
from sertool.training.data import FitResult, TrainingData


def fit(data: TrainingData) -> FitResult:
    weights, penalty = data.sample_weights, data.recipe.settings.ridge
    mean, gain = fit_standardizer(data.features, weights)
    inputs, width = LinearModel(mean, gain).standardize(data.features), len(mean)
    # Few clips span less than their width, and the solution lies within that span.
    axes = np.linalg.qr(inputs.T)[0] if 4 * len(inputs) < width else None
    inputs = inputs if axes is None else inputs @ axes
    constant = np.float32(width**0.5)  # so large that the bias is hardly penalised
    inputs = np.pad(inputs, ((0, 0), (0, 1)), constant_values=constant)
    penalty *= width / inputs.shape[1]

    targets = np.eye(data.class_count, dtype=np.float32)[data.labels]
    whole, folds = classifier_equations(inputs, targets, weights, data.class_mask, data.folds)
    held_out = [
        inputs[validation_indices] @ fold.solve(penalty, FOLD_TOLERANCE)
        for fold, (_, validation_indices) in zip(folds, data.folds, strict=True)
    ]
    matrix = whole.solve(penalty)

    def map_to_features(directions: np.ndarray) -> np.ndarray:
        return directions[:-1] if axes is None else axes @ directions[:-1]

    model = LinearModel(mean, gain, map_to_features(matrix), matrix[-1] * constant)
    speaker_subspace = map_to_features(
        fit_speaker_subspace(
            inputs, data.labels, data.groups.speakers, weights, whole.gram(SPEAKER_PENALTY_FACTOR * penalty)
        )
    )
    scores = inputs @ matrix
    for (_, validation_indices), fold_scores in zip(data.folds, held_out, strict=True):
        scores[validation_indices] = fold_scores
    # `adapt` maps a target onto the labelled sources. Assumed-neutral ones would pull their mean towards neutral.
    rows = ~data.groups.assumed_neutral if data.groups.assumed_neutral.any() else slice(None)
    rows = rows if len(set(data.labels[rows].tolist())) == data.class_count else slice(None)
    labelled = (
        data.features[rows],
        scores[rows],
        data.labels[rows],
        np.unique(data.groups.corpora[rows], return_inverse=True)[1],
    )
    source_statistics = estimate_source_statistics(model, *labelled)
    ood_scores = data.compute_held_out_ood_scores(gain)
    return FitResult(
        model,
        {},
        held_out,
        source_statistics=source_statistics,
        speaker_subspace=speaker_subspace,
        ood_scores=ood_scores,
    )
