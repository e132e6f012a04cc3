"""Selects the utterances that are most worth hearing."""

from typing import NamedTuple

import numpy as np

from sertool.report.recordings import Recordings

MAX_MOMENT_COUNT = 12
_CLASS_WEIGHTS = {"neutral": 0, "calm": 0, "happiness": 0.5, "surprise": 0.5}  # any other class has 1
_RELIABLE_SECONDS = 2  # a shorter utterance is discounted in proportion
_RECORDING_DISCOUNT, _CLASS_DISCOUNT = 0.7, 0.95  # for each better moment of the same recording, or class


class Moment(NamedTuple):
    line_index: int
    utterance_index: int  # within the line


def select_moments(recordings: Recordings) -> list[Moment]:
    """Best first, spread over recordings and classes."""
    utterances = recordings.utterances
    durations = np.nan_to_num(utterances.end - utterances.start, nan=_RELIABLE_SECONDS)
    priorities = _compute_salience(recordings) * np.minimum(durations / _RELIABLE_SECONDS, 1)
    files, moments = recordings.file[recordings.line_indices], list[Moment]()
    while len(moments) < MAX_MOMENT_COUNT and priorities.any():
        index = int(priorities.argmax())
        line_index = int(recordings.line_indices[index])
        moments.append(Moment(line_index, index - int(recordings.line_bounds[line_index])))
        priorities[files == files[index]] *= _RECORDING_DISCOUNT
        if not get_ranking_rating(recordings):
            priorities[utterances.emotion == utterances.emotion[index]] *= _CLASS_DISCOUNT
        # Overlapping windows repeat an utterance.
        is_overlapping = (utterances.start < utterances.end[index]) & (utterances.end > utterances.start[index])
        priorities[is_overlapping & (recordings.line_indices == line_index)] = priorities[index] = 0
    return moments


def get_ranking_rating(recordings: Recordings) -> str | None:
    """The rating to sort by, or the first one of a model without classes. None ranks by class."""
    if recordings.sort in recordings.ratings:
        return recordings.sort
    return None if recordings.classes else min(recordings.ratings, default=None)


def _compute_salience(recordings: Recordings) -> np.ndarray:
    """From 0 to 1: the weighted probability of the predicted class, or the rating to sort by."""
    utterances, sort = recordings.utterances, recordings.sort
    if name := get_ranking_rating(recordings):
        low, high = recordings.rating_range(name) or (0, 0)
        return np.nan_to_num((utterances.ratings[name] - low) / (high - low or 1))
    weights = [name == sort if sort else _CLASS_WEIGHTS.get(name, 1) for name in recordings.classes]
    return np.array([*weights, 0.0])[utterances.emotion] * np.nan_to_num(utterances.confidence, nan=1).clip(0, 1)
