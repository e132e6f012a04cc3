"""Candidates for labelling, from prediction rows and manifest rows."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from sertool.errors import SertoolError
from sertool.formats.field_values import clean_channel, clean_span
from sertool.formats.jsonlines import STDIN, Row, name_of, read_rows
from sertool.formats.manifest import FIELDS, Clip, parse_clip, span_suffix
from sertool.formats.shards import digest
from sertool.formats.versions import MANIFEST, PREDICTIONS, check_row_format


class Utterance(NamedTuple):
    clip: Clip
    scores: dict[str, float]  # empty for a manifest row
    prediction: str | None = None
    text: str | None = None
    local_speaker: str | None = None  # from diarization, unique only within the recording

    @property
    def speaker(self) -> str:
        """The manifest's speaker, or else a name that is unique to the file, channel and local speaker."""
        clip = self.clip
        if clip.speaker:
            return clip.speaker
        parts = (f"{Path(clip.path).stem}-{digest(clip.path)[:8]}", clip.channel, self.local_speaker)
        return "/".join(str(part) for part in parts if part)


def read_utterances(sources: Sequence[Path]) -> list[Utterance]:
    """Read files, or stdin if there are none. A span that is given twice counts once, with its last scores."""
    utterances: dict[tuple[object, ...], Utterance] = {}
    for source, line_number, row in read_rows(sources):
        location = f"{name_of(source)}:{line_number}"
        is_prediction = str(row.get("format")).startswith("sertool-predictions") or "prediction" in row
        check_row_format(row, PREDICTIONS if is_prediction and row.get("format") != MANIFEST else MANIFEST, location)
        directory = source.parent if source != STDIN and source.is_file() else Path()
        try:
            parsed = _parse_prediction_row(row, directory) if is_prediction else [_parse_manifest_row(row, directory)]
        except ValueError as error:
            raise SertoolError(f"{location}: {error}") from None
        for utterance in parsed:
            clip = utterance.clip
            key = clip.path, clip.start or 0, clip.end, clip.channel
            if not clip.parent and (utterance.scores or key not in utterances):  # `parent` marks an augmented copy
                utterances[key] = utterance
    return list(utterances.values())


def _parse_manifest_row(row: Row, directory: Path) -> Utterance:
    return Utterance(parse_clip(row, directory), {}, text=_get_string(row, "text"))


def _parse_prediction_row(row: Row, directory: Path) -> list[Utterance]:
    if row.get("error") or row.get("no_speech") is True:
        return []
    manifest_fields = {name: row[name] for name in FIELDS - {"ratings"} if name in row}
    recording = parse_clip(manifest_fields | {"format": MANIFEST}, directory)
    if (segments := row.get("segments")) is None:
        return [_build_utterance(recording, row)]
    if not isinstance(segments, list) or not all(isinstance(segment, dict) for segment in segments):
        raise ValueError('"segments" must be a list of objects')
    utterances = []
    recording_id = recording.id.removesuffix(span_suffix(recording.start, recording.end, recording.channel))
    for segment in segments:
        start, end = clean_span(segment)
        if end is None:
            raise ValueError('each segment needs a "start" and an "end"')
        channel = clean_channel(segment.get("channel")) or recording.channel
        segment_id = _get_string(segment, "id") or recording_id + span_suffix(start, end, channel)
        is_whole_clip = segment_id == recording.id
        clip = recording if is_whole_clip else replace(recording, id=segment_id, start=start, end=end, channel=channel)
        utterance = _build_utterance(clip, {"text": row.get("text")} | segment if is_whole_clip else segment)
        utterances.append(utterance._replace(local_speaker=_get_string(segment, "speaker")))
    return utterances


def _build_utterance(clip: Clip, fields: Row) -> Utterance:
    scores = fields.get("scores") or {}
    if not isinstance(scores, dict) or not all(type(p) in (int, float) and 0 <= p <= 1 for p in scores.values()):
        raise ValueError('"scores" must be an object from class to probability')
    return Utterance(clip, scores, _get_string(fields, "prediction"), _get_string(fields, "text"))


def _get_string(fields: Row, name: str) -> str | None:
    return None if fields.get(name) is None else str(fields[name])
