"""The offset that a corpus or a voice adds to every one of its clips, estimated without labels."""

from dataclasses import dataclass

import numpy as np

from sertool.adaptation.mix import candidate_mixes, log_evidence, log_marginal, posterior

# How far offsets lie from zero, in units of the spread within a class.
_CORPUS_SPREAD, _CAUTIOUS_SPREAD, _SPEAKER_SPREAD = 1.0, 0.7, 0.7
# A group of this many clips has half of its apparent offset, or of its apparent scale, removed.
_CORPUS_HALF, _SPEAKER_HALF, _SCALE_HALF = 3, 5, 30
_FAITH_IN_BALANCE = 0.7
_TRUST_WHEN_SKEWED = 0.4  # the share of a skewed batch's offset that is removed
# How likely a speaker is to have the corpus's mix, and the prior of each such kind of corpus.
_KINDS_OF_CORPUS = {0.999: 0.9, 0.5: 0.05, 0.1: 0.05}


@dataclass(frozen=True)
class SourceStatistics:
    """Where the emotions lie in the sources, once their offsets are gone. Stored in the model."""

    mean: np.ndarray  # (dimensions,)
    deviation: np.ndarray  # (dimensions,)
    class_offsets: np.ndarray  # (classes, dimensions), from the mean
    projection: np.ndarray  # (dimensions, classes - 1), to scores with unit spread within a class
    centres: np.ndarray  # (classes, classes - 1), the classes' mean scores on corpora that were held out


@dataclass(frozen=True)
class TargetOffsets:
    """Maps one corpus's clips onto the sources: `mean + (features - offset) * scale`."""

    offsets: np.ndarray  # a row for each speaker, and a last one for an unknown speaker
    scale: np.ndarray
    class_priors: np.ndarray  # each speaker's estimated class mix

    def apply(self, statistics: SourceStatistics, features: np.ndarray, speakers: np.ndarray) -> np.ndarray:
        return (statistics.mean + (features - self.offsets[speakers]) * self.scale).astype(np.float32)


def group_means(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    return np.stack([values[rows].mean(0) for rows in _rows_by_group(groups)])


def _rows_by_group(groups: np.ndarray) -> list[np.ndarray]:
    return np.split(np.argsort(groups, kind="stable"), np.cumsum(np.bincount(groups))[:-1])


def scale_towards(deviation: np.ndarray, features: np.ndarray, shrinkage: float = 1.0) -> np.ndarray:
    """The factors that give the features this deviation, as far as their number and `shrinkage` allow."""
    ratio = np.clip(deviation / np.maximum(features.std(0), 1e-12), 0.2, 5)
    return ratio ** (shrinkage * len(features) / (len(features) + _SCALE_HALF))


def estimate_target_offsets(
    statistics: SourceStatistics, features: np.ndarray, speakers: np.ndarray, rescale: bool
) -> TargetOffsets:
    """`speakers` numbers the groups from 0. With one group, only the corpus's offset is estimated."""
    centred = features - statistics.mean
    scores = (centred @ statistics.projection).astype(np.float64)
    mix, balance = _corpus_mix(scores, statistics.centres)
    shrinkage = balance + (1 - balance) * _TRUST_WHEN_SKEWED
    offset = (
        (centred.mean(0) - mix @ statistics.class_offsets) * shrinkage * len(features) / (len(features) + _CORPUS_HALF)
    )

    speaker_mixes, speaker_offsets = mix[None], np.zeros((1, len(offset)))
    if speakers.max() > 0:
        speaker_mixes = _speaker_mixes(scores - offset @ statistics.projection, speakers, statistics.centres, mix)
        sizes = np.bincount(speakers)[:, None]
        apparent = group_means(centred, speakers) - offset - speaker_mixes @ statistics.class_offsets
        speaker_offsets = apparent * shrinkage * sizes / (sizes + _SPEAKER_HALF)
    offsets = statistics.mean + offset + np.vstack([speaker_offsets, np.zeros_like(offset)])
    # A skewed batch is narrow because of its mix, so its scale says nothing about its channel.
    scale = scale_towards(statistics.deviation, features, balance if rescale else 0)
    return TargetOffsets(offsets.astype(np.float32), scale.astype(np.float32), speaker_mixes)


def _corpus_mix(scores: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, float]:
    """The estimated mix, and how sure it is that the classes come in equal shares."""
    mixes = candidate_mixes(np.full(len(centres), 1 / len(centres)))
    even = posterior(log_evidence(scores, centres, mixes, _CORPUS_SPREAD), _FAITH_IN_BALANCE)[0]
    balance = even**2 / (even**2 + (1 - even) ** 2)  # a hedge between the two answers serves neither
    # Naming the wrong class as the commonest does real harm, so that choice leans towards the unadapted model's.
    skewed = posterior(log_evidence(scores, centres, mixes, _CAUTIOUS_SPREAD), 1e-30) @ mixes
    return balance * mixes[0] + (1 - balance) * skewed, float(balance)


def _speaker_mixes(scores: np.ndarray, speakers: np.ndarray, centres: np.ndarray, mix: np.ndarray) -> np.ndarray:
    """Actors each play the whole mix; a caller is often angry throughout. The speakers together show which it is."""
    mixes = candidate_mixes(mix)
    evidence = np.array(
        [log_evidence(scores[rows], centres, mixes, _SPEAKER_SPREAD) for rows in _rows_by_group(speakers)]
    )
    support = np.array(
        [
            log_marginal(evidence, prior_probability).sum() + np.log(prior)
            for prior_probability, prior in _KINDS_OF_CORPUS.items()
        ]
    )
    beliefs = np.stack([posterior(evidence, prior_probability) for prior_probability in _KINDS_OF_CORPUS], -1)
    return beliefs @ np.exp(support - np.logaddexp.reduce(support)) @ mixes
