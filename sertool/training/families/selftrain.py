"""selftrain, between a job and its ridge classifier."""

import numpy as np

from sertool.adaptation.normalizer import Normalizer
from sertool.adaptation.selftrain import self_train
from sertool.models.emotion_model import convert_self_trained
from sertool.ridge import NormalEquations
from sertool.training.data import FitResult, TrainingData


def fit(data: TrainingData) -> FitResult:
    assert data.centred and data.target is not None
    settings, statistics = data.recipe.settings, data.centred.statistics

    def adapt(equations: NormalEquations, features: np.ndarray) -> tuple[np.ndarray, list[float]]:
        inputs = (features - statistics.mean) / statistics.deviation
        matrix, changes = self_train(equations, inputs, settings.target_weight, settings.rounds)
        return matrix / statistics.deviation[:, None], changes

    weights, changes = adapt(data.centred.equations, data.target)
    held_out = []
    # Each held-out source is adapted to as the target was, blind to its labels, before it calibrates the scores.
    for equations, (_, validation_indices) in zip(data.centred.fold_equations, data.folds, strict=True):
        scores = np.empty((len(validation_indices), data.class_count), np.float32)
        for corpus in np.unique(corpora := data.groups.corpora[validation_indices]):
            rows = validation_indices[corpora == corpus]
            features, speaker_ids = data.centred.as_stored[rows], data.groups.speakers[rows].astype(str).tolist()
            normalizer = Normalizer(data.recipe.normalize, statistics).fit_target(features, speaker_ids)
            features = normalizer(features, speaker_ids)
            scores[corpora == corpus] = (features - statistics.mean) @ adapt(equations, features)[0]
        held_out.append(scores)
    return FitResult(convert_self_trained(statistics, weights), {"objective": changes} if changes else {}, held_out)
