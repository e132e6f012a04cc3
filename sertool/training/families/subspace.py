"""UTCL and the methods that it is compared with, between a job and their arrays."""

from sertool.models.emotion_model import SubspaceWeights
from sertool.subspace import fit as fitting
from sertool.training.data import FitResult, TrainingData


def fit(data: TrainingData) -> FitResult:
    recipe, corpora = data.recipe, data.groups.corpora
    solution = fitting.fit(recipe.name, recipe.settings, data.features, data.labels, corpora, data.target, data.folds)
    return FitResult(
        SubspaceWeights(solution.tensors), {"objective": solution.curve} if solution.curve else {}, solution.held_out
    )
