"""The speaker context model: each utterance's logits, given the other utterances of its speaker.

A speaker whose utterances differ along the emotion directions is judged by those differences, which cancels the
offset of the voice and the channel. One whose utterances are alike is judged by their mean. A small gate network
chooses between these from the speaker's statistics. No weight belongs to a class, so it cannot memorize a corpus.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from sertool.scoring.calibration import softmax

MAX_EPISODE_LENGTH = 16  # the gate treats any longer recording as this long
_BASELINE_SHARPNESS = 2  # of the attention that finds a speaker's most neutral utterances
_SHORT_DURATION_RATIO = 0.75  # of the speaker's typical utterance; a shorter one is noisier, and is shrunk to the mean


class ContextInputs(NamedTuple):
    terms: np.ndarray  # (utterances, classes, terms): the candidates of which the logits are a weighted sum
    statistics: np.ndarray  # of the speaker, for the gate


def compute_context_inputs(
    logits: np.ndarray, contrasts: np.ndarray, variance: float, is_neutral: np.ndarray,
    durations: np.ndarray | None = None,
) -> ContextInputs:  # fmt: skip
    """For one speaker. `variance` is that of its standardized embeddings, and `is_neutral` marks that class, if any."""
    logits, contrasts = (values - values.mean(1, keepdims=True) for values in (logits, contrasts))
    mean_logits, contrasts, count = logits.mean(0), contrasts - contrasts.mean(0), len(logits)
    if durations is not None:
        durations = np.maximum(durations, 0.01)  # a transcript may have empty spans
        typical_duration = np.average(durations, weights=durations)
        shrinkage = np.sqrt(np.minimum(durations / (_SHORT_DURATION_RATIO * typical_duration), 1))[:, None]
        logits, contrasts = mean_logits + (logits - mean_logits) * shrinkage, contrasts * shrinkage
    attention = softmax(_BASELINE_SHARPNESS * (np.log(softmax(logits) + 1e-30) + contrasts) @ is_neutral)
    deviations = contrasts - attention @ contrasts
    # An utterance far from the speaker's neutral ones is not neutral, whatever its direction.
    log_distances = np.log((np.square(deviations).sum(1) + 0.3) / (np.square(contrasts).sum(1).mean() + 0.1))
    terms = mean_logits, contrasts, is_neutral, logits - mean_logits, deviations, np.outer(log_distances, is_neutral)
    contrast_variance, mean_variance = np.array([(contrasts**2).sum(), variance * count]) / max(count - 1, 1)
    log_neutral_score = np.log(softmax(mean_logits) + 1e-30) @ is_neutral
    statistics = np.log([contrast_variance + 0.1, mean_variance + 0.05, min(count, MAX_EPISODE_LENGTH)])
    return ContextInputs(np.stack(np.broadcast_arrays(*terms), 2), np.append(statistics, log_neutral_score))


@dataclass(frozen=True)
class SpeakerContextModel:
    """Its arrays are numpy's, or torch's during training."""

    contrast_weights: Any  # (dimensions, classes): a classifier of speaker-centred, standardized embeddings
    statistics_mean: Any
    hidden_weights: Any
    hidden_bias: Any
    gate_weights: Any  # from the hidden layer to the experts
    skip_weights: Any  # from the statistics to the experts
    gate_bias: Any
    expert_weights: Any  # (experts, terms)

    def compute_term_weights(self, statistics: Any, library: Any = np) -> Any:
        inputs = statistics - self.statistics_mean
        hidden = library.tanh(inputs @ self.hidden_weights + self.hidden_bias)
        odds = library.exp((hidden @ self.gate_weights + inputs @ self.skip_weights + self.gate_bias).clip(-30, 30))
        return odds / odds.sum(-1)[..., None] @ self.expert_weights

    def compensate_logit_scale(self, scale: float) -> SpeakerContextModel:
        """For logits that are now multiplied by `scale`, so that they do not outweigh the other terms."""
        return replace(self, expert_weights=self.expert_weights / np.array([scale, 1, 1, scale, 1, 1], np.float32))

    def refine_logits(
        self, logits: np.ndarray, blocks: Iterable[np.ndarray], classes: list[str], durations: np.ndarray | None
    ) -> np.ndarray:
        """A row for each utterance of one speaker. `blocks` holds their standardized embeddings, a few at a time."""
        parts = [(block @ self.contrast_weights, block.sum(0), np.square(block).sum(0)) for block in blocks]
        contrasts, sums, square_sums = zip(*parts, strict=True)
        variance = np.mean(sum(square_sums) / len(logits) - np.square(sum(sums) / len(logits)))
        terms, statistics = compute_context_inputs(
            logits, np.concatenate(contrasts), float(variance), np.equal(classes, "neutral") * 1.0, durations
        )
        return terms @ self.compute_term_weights(statistics)
