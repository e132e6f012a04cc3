"""Ridge regression, kept as its normal equations so that clips can be added or held out cheaply."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

PENALTY = 0.6  # in units of the dimension, which suits standardised inputs of any width
FOLD_TOLERANCE = 0.03  # a tolerance that will do for a fold, which only calibrates
OUTLIER = 8  # deviations; a feature that barely varied in the sources must not decide a clip alone
_FEW_FEATURES = 30  # so many say as much of a clip's variance as the assumption that it is typical


def fit_standardizer(features: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each feature's mean, and the gain that gives it a deviation of 1. A constant feature gets none."""
    shares = (weights / weights.sum()).astype(np.float32)
    mean = shares @ features
    centred = features - mean
    deviation = np.sqrt(np.einsum("n,nd,nd->d", shares, centred, centred))
    return mean, 1 / np.where(deviation > 1e-6 * np.abs(mean) + 1e-12, deviation, np.inf)


def compute_ood_score(inputs: Any) -> Any:
    """A column: the variance of each standardized vector, which is about 1 for a clip that is in distribution.

    The log-odds of two Gaussian classes are a linear score over the variance, so scores are divided by this.
    """
    return ((inputs**2).sum(1)[:, None] + _FEW_FEATURES) / (inputs.shape[1] + _FEW_FEATURES)


@dataclass(frozen=True)
class LinearModel:
    """A linear model on standardised vectors. Its arrays may be numpy's or torch's."""

    mean: Any
    gain: Any
    weights: Any = None
    bias: Any = None
    max_z_score: Any = OUTLIER

    def standardize(self, features: Any) -> Any:
        return ((features - self.mean) * self.gain).clip(-self.max_z_score, self.max_z_score)

    def rescale(self, scale: float, bias: Any) -> LinearModel:
        return replace(self, weights=self.weights * scale, bias=self.bias * scale + bias)

    def __call__(self, features: Any) -> Any:
        return self.standardize(features) @ self.weights + self.bias


@dataclass(frozen=True)
class NormalEquations:
    # A Gram matrix and the moments, for each distinct class mask. () is all the outputs.
    parts: dict[tuple[bool, ...], tuple[np.ndarray, np.ndarray]]

    @classmethod
    def of(
        cls, inputs: np.ndarray, targets: np.ndarray, weights: np.ndarray, class_mask: np.ndarray | None = None
    ) -> NormalEquations:
        """With `class_mask`, a row's error counts only in the differences between its unmasked classes."""
        root, parts = np.sqrt(weights).astype(inputs.dtype)[:, None], {}
        for mask in [np.array([])] if class_mask is None else np.unique(class_mask, axis=0):
            rows = np.all(class_mask == mask, 1) if len(mask) else slice(None)
            weighted = inputs[rows] * root[rows]
            parts[tuple(mask.tolist())] = weighted.T @ weighted, weighted.T @ (targets[rows] * root[rows])
        return cls(parts)

    def __sub__(self, other: NormalEquations) -> NormalEquations:
        differences = {
            key: (self.parts[key][0] - gram, self.parts[key][1] - sums) for key, (gram, sums) in other.parts.items()
        }
        return NormalEquations(self.parts | differences)

    def gram(self, penalty: float = PENALTY) -> np.ndarray:
        """Of all the clips, with the penalty added."""
        total: Any = sum(gram for gram, _ in self.parts.values())
        total.flat[:: len(total) + 1] += max(penalty, 1e-3) * len(total)
        return total

    def solve(self, penalty: float = PENALTY, tolerance: float = 1e-4) -> np.ndarray:
        from scipy.linalg import cho_factor, cho_solve  # which scoring does not need

        factor = cho_factor(self.gram(penalty).T, overwrite_a=True, check_finite=False)
        right = sum(_centre_unmasked(moments, key) for key, (_, moments) in self.parts.items())
        solution = cho_solve(factor, right, check_finite=False)
        if all(map(all, self.parts)):
            return solution
        from scipy.sparse.linalg import LinearOperator, cg

        def left(matrix: np.ndarray) -> Any:
            data = sum(_centre_unmasked(gram @ matrix, key) for key, (gram, _) in self.parts.items())
            return data + max(penalty, 1e-3) * len(matrix) * matrix

        def flat(work: Any) -> LinearOperator:
            return LinearOperator([solution.size] * 2, lambda x: work(x.reshape(solution.shape)).ravel(), dtype="f")

        # The classes are now coupled, but the equations of all the clips together are a close first guess.
        guess = flat(lambda matrix: cho_solve(factor, matrix, check_finite=False))
        return cg(flat(left), np.ravel(right), solution.ravel(), rtol=tolerance, M=guess)[0].reshape(solution.shape)


def fit_ridge(inputs: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The matrix and the bias, for standardised inputs."""
    centre, level = (np.average(values, 0, weights).astype(np.float32) for values in (inputs, targets))
    matrix = NormalEquations.of(inputs - centre, targets - level, weights).solve()
    return matrix, level - centre @ matrix


def _centre_unmasked(scores: np.ndarray, class_mask: tuple[bool, ...]) -> np.ndarray:
    """Each unmasked score minus their mean, and zero for the masked classes."""
    return (scores - scores[:, class_mask].mean(1, keepdims=True)) * np.array(class_mask) if class_mask else scores


def classifier_equations(
    inputs: np.ndarray, targets: np.ndarray, weights: np.ndarray, class_mask: np.ndarray, folds: list[Any]
) -> tuple[NormalEquations, list[NormalEquations]]:
    """A classifier's equations for all the clips, and for the training rows of each fold. `targets` is one-hot."""
    whole, fold_equations = NormalEquations.of(inputs, targets, weights, class_mask), []
    for train_indices, _ in folds:
        held = np.setdiff1d(np.arange(len(inputs)), train_indices)
        fold_equations.append(whole - NormalEquations.of(inputs[held], targets[held], weights[held], class_mask[held]))
    return whole, fold_equations
