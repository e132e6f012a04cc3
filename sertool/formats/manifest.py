"""Manifests: one JSON row for each clip."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from sertool.errors import SertoolError
from sertool.formats import field_values as values
from sertool.formats.atomic import PathLike
from sertool.formats.field_names import NAMES, RATINGS, find_fields
from sertool.formats.jsonlines import STDIN, Row, name_of, read_rows, write_rows
from sertool.formats.rating_scales import Scale, describe_outlier, parse_scales
from sertool.formats.versions import MANIFEST, check_row_format
from sertool.progress import log

DEFAULT_CORPUS = "custom"
_REQUIRED = ("id", "path", "corpus", "speaker", "emotion")
_OPTIONAL = ("label", "language", "gender", "start", "end", "channel", "parent", "ratings")
FIELDS = frozenset((*_REQUIRED, *_OPTIONAL, "rating_scales", "synthetic", "assumed_neutral", "format"))
_ROW_NAMES = NAMES | {"path": NAMES["path"][:2]}  # a table may name its files loosely, but a row gives a path


@dataclass(frozen=True, slots=True)
class Clip:
    id: str
    path: str
    corpus: str = DEFAULT_CORPUS
    speaker: str | None = None
    emotion: str | None = None
    label: str | None = None
    language: str | None = None
    gender: str | None = None
    start: float | None = None
    end: float | None = None
    parent: str | None = None
    synthetic: bool = False
    extra: dict[str, Any] = field(default_factory=dict, hash=False)  # the user's own fields, carried along
    channel: int | None = None  # counted from 1; None is the whole file
    ratings: dict[str, float] | None = field(default=None, hash=False)  # such as arousal, on the corpus's own scale
    rating_scales: dict[str, Scale] | None = field(default=None, hash=False)  # the stated bounds of `ratings`
    assumed_neutral: bool = False  # unlabelled speech that training may count as neutral; never a labelled test clip

    def __post_init__(self) -> None:
        if self.emotion:  # a label overrides the assumption, whichever step assigns it
            object.__setattr__(self, "assumed_neutral", False)

    @property
    def speaker_id(self) -> str:
        """The corpus-qualified speaker. A corpus's unnamed speakers count as one, as they cannot be told apart."""
        return f"{self.corpus}/{self.speaker or ''}"

    @property
    def training_label(self) -> str | None:
        return "neutral" if self.assumed_neutral else self.emotion

    def to_row(self) -> Row:
        row = {name: getattr(self, name) for name in _REQUIRED}
        row |= {name: value for name in _OPTIONAL if (value := getattr(self, name)) is not None}
        if self.rating_scales:
            row["rating_scales"] = {name: list(scale) for name, scale in self.rating_scales.items()}
        row |= {name: True for name in ("synthetic", "assumed_neutral") if getattr(self, name)}
        return row | self.extra | {"format": MANIFEST}

    @classmethod
    def from_row(cls, row: Row) -> Clip:
        """Rebuild a row that `to_row` wrote. Rows from outside go through `parse_clip`."""
        known = {name: value for name, value in row.items() if name in FIELDS}
        # In an older store these may be the user's own.
        for name, kind in (("channel", int), ("ratings", dict), ("assumed_neutral", bool)):
            if not isinstance(known.get(name), kind | None):
                del known[name]
        try:
            known["rating_scales"] = parse_scales(known.get("rating_scales"))
        except ValueError:
            del known["rating_scales"]
        extra = {name: value for name, value in row.items() if name not in known}
        known.pop("format", None)
        known["assumed_neutral"] = bool(known.get("assumed_neutral"))
        return cls(**known, extra=extra)


def span_suffix(start: float | None, end: float | None, channel: int | None = None) -> str:
    """What an id ends with when the clip is part of a file."""
    span = "" if start is None and end is None else f"@{start or 0}-{end or ''}"
    return span + (f"#{channel}" if channel else "")


