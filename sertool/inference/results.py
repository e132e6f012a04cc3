"""The rows of `predict` and `eval`, typed. docs/formats.md describes each field."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NotRequired, TypedDict, cast

import numpy as np

from sertool.formats.manifest import Clip, span_suffix
from sertool.formats.predictions import clip_fields
from sertool.formats.versions import PREDICTIONS
from sertool.inference.pipeline import EmbeddedSegment


class Prediction(TypedDict):
    prediction: str | None
    scores: dict[str, float] | None
    ratings: NotRequired[dict[str, float]]


class SegmentPrediction(Prediction):
    id: str
    start: float
    end: float
    channel: int | None
    speaker: str | None  # None only where a `--segments` file names some speakers but not this one
    text: NotRequired[str]


class RecordingPrediction(Prediction):
    """A row also repeats the custom fields of its manifest row, which `row.get` reads."""

    id: str
    path: str
    corpus: str
    speaker: str | None
    emotion: str | None
    start: NotRequired[float]
    end: NotRequired[float]
    channel: NotRequired[int]
    true_ratings: NotRequired[dict[str, float]]
    segments: list[SegmentPrediction]
    no_speech: bool
    duration: NotRequired[float]
    cut_off: NotRequired[bool]
    error: NotRequired[str]
    update_error: NotRequired[str]
    modified: NotRequired[str]
    stamp: NotRequired[str]
    shard: NotRequired[dict[str, Any]]
    run: dict[str, Any]
    format: str


def build_prediction(
    classes: Sequence[str], scores: np.ndarray, rating_names: Sequence[str], ratings: np.ndarray
) -> Prediction:
    """A model with only ratings has no classes."""
    rounded_scores = {name: round(score, 6) for name, score in zip(classes, scores.tolist(), strict=True)}
    result: Prediction = {
        "prediction": classes[int(scores.argmax())] if classes else None,
        "scores": rounded_scores or None,
    }
    if rating_names:
        result["ratings"] = {name: round(value, 4) for name, value in zip(rating_names, ratings.tolist(), strict=True)}
    return result


def build_segment_clip(clip: Clip, segment: EmbeddedSegment) -> Clip:
    """The manifest row of the segment's span."""
    start, end = (round((clip.start or 0) + time, 3) for time in (segment.start, segment.end))
    recording_id = clip.id.removesuffix(span_suffix(clip.start, clip.end, clip.channel))
    return replace(
        clip, id=recording_id + span_suffix(start, end, segment.channel), start=start, end=end, channel=segment.channel
    )


def build_segment_prediction(clip: Clip, segment: EmbeddedSegment, prediction: Prediction) -> SegmentPrediction:
    span = build_segment_clip(clip, segment)
    location = {
        "id": clip.id if segment.is_whole_clip else span.id,
        "start": span.start,
        "end": span.end,
        "channel": span.channel,
    }
    location |= {"speaker": segment.speaker} | ({} if segment.text is None else {"text": segment.text})
    return cast(SegmentPrediction, location | prediction)


def build_row(clip: Clip, fields: Any, run: dict[str, Any]) -> Any:
    return clip_fields(clip) | fields | {"run": run, "format": PREDICTIONS}
