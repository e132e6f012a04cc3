"""Self-training: a ridge classifier refitted on the sources and on its own guesses at the target's labels."""

import numpy as np
from scipy.linalg import solve

from sertool.ridge import OUTLIER, NormalEquations, compute_ood_score

_SOFTNESS = 0.03  # of a guess, in units of ridge score
_PULL = 0.75  # how far the guesses' totals are drawn towards equal shares
_TARGET_HALF = 30  # a target of this many clips gets half its weight


def self_train(
    source: NormalEquations, target: np.ndarray, weight: float, rounds: int
) -> tuple[np.ndarray, list[float]]:
    """Return the mean of the first classifier's matrix and the last, and the share of guesses that each round changed.

    `target` is standardised and without its offsets. Its classes are taken to come in roughly equal shares.
    """
    weight *= len(target) / (len(target) + _TARGET_HALF)
    matrix, gram = source.solve(), source.gram()
    class_count = matrix.shape[1]
    solved = solve(gram + weight * (target.T @ target), np.hstack([gram @ matrix, weight * target.T]), assume_a="pos")
    from_sources, influence = solved[:, :class_count], solved[:, class_count:]
    leverage = np.einsum("nd,dn->n", target, influence)[:, None]

    first, scores, changes = matrix, target @ matrix, []
    for _ in range(rounds):
        guesses = _assign(scores) - 1 / class_count
        matrix = from_sources + influence @ guesses
        # Each clip is scored as if left out of the fit. Otherwise a wide model only repeats its first guess.
        previous, scores = scores, (target @ matrix - leverage * guesses) / (1 - leverage)
        changes.append(float((scores.argmax(1) != previous.argmax(1)).mean()))
    return (first + matrix) / 2 * _trust(target, first, matrix), changes


def _trust(target: np.ndarray, first: np.ndarray, last: np.ndarray) -> np.float32:
    """A factor on the scores. Self-training ends up sure whether or not it is right, so their own size says little.

    It is right more often where it changed few answers, and where the target is no more scattered than the sources.
    """
    chance = 1 / first.shape[1]
    agreement = np.mean((target @ first).argmax(1) == (target @ last).argmax(1))
    return np.float32(
        max((agreement - chance) / (1 - chance), chance) / compute_ood_score(target.clip(-OUTLIER, OUTLIER)).mean()
    )


def _assign(scores: np.ndarray) -> np.ndarray:
    """Soft labels whose totals lean towards equal shares (unbalanced Sinkhorn), so no class swallows the rest."""
    affinity = np.exp((scores - scores.max(1, keepdims=True)).astype(np.float64) / _SOFTNESS) + 1e-30
    boost = np.ones(scores.shape[1])
    for _ in range(30):
        boost = (len(scores) / len(boost) / (1 / (affinity @ boost) @ affinity)) ** _PULL
    return (affinity * boost / (affinity @ boost)[:, None]).astype(np.float32)