def parse_clip(row: Row, folder: Path) -> Clip:
    """Check and complete a row that may be hand-written. Raises ValueError with the cause."""
    fields = {known if (known := name.strip().lower()) in FIELDS else name: value for name, value in row.items()}
    # In a row that sertool wrote, `label` is not the emotion, and any other name is the user's own.
    names = {} if fields.get("format") == MANIFEST else _find_names(tuple(fields))
    times = {name: fields.get(name) for name in ("start", "end")}
    for meaning, name in names.items():
        if meaning in ("start", "end", "duration"):
            times[meaning] = fields.pop(name)
        elif meaning not in RATINGS:
            fields[meaning] = fields[name] if name == "label" else fields.pop(name)
    if fields.get("ratings") is None:
        rated = [rating for rating in RATINGS if type(fields.get(names.get(rating, ""))) in (int, float)]
        fields["ratings"] = {rating: fields.pop(names[rating]) for rating in rated}
    path = fields.get("path")
    if not isinstance(path, str) or not path.strip() or "\0" in path:
        raise ValueError('needs a "path" to an audio file')
    for name in ("id", "corpus", "speaker", "emotion", "label", "language", "gender", "parent"):
        fields[name] = _text(name, fields.get(name))
    start, end = values.clean_span(times)
    channel = values.clean_channel(fields.get("channel"))
    path = os.path.abspath(folder / path)  # noqa: PTH100 - resolve() would rename clips that are symbolic links
    ratings, scales = _ratings(fields["ratings"]), parse_scales(fields.get("rating_scales"))
    for name, value in (ratings or {}).items():
        if (scale := (scales or {}).get(name)) and not scale[0] <= value <= scale[1]:
            raise ValueError(describe_outlier(name, value, scale))
    corpus = fields["corpus"] or DEFAULT_CORPUS
    default_id = _build_file_id(corpus, path) + span_suffix(start, end, channel)
    return Clip.from_row(
        fields
        | {"path": path, "corpus": corpus, "start": start, "end": end, "channel": channel}
        | {"id": fields["id"] or default_id, "synthetic": fields.get("synthetic") is True}
        | {"emotion": values.clean_emotion(fields["emotion"]), "speaker": values.clean_speaker(fields["speaker"])}
        | {"gender": values.clean_gender(fields["gender"]), "language": values.clean_word(fields["language"])}
        | {"ratings": ratings, "rating_scales": scales}
        | {"assumed_neutral": values.parse_boolean("assumed_neutral", fields.get("assumed_neutral"))}
    )


def build_file_clip(path: Path) -> Clip:
    """What `parse_clip` gives for a row with only this path, without the cost of parsing its fields."""
    absolute_path = os.path.abspath(path)  # noqa: PTH100
    return Clip(_build_file_id(DEFAULT_CORPUS, absolute_path), absolute_path)


def _build_file_id(corpus: str, absolute_path: str) -> str:
    return f"{corpus}/{absolute_path.lstrip('/')}"


@lru_cache(maxsize=256)
def _find_names(names: tuple[str, ...]) -> dict[str, str]:
    exact = {name: [position] for position, name in enumerate(names) if name in NAMES}
    return {meaning: names[found[0]] for meaning, found in find_fields(names, _ROW_NAMES, exact).items()}


def _ratings(given: object) -> dict[str, float] | None:
    if not isinstance(given, dict) or not all(name.strip() for name in given):
        raise ValueError('"ratings" must hold names and numbers, such as {"arousal": 3.5}')
    ratings = {name.strip().lower(): values.clean_rating(f"rating {name}", value) for name, value in given.items()}
    return {name: value for name, value in ratings.items() if value is not None} or None


def _text(name: str, value: object) -> str | None:
    if isinstance(value, list | dict):
        raise ValueError(f'"{name}" must be text')
    if isinstance(value, float) and value.is_integer():  # pandas turns a column of numbers with gaps into floats
        value = int(value)
    return None if value is None else str(value).strip() or None


def one_spelling_per_speaker(clips: Sequence[Clip]) -> list[Clip]:
    speakers = defaultdict(list)
    for clip in clips:
        if clip.speaker:
            speakers[clip.corpus].append(clip.speaker)
    respelled = {}
    for corpus, names in speakers.items():
        for name, usual in values.usual_spellings(names).items():
            if name != usual:
                log.info("%s: speaker %r is taken to be %r", corpus, name, usual)
                respelled[f"{corpus}/{name}"] = usual
    return [
        replace(clip, speaker=respelled[clip.speaker_id]) if clip.speaker_id in respelled else clip for clip in clips
    ]


def read_manifests(sources: Sequence[PathLike]) -> list[Clip]:
    """Read manifests, or stdin if there are none. A row given twice counts once."""
    clips: dict[str, Clip] = {}
    for source, number, row in read_rows([Path(source) for source in sources]):
        where = f"{name_of(source)}:{number}"
        check_row_format(row, MANIFEST, where)
        try:
            clip = parse_clip(row, source.parent if source != STDIN and source.is_file() else Path())
        except ValueError as error:
            raise SertoolError(f"{where}: {error}") from None
        if clips.setdefault(clip.id, clip) != clip:
            raise SertoolError(f"{where}: id {clip.id!r} already belongs to a different row")
    return one_spelling_per_speaker(list(clips.values()))


def write_manifest(clips: Iterable[Clip], output: PathLike | None = None) -> None:
    write_rows((clip.to_row() for clip in clips), output)
