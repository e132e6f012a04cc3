"""Fit any subspace method: scale the corpora, learn a projection, train a classifier on the source."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from sertool.balance import build_class_mask
from sertool.errors import SertoolError, unknown_name
from sertool.methods.subspace_settings import SUBSPACE_METHODS
from sertool.subspace.apply import class_scores, project
from sertool.subspace.classifiers import train_svm
from sertool.subspace.dtlc import learn_dtlc
from sertool.subspace.gsda import learn_gsda
from sertool.subspace.jdsc import learn_jdsc
from sertool.subspace.matching import learn_bda, learn_jda, learn_tca, learn_tjm
from sertool.subspace.pca import learn_pca
from sertool.subspace.problem import Classifier, Problem, Subspace
from sertool.subspace.scaling import FEWEST_CLIPS, scale_corpora
from sertool.subspace.spectral import principal_axes
from sertool.subspace.tlda import learn_tlda
from sertool.subspace.utcl import learn_utcl


@dataclass(frozen=True)
class _Recipe:
    learn: Callable[[Problem, Any], Subspace]
    unit_inputs: bool = False
    first_pca: bool = False  # by the setting `variance`
    # A projection that draws the source's classes apart flatters every clip that it was fitted on, so each fold learns
    # its own, with these settings changed.
    refit_with: dict[str, int] | None = None


# One round shows how the source's labels shape the projection; the later ones only follow the target's.
_ONE_ROUND = {"rounds": 1}
_RECIPES = {
    "utcl": _Recipe(learn_utcl, first_pca=True),
    "pca": _Recipe(learn_pca),
    "tca": _Recipe(learn_tca, unit_inputs=True),
    "jda": _Recipe(learn_jda, unit_inputs=True),
    "tjm": _Recipe(learn_tjm, unit_inputs=True),
    "bda": _Recipe(learn_bda, unit_inputs=True),
    "tlda": _Recipe(learn_tlda, first_pca=True, refit_with={}),
    "dtlc": _Recipe(learn_dtlc, unit_inputs=True, first_pca=True),
    "jdsc": _Recipe(learn_jdsc, unit_inputs=True, first_pca=True, refit_with=_ONE_ROUND),
    "gsda": _Recipe(learn_gsda, first_pca=True, refit_with=_ONE_ROUND),
}


Folds = Sequence[tuple[np.ndarray, np.ndarray]]  # source rows to train on, and others to score


class Solution(NamedTuple):
    tensors: dict[str, np.ndarray]  # the arrays that `apply` reads
    curve: list[float]  # of the objective; empty if the method has none
    held_out: list[np.ndarray]  # each fold's class scores, for calibration


def fit(
    method: str,
    settings: Any,
    source: np.ndarray,
    labels: np.ndarray,
    corpora: np.ndarray,
    target: np.ndarray | None,
    folds: Folds = (),
) -> Solution:
    """`labels` run from 0, and with `corpora` describe the rows of `source`."""
    if method not in SUBSPACE_METHODS:
        raise unknown_name("method", method, SUBSPACE_METHODS)
    recipe = _RECIPES.get(method)  # none for svm, which has no subspace and reads no target
    if recipe is None or target is None:
        target = source[:0]
    _check_data(method, source, labels, target, FEWEST_CLIPS if recipe else 0)
    clips, tensors = scale_corpora(settings.scaling if recipe else "source", source, corpora, target)
    problem = Problem(clips, labels.astype(np.int64), build_class_mask(labels, corpora, labels.max() + 1))
    solution = _fit_subspace(recipe, settings, problem, folds) if recipe else _fit_svm(settings, problem, folds)
    arrays = {name: np.ascontiguousarray(array) for name, array in (tensors | solution.tensors).items()}
    return solution._replace(tensors=arrays)


def _fit_svm(settings: Any, problem: Problem, folds: Folds) -> Solution:
    model = _Model({"unit_length": np.zeros(2, np.uint8)}, _svm_trainer(settings))
    return Solution(model.tensors | model.train(problem), [], _score_folds(problem, folds, lambda _: model))


def _fit_subspace(recipe: _Recipe, settings: Any, problem: Problem, folds: Folds) -> Solution:
    if recipe.unit_inputs:
        problem = problem.at_unit_length()
    axes = None
    if recipe.first_pca and settings.variance < 1:
        axes = principal_axes(problem.clips, variance=settings.variance)
        problem = problem.with_clips(problem.clips @ axes)

    subspace = recipe.learn(problem, settings)
    model = _model_of(subspace, settings)
    if recipe.refit_with is not None:
        quick = replace(settings, **recipe.refit_with)
        held_out = _score_folds(problem, folds, lambda rest: _model_of(recipe.learn(rest, quick), quick))
    else:
        held_out = _score_folds(problem, folds, lambda _: model)

    tensors = model.tensors | model.train(problem)
    tensors["unit_length"] = np.array([recipe.unit_inputs, settings.unit_length], np.uint8)
    if axes is not None:
        tensors |= {name: axes @ tensors[name] for name in ("projection", "source_projection") if name in tensors}
    return Solution(tensors, subspace.curve, held_out)


@dataclass(frozen=True)
class _Model:
    tensors: dict[str, np.ndarray]
    train_classifier: Callable[[Problem], Classifier]

    def train(self, problem: Problem) -> Classifier:
        points = [project(self.tensors, problem.source, True), project(self.tensors, problem.target, False)]
        return self.train_classifier(problem.with_clips(np.concatenate(points)))


def _model_of(subspace: Subspace, settings: Any) -> _Model:
    tensors = {"projection": subspace.projection, "unit_length": np.array([False, settings.unit_length])}
    if subspace.source_projection is not None:
        tensors["source_projection"] = subspace.source_projection
    return _Model(tensors, subspace.train_classifier or _svm_trainer(settings))


def _svm_trainer(settings: Any) -> Callable[[Problem], Classifier]:
    return lambda problem: train_svm(problem.source, problem.labels, settings.cost, problem.rivals)


def _score_folds(problem: Problem, folds: Folds, model_for: Callable[[Problem], _Model]) -> list[np.ndarray]:
    scores = []
    for kept, scored in folds:
        rest = problem.with_source_rows(kept)
        model = model_for(rest)
        scores.append(class_scores(model.train(rest), project(model.tensors, problem.source[scored], True)))
    return scores


def _check_data(method: str, source: np.ndarray, labels: np.ndarray, target: np.ndarray, fewest_target: int) -> None:
    if source.ndim != 2 or target.shape[1:] != source.shape[1:]:
        raise SertoolError(f"{method} needs one vector a clip, of the same length in source and target")
    counts = np.bincount(labels) if len(labels) else labels
    if len(counts) < 2 or not counts.all():
        raise SertoolError(f"{method} needs at least two classes, and a source clip of each")
    if len(target) < fewest_target:
        raise SertoolError(f"{method} needs at least {fewest_target} target clips to adapt to, and has {len(target)}")
    if not (np.isfinite(source).all() and np.isfinite(target).all()):
        raise SertoolError("some features are NaN or infinite; featurize the clips again")
