"""Ratings such as arousal, learned by a ridge of their own beside whatever learns the classes."""

from collections import Counter
from dataclasses import replace

import numpy as np

from sertool.balance import balanced_weights
from sertool.formats.rating_scales import Scale
from sertool.formats.scale_inference import unify_scales
from sertool.formats.shards import digest
from sertool.formats.store import Store
from sertool.models.emotion_model import EmotionModel
from sertool.progress import log
from sertool.ridge import LinearModel, fit_ridge, fit_standardizer
from sertool.scoring.splits import source_folds
from sertool.training.data import build_sample_groups

_FEWEST_CLIPS = 10
_MOST_WIDENING = 1.5


def rating_names(source: Store) -> list[str]:
    counts = Counter(name for clip in source.clips for name in clip.ratings or ())
    return sorted(name for name, count in counts.items() if count >= _FEWEST_CLIPS)


def fit_ratings(model: EmotionModel, source: Store) -> EmotionModel:
    """The model, with each rating that the sources have. Their clips count as seen in training."""
    if not (names := rating_names(source)):
        return model
    if not source.holds_vectors:
        log.info("ratings (%s) are not learned, as they need one vector a clip", ", ".join(names))
        return model
    rated = source.where(lambda clip: bool(clip.ratings))
    base = LinearModel(*fit_standardizer(rated.features, np.ones(len(rated.clips))))
    weights, bias, scales = zip(*(_learn(name, base, rated) for name in names), strict=True)
    linear = replace(base, weights=np.stack(weights, 1), bias=np.array(bias, np.float32))
    identity = digest([model.run.model, [(clip.id, clip.ratings) for clip in rated.clips], rated.hashes])
    scales_by_name, sources = dict(zip(names, map(list, scales), strict=True)), model.run.sources or rated.corpora
    return replace(
        model,
        rating_regressor=linear,
        run=replace(model.run, scales=scales_by_name, model=identity, sources=sources),
        speaker_ids=sorted({clip.speaker_id for clip in rated.clips}.union(model.speaker_ids)),
        audio_hashes=sorted({*rated.hashes, *model.audio_hashes}),
    )


def _learn(name: str, base: LinearModel, rated: Store) -> tuple[np.ndarray, float, Scale]:
    """Every corpus is brought to the scale of the one with the most clips."""
    rated = rated.where(lambda clip: name in (clip.ratings or ()))
    groups, inputs = build_sample_groups(rated, rated.corpora), base.standardize(rated.features)
    values, scale = unify_scales(name, rated.clips)
    shares = balanced_weights(groups.corpora)

    def fit(rows: np.ndarray | slice) -> tuple[np.ndarray, float]:
        weights, bias = fit_ridge(inputs[rows], values[rows, None], shares[rows])
        return weights[:, 0], float(bias[0])

    # Least squares draws its answers towards the mean. They are widened until held-out ones spread as the truth does.
    folds = source_folds(groups, np.zeros(len(values), int))
    spreads = [
        ((inputs[validation_indices] @ fit(train_indices)[0]).var(), values[validation_indices].var())
        for train_indices, validation_indices in folds
    ]
    predicted, true = np.sum(spreads, 0) if spreads else (1, 1)
    widening = np.float32(np.clip(np.sqrt(true / max(predicted, 1e-12)), 1, _MOST_WIDENING))
    (weights, bias), mean = fit(slice(None)), float(np.average(values, weights=shares))
    return weights * widening, mean + (bias - mean) * float(widening), scale
