"""The context model's contrast classifier: an utterance's emotion, from its embedding minus its speaker's mean."""

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import minimize
from scipy.special import log_softmax

from sertool.adaptation.offsets import group_means
from sertool.scoring.splits import Split
from sertool.training.data import TrainingData

_PENALTY_FACTOR = 1.5  # times the classifier's
_CALM_PENALTY_FACTOR = 2
_MAX_ITERATIONS = 15
_CURVATURE = 0.1  # typical of cross-entropy; only for the preconditioner


def fit_contrasts(data: TrainingData, inputs: np.ndarray, folds: list[Split]) -> tuple[np.ndarray, np.ndarray]:
    """The weights, and each clip's contrasts: from the fold that held it out, if any. `inputs` are standardized.

    A logistic regression on the labelled clips, whose penalty includes the contrasts' variance on assumed-neutral ones.
    """
    is_calm, weights = data.groups.assumed_neutral, data.sample_weights.astype("f")
    # A calm corpus is centred as a whole, so that differences between its speakers are no contrast either.
    groups = np.unique(np.where(is_calm, -1 - data.groups.corpora, data.groups.speakers), return_inverse=True)[1]
    centred, width = inputs - group_means(inputs, groups)[groups], inputs.shape[1]

    def compute_gram(mask: np.ndarray) -> np.ndarray:
        weighted = centred[mask] * np.sqrt(weights[mask])[:, None]
        return weighted.T @ weighted

    ridge = max(data.recipe.settings.ridge, 1e-3) * _PENALTY_FACTOR * width
    penalty = _CALM_PENALTY_FACTOR * compute_gram(is_calm) + ridge * np.eye(width, dtype="f")
    preconditioner = solve_triangular(cholesky(penalty + _CURVATURE * compute_gram(~is_calm)), np.eye(width, dtype="f"))

    def fit_weights(indices: np.ndarray) -> np.ndarray:
        indices = indices[~is_calm[indices]]
        features, sample_weights = centred[indices], weights[indices, None]
        targets, masking = np.eye(data.class_count, dtype="f")[data.labels[indices]], ~data.class_mask[indices] * -1e4

        def convert_to_matrix(parameters: np.ndarray) -> np.ndarray:
            return preconditioner @ parameters.reshape(width, -1).astype("f")

        def compute_loss_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
            penalty_gradient = penalty @ (matrix := convert_to_matrix(parameters))
            log_scores = log_softmax(features @ matrix + masking, 1)
            gradient = features.T @ ((np.exp(log_scores) - targets) * sample_weights).astype("f") + penalty_gradient
            loss = np.vdot(matrix, penalty_gradient) / 2 - np.vdot(targets * sample_weights, log_scores)
            return loss, (preconditioner.T @ gradient).ravel()

        initial, options = np.zeros(width * data.class_count), {"maxiter": _MAX_ITERATIONS}
        return convert_to_matrix(
            minimize(compute_loss_and_gradient, initial, jac=True, method="L-BFGS-B", options=options).x
        )

    contrasts = centred @ (matrix := fit_weights(np.arange(len(inputs))))
    for train_indices, held_out_indices in folds:
        contrasts[held_out_indices] = centred[held_out_indices] @ fit_weights(train_indices)
    return matrix, contrasts
