"""Which emotions a batch of unlabelled clips holds, when its scores are all shifted by an unknown offset.

The batch's mean cannot tell: an angry batch and a harsh microphone move it alike. Its shape can, since a mixed batch
spreads out towards every class and a skewed one has a core with a few tails. So each candidate mix implies an offset,
and is judged by how well the shifted clips then fit the classes. Scores are in units of the spread within a class.
"""

from itertools import combinations, product

import numpy as np

_CLASS_DISTANCES = (0.6, 0.8, 1.0, 1.3)  # a corpus may be more or less expressive than the sources
_SPREADS = (1.0, 1.15, 1.3)
_MOST_EVIDENCE = 70  # clips; the model is too rough for more to make it any surer
_MOST_CLIPS = 400


def candidate_mixes(expected: np.ndarray) -> np.ndarray:
    """The expected mix first; then one class on top, one class absent, and two classes alone."""
    one = np.eye(len(expected))
    on_top = [(1 - share) * expected + share * one for share in (0.25, 0.5, 0.75, 0.97)]
    absent = expected * (1.03 - one)
    pairs = [0.45 * (first + second) + 0.1 * expected for first, second in combinations(one, 2)]
    return np.vstack([expected, *on_top, absent / absent.sum(1, keepdims=True), *pairs])


def log_evidence(scores: np.ndarray, centres: np.ndarray, mixes: np.ndarray, offset_spread: float) -> np.ndarray:
    """For each mix, the log-likelihood of the batch, up to a constant."""
    count, width = scores.shape
    sample = scores[:: -(-count // _MOST_CLIPS)]
    evidence = []
    for distance, spread in product(_CLASS_DISTANCES, _SPREADS):
        offsets = (scores.mean(0) - distance * mixes @ centres) / (1 + (spread / offset_spread) ** 2 / count)
        means = (offsets[:, None] + distance * centres) / spread
        closeness = means @ (sample / spread).T - (means**2).sum(-1, keepdims=True) / 2 + np.log(mixes)[..., None]
        fit = np.logaddexp.reduce(closeness, 1).mean(1) - (sample**2).sum(1).mean() / spread**2 / 2
        fit = (fit - width * np.log(spread)) / (1 / count + 1 / _MOST_EVIDENCE)
        evidence.append(fit - (offsets**2).sum(1) / offset_spread**2 / 2)
    return np.logaddexp.reduce(evidence)


def posterior(evidence: np.ndarray, faith: float) -> np.ndarray:
    """Over the last axis. `faith` is the prior probability of the expected mix; the others share the rest."""
    return np.exp(_with_prior(evidence, faith) - log_marginal(evidence, faith)[..., None])


def log_marginal(evidence: np.ndarray, faith: float) -> np.ndarray:
    return np.logaddexp.reduce(_with_prior(evidence, faith), -1)


def _with_prior(evidence: np.ndarray, faith: float) -> np.ndarray:
    others = evidence.shape[-1] - 1
    return evidence + np.log([faith] + [(1 - faith) / others] * others)
