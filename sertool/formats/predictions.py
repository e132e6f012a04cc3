"""Predictions: one JSON row for each clip that a run scored."""

from dataclasses import dataclass, field
from typing import Any

from sertool.formats.jsonlines import Row
from sertool.formats.manifest import Clip

_RESERVED = {"prediction", "scores", "ratings", "true_ratings", "segments", "no_speech", "cut_off", "error"}
_RESERVED |= {"run", "format", "shard", "embedding", "curve", "map", "duration", "update_error"}


@dataclass(frozen=True)
class Run:
    """What made a prediction. Every row carries it, so rows can be shuffled, filtered and joined."""

    method: str
    features: str  # a short label, such as "whisper-base:2,3" or "logmel"
    sources: list[str]
    seed: int
    used_target_audio: bool
    target: str | None = None
    backbone: str | None = None
    normalize: str = "none"
    settings: dict[str, Any] = field(default_factory=dict)  # only those that the user set
    preset: str | None = None
    pretrained: str | None = None  # "imagenet", or the corpora that `pretrain` heard, joined by "+"
    augmented: bool = False  # trained on augmented copies
    synthetic: bool = False  # trained on generated audio
    include_seen: bool = False
    left_out: int = 0  # clips passed over because the model had heard their speaker or audio
    model: str | None = None  # tells one trained model from another
    name: str | None = None  # from `train --name`
    training_clips: str | None = None  # a digest of them; models that differ in it are not seeds of one another
    used_target_labels: bool = False  # learned from some of the target's labels, or was chosen by them
    scales: dict[str, list[float]] = field(default_factory=dict)  # of its ratings
    answers: list[str] = field(default_factory=list)  # the classes, if `--classes` allowed only some of the model's
    context: bool = False  # the scores may use the other utterances of a speaker
    class_prior: dict[str, float] = field(default_factory=dict)  # set by `predict`; empty is uniform
    protocol: str | None = None  # the rest are set by `sweep`
    scenario: str | None = None  # "SC1", "emodb>emovo", or the target's name
    reduced: list[str] = field(default_factory=list)  # sources of a published scenario that were missing
    fold: int | None = None
    chosen: dict[str, Any] = field(default_factory=dict)  # the winner of a grid
    oracle: bool = False  # the grid's winner was picked by the target's own score
    shots: int | None = None  # labelled target clips of each class


def clip_fields(clip: Clip) -> Row:
    """What a row repeats from the manifest. A field of the user's own gives way to sertool's of the same name."""
    row = {name: value for name, value in clip.to_row().items() if name not in _RESERVED}
    return row | ({"true_ratings": clip.ratings} if clip.ratings else {})
