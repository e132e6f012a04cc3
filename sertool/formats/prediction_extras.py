"""What a row may carry beside its prediction: its utterances, a training curve, and a map of clips."""

import os
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np

from sertool.formats.emotions import canonical_emotion
from sertool.formats.jsonlines import Row

Curve = dict[str, np.ndarray]  # "step", and any of SERIES
SERIES = ("loss", "validation_uar", "objective")
_MOST_SECONDS = 1e9
_MOST_CHANNELS = 2**16


class Utterance(NamedTuple):
    channel: int | None
    start: float | None  # seconds from the start of the file
    end: float | None
    prediction: str  # empty when it was only rated
    scores: dict[str, float]
    ratings: dict[str, float]
    speaker: str | None = None
    text: str | None = None

    def format_label(self) -> str:
        """The predicted class, or the ratings if the model has no classes."""
        return self.prediction or ", ".join(f"{name} {value:z.2f}" for name, value in self.ratings.items())


class Map(NamedTuple):
    """A sample of source and target clips as vectors, before and after the method."""

    corpus: list[str]
    emotion: list[str]  # empty where unlabelled
    before: np.ndarray
    after: np.ndarray


def _numbers(value: Any, name: str, dimensions: int) -> np.ndarray:
    try:
        numbers = np.array(value, dtype=float)
        if numbers.ndim == dimensions:
            return numbers
    except TypeError, ValueError, OverflowError:
        pass
    raise ValueError(f'"{name}" must be a list of {"numbers" if dimensions == 1 else "vectors of one length"}')


def parse_curve(value: Any) -> Curve:
    """Raises ValueError with the cause. A null in a series is a gap."""
    if not isinstance(value, dict):
        raise ValueError('"curve" must be an object')
    curve = {name: _numbers(value[name], f"curve.{name}", 1) for name in ("step", *SERIES) if value.get(name)}
    if len({len(series) for series in curve.values()}) > 1:
        raise ValueError('the lists in "curve" differ in length')
    return {"step": np.arange(1, len(next(iter(curve.values()), ())) + 1)} | curve


def parse_map(value: Any) -> Map:
    """Raises ValueError with the cause."""
    match value:
        case {"corpus": list(corpus), "emotion": list(emotion), "before": before, "after": after}:
            before, after = _numbers(before, "map.before", 2), _numbers(after, "map.after", 2)
        case _:
            raise ValueError('"map" needs the lists "corpus", "emotion", "before" and "after"')
    if not len(corpus) == len(emotion) == len(before) == len(after):
        raise ValueError('the lists in "map" differ in length')
    if not all(vectors.size and np.isfinite(vectors).all() for vectors in (before, after)):
        raise ValueError('the vectors in "map" must hold finite numbers')
    return Map([*map(str, corpus)], [canonical_emotion(str(name or "")) for name in emotion], before, after)


def seconds_of(row: Row, name: str) -> float | None:
    """Raises ValueError with the cause."""
    value = row.get(name)
    if value is None or (isinstance(value, int | float) and 0 <= value < _MOST_SECONDS):
        return value
    raise ValueError(f'"{name}" must be a number of seconds, not {value!r}')


def channel_of(row: Row) -> int | None:
    """Raises ValueError with the cause."""
    value = row.get("channel")
    if value is None or (isinstance(value, int | float) and 1 <= value < _MOST_CHANNELS and value == int(value)):
        return None if value is None else int(value)
    raise ValueError(f'"channel" must be a whole number from 1, not {value!r}')


def get_recording_date(modified: object, path: object) -> datetime | None:
    """A row's `modified` field, or else the mtime of its `path`. The result has a UTC offset."""
    with suppress(ValueError, OverflowError):
        if isinstance(modified, str):
            date = datetime.fromisoformat(modified)
            return date if date.tzinfo else date.astimezone()
    with suppress(OSError, ValueError, OverflowError):
        return datetime.fromtimestamp(os.stat(str(path)).st_mtime).astimezone()  # noqa: PTH116
    return None


def utterances_of(row: Row) -> list[Utterance]:
    """The row's segments. A row that has an answer and no segments is one utterance. Raises ValueError."""
    segments = row.get("segments")
    if not segments and (row.get("prediction") not in (None, "") or row.get("ratings")):
        segments = [row if isinstance(row.get("text"), str | None) else row | {"text": None}]  # a custom field
    segments = segments or []
    if not isinstance(segments, list) or not all(isinstance(segment, dict) for segment in segments):
        raise ValueError('"segments" must be a list of objects')
    return [_utterance(segment, row) for segment in segments]


def _utterance(segment: Row, row: Row) -> Utterance:
    start, end = seconds_of(segment, "start"), seconds_of(segment, "end")
    if end is None and not start:
        end = seconds_of(segment, "duration")
    if end is not None and end < (start or 0):
        raise ValueError(f'"end" ({end:g}) is before "start" ({start:g})')
    prediction = segment.get("prediction")
    answer = "" if prediction is None else str(prediction), segment.get("scores") or {}, segment.get("ratings") or {}
    speaker, text = _get_text(segment, "speaker"), _get_text(segment, "text")
    return Utterance(channel_of(segment) or channel_of(row), start, end, *answer, speaker, text)


def _get_text(row: Row, name: str) -> str | None:
    if (value := row.get(name)) is None:
        return None
    if isinstance(value, list | dict):
        raise ValueError(f'"{name}" must be text')
    return str(value) or None
