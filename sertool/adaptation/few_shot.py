"""Few-shot adaptation: learning from a few labelled clips, without the source corpora."""

from dataclasses import replace

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.special import log_softmax
from threadpoolctl import threadpool_limits

from sertool.adaptation.offsets import group_means
from sertool.balance import balanced_weights
from sertool.ridge import LinearModel

PRIOR_STD = 2.0  # how far a typical clip's logits are expected to move, through the weights and again through the bias
SPEAKER_PENALTY_FACTOR = 8  # times the classifier's penalty, since one speaker has few clips
_SUBSPACE_RANK = 64
_HALF_WEIGHT_COUNT = 3  # a speaker's class has half its weight when it has this many clips
_CLASS_OFFSET_SCALE = 0.6  # the share of the sources' differences between classes that holds on a new corpus
# Clips of a single class raise its logit by this, or as near to it as corrects from 2/3 to 9/10 of their errors.
_ONE_CLASS_BIAS, _ONE_CLASS_QUANTILES = 1.5, (2 / 3, 0.9)


def fit_speaker_subspace(
    inputs: np.ndarray, labels: np.ndarray, speakers: np.ndarray, weights: np.ndarray, gram: np.ndarray
) -> np.ndarray:
    """(width, rank): the principal directions of the classifiers that each source speaker would have alone.

    A new speaker probably expresses emotions along them too. The sources' total variance along them is 1.
    `gram` is that of the weighted inputs with the penalty added, and is overwritten.
    """
    speakers = np.unique(speakers, return_inverse=True)[1]
    _, first, cells, sizes = np.unique(
        speakers * (labels.max() + 1) + labels, return_index=True, return_inverse=True, return_counts=True
    )
    shifts = group_means(inputs, cells) - group_means(inputs, speakers)[speakers[first]]
    shifts *= (np.sqrt(np.bincount(cells, weights)) * sizes / (sizes + _HALF_WEIGHT_COUNT))[:, None]
    factor = cho_factor(gram.T, overwrite_a=True, check_finite=False)
    classifiers = cho_solve(factor, shifts.T, check_finite=False)
    basis = np.random.default_rng(0).standard_normal((len(shifts), _SUBSPACE_RANK), np.float32)
    for _ in range(3):  # power iteration
        basis = np.linalg.qr(classifiers.T @ (classifiers @ basis))[0]
    speaker_subspace = classifiers @ basis
    total_std = np.sqrt((inputs @ speaker_subspace).var(0).sum())
    return speaker_subspace / total_std if total_std > 1e-9 else np.zeros_like(speaker_subspace)


def add_rehearsal_samples(
    features: np.ndarray, labels: np.ndarray, class_offsets: np.ndarray, missing_classes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Pseudo-rehearsal: the clips, plus copies shifted to each missing class, so that training does not forget it."""
    count = max(len(labels) // len(set(labels.tolist())), 1)  # as many as a labelled class has
    random, new_labels = np.random.default_rng(0), np.repeat(missing_classes, count)
    indices = np.array([random.permutation(len(labels))[:count] for _ in missing_classes], int).ravel()
    shifted = features[indices] + _CLASS_OFFSET_SCALE * (class_offsets[new_labels] - class_offsets[labels[indices]])
    return np.vstack([features, shifted], dtype=np.float32), np.concatenate([labels, new_labels])


def fit_one_class_bias(model: LinearModel, features: np.ndarray, label: int) -> float:
    """Clips of one class say nothing about the others, so they only raise its logit, enough to correct most errors."""
    deficits = _compute_deficits(model(features), label)
    if deficits.max() <= 0:
        return 0.0
    return float(np.clip(_ONE_CLASS_BIAS, *np.quantile(deficits[deficits > 0], _ONE_CLASS_QUANTILES)))


def fit_majority_bias(logits: np.ndarray, labels: np.ndarray, label: int, old_predictions: np.ndarray) -> float:
    """The bias that restores a class's old recall on held-out `logits`, up to the log of its lead in frequency."""
    is_class = labels == label
    other_counts = np.unique(labels[~is_class], return_counts=True)[1]
    if not (is_class.any() and len(other_counts)):
        return 0.0
    bias = np.quantile(_compute_deficits(logits[is_class], label), np.mean(old_predictions[is_class] == label))
    return float(max(min(bias, np.log(is_class.sum() / other_counts.mean())), 0))


def _compute_deficits(logits: np.ndarray, label: int) -> np.ndarray:
    """How far one class's logit is below the best of the others."""
    return np.delete(logits, label, 1).max(1) - logits[:, label]


def add_local_bias(
    model: LinearModel, features: np.ndarray, class_offsets: np.ndarray, label: int, bias: float
) -> LinearModel:
    """Raises one class's logit by `bias` for speech like `features`, and not for speech like the sources'."""
    centre, emotions = model.standardize(features).mean(0), (class_offsets * model.gain).T
    direction = centre - emotions @ np.linalg.lstsq(emotions, centre, rcond=1e-4)[0]  # which no emotion moves along
    update = np.outer(direction * bias / max(direction @ direction, 1e-6), np.arange(len(class_offsets)) == label)
    return replace(model, weights=model.weights + update.astype(np.float32))


def fit_few_shot_classifier(
    model: LinearModel, speaker_subspace: np.ndarray | None, features: np.ndarray,
    labels: np.ndarray, class_count: int,
) -> LinearModel:  # fmt: skip
    """Logistic regression whose Gaussian prior is centred on the logits of `model`, and wider along `speaker_subspace`.

    Labels past the model's own classes are new classes. A class with no label is masked, so it keeps its weights.
    """
    from scipy.optimize import minimize  # which `train` does not need

    width, old_class_count = model.weights.shape
    weights, bias = np.zeros((width, class_count), np.float32), np.zeros(class_count, np.float32)
    weights[:, :old_class_count], bias[:old_class_count] = model.weights, model.bias
    subspace = np.zeros((width, 0), np.float32) if speaker_subspace is None else speaker_subspace
    inputs, weight_std = model.standardize(features), PRIOR_STD / width**0.5  # so that any width learns alike
    design_matrix = np.hstack(
        [inputs * weight_std, inputs @ subspace, np.full((len(inputs), 1), PRIOR_STD)], dtype=np.float32
    )
    initial_logits = np.where(np.isin(range(class_count), labels), inputs @ weights + bias, -1e4)
    sample_weights = balanced_weights(labels)[:, None]
    targets = np.eye(class_count)[labels] * sample_weights

    def reshape_update(update: np.ndarray) -> np.ndarray:
        return update.reshape(-1, class_count).astype(np.float32)

    def compute_loss_and_gradient(update: np.ndarray) -> tuple[float, np.ndarray]:
        log_scores = log_softmax((initial_logits + design_matrix @ reshape_update(update)).astype(np.float64), 1)
        gradient = design_matrix.T @ (np.exp(log_scores) * sample_weights - targets).astype(np.float32)
        return update @ update / 2 - (targets * log_scores).sum(), update + gradient.ravel()

    start = np.zeros(design_matrix.shape[1] * class_count)
    # Each step uses numpy's BLAS and then scipy's, whose idle threads would spin on the other's cores.
    with threadpool_limits(1, "blas"):
        solution = minimize(compute_loss_and_gradient, start, method="L-BFGS-B", jac=True, options={"ftol": 1e-7})
    update = reshape_update(solution.x)
    weights += update[:width] * weight_std + subspace @ update[width:-1]
    return LinearModel(model.mean, model.gain, weights, bias + update[-1] * PRIOR_STD)
