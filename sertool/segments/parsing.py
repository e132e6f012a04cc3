"""Parsers for RTTM, WebVTT, SRT and WhisperX JSON."""

import json
import re
from collections import defaultdict
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import webvtt

from sertool.errors import SertoolError
from sertool.formats.signatures import WEBVTT_TITLE
from sertool.segments.file_ids import normalize_file_id

_MAX_SECONDS = 1e7
_OTHER_RTTM_TYPES = re.compile(
    r"SPKR-INFO|SEGMENT|NOSCORE|NO_RT_METADATA|LEXEME|NON-LEX|NON-SPEECH|FILLER|EDIT|IP|SU|CB|A/P"
)
# WhisperX's "[SPEAKER_00]: text", or a meeting service's "Name: text" with a name of up to 8 words.
_SPEAKER_PREFIX = re.compile(r"\[([^\]]+)\]: ?|([^\s:：\[\"](?:[^\s:：!?]* ){0,7}?[^\s:：!?]*) ?(?:: |:$|： ?)")
_LITERAL_LESS_THAN = re.compile(r"<(?![A-Za-z/]|\d+:\d)")  # Whisper does not escape it
_BLOCK_WITHOUT_TEXT = re.compile(r"(\d+\s+[\d:]+,\d{3} --> [\d:]+,\d{3})?\s*")
_EMOTION_PREFIX = re.compile(r"^\[[^\]]*\] ?")


class Span(NamedTuple):
    start: float  # seconds from the start of the audio file
    end: float
    speaker: str | None = None
    text: str | None = None


type SpansByFileId = dict[str, list[Span]]  # the file id is empty in formats that have none


def parse_segment_file(path: Path) -> SpansByFileId:
    """Raises SertoolError with the file's name and the cause."""
    if path.suffix.lower() not in PARSERS:
        raise SertoolError(f"{path}: unknown segment format; expected a suffix among {', '.join(PARSERS)}")
    format_name, parse = PARSERS[path.suffix.lower()]
    try:
        return parse(path)
    except OSError as error:
        raise SertoolError(f"{path}: {error.strerror or error}") from None
    except UnicodeDecodeError:
        raise SertoolError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise SertoolError(f"{path}: invalid {format_name}: {' '.join(str(error).split())[:200]}") from None


def _parse_seconds(location: str, name: str, value: Any) -> float:
    try:
        if not isinstance(value, bool) and abs(seconds := float(value)) < _MAX_SECONDS:
            return seconds
    except TypeError, ValueError, OverflowError:
        pass
    raise ValueError(f"{location}: {name} is {value!r}; expected seconds, such as 1.5")


def _build_span(location: str, start: float, end: float, speaker: object, text: object = None) -> Span:
    if end < max(start, 0):
        raise ValueError(f"{location}: end={end:g} s is before start={max(start, 0):g} s")
    speaker, text = (None if value is None else " ".join(str(value).split()) or None for value in (speaker, text))
    return Span(max(start, 0), end, speaker, text)  # alignment can leave a start just below 0


def _parse_rttm(path: Path) -> SpansByFileId:
    spans: SpansByFileId = defaultdict(list)
    for line_number, line in enumerate(path.read_text(encoding="utf-8-sig").split("\n"), 1):
        fields, location = line.lstrip("\ufeff").split(), f"line {line_number}"  # joined files keep their BOMs
        if not fields or fields[0].startswith((";", "#")) or _OTHER_RTTM_TYPES.fullmatch(fields[0]):
            continue
        if fields[0].upper() != "SPEAKER" or len(fields) < 9 or "<NA>" in fields[8:-2]:
            raise ValueError(f"{location}: expected SPEAKER and 9 more fields, found {line.strip()[:80]!r}")
        start, duration = _parse_seconds(location, "start", fields[3]), _parse_seconds(location, "duration", fields[4])
        speaker = " ".join(fields[7 : max(8, len(fields) - 2)])  # a name that was typed in may have spaces
        end = round(start + duration, 6)
        spans[normalize_file_id(fields[1])].append(
            _build_span(location, start, end, None if speaker == "<NA>" else speaker)
        )
    return dict(spans) or {"": []}


def _parse_whisperx(path: Path) -> SpansByFileId:
    document = json.loads(path.read_bytes())
    segments = document.get("segments") if isinstance(document, dict) else document
    if not isinstance(segments, list) or not all(isinstance(segment, dict) for segment in segments):
        raise ValueError('expected "segments", a list of objects with "start" and "end"')
    spans = []
    for index, segment in enumerate(segments):
        location = f"segments[{index}]"
        start, end = (_parse_seconds(location, name, segment.get(name)) for name in ("start", "end"))
        spans.append(_build_span(location, start, end, segment.get("speaker"), segment.get("text")))
    return {"": spans}


def _parse_webvtt(path: Path) -> SpansByFileId:
    try:
        document = webvtt.read(path)
    except webvtt.MalformedFileError:
        raise ValueError('line 1: expected "WEBVTT"') from None
    for cue in document.captions:
        cue.raw_text = _LITERAL_LESS_THAN.sub("&lt;", cue.raw_text)
    spans = _convert_cues(document)
    if document.header_text == WEBVTT_TITLE:
        return {"": [span._replace(text=_EMOTION_PREFIX.sub("", span.text or "") or None) for span in spans]}
    return {"": spans if any(cue.voices for cue in document.captions) else _extract_speaker_prefixes(spans)}


def _parse_srt(path: Path) -> SpansByFileId:
    if not path.stat().st_size:  # what Whisper writes for a recording without speech
        return {"": []}
    try:
        return {"": _extract_speaker_prefixes(_convert_cues(webvtt.from_srt(path)))}
    except webvtt.MalformedFileError:
        raise ValueError("expected a cue number and then times such as 00:00:01,000 --> 00:00:02,500") from None


def _convert_cues(document: webvtt.WebVTT) -> list[Span]:
    for issue in document.parse_issues:  # a player would skip the block, and its sentence would be lost
        if not _BLOCK_WITHOUT_TEXT.fullmatch("\n".join(issue.lines)):
            raise ValueError(f"line {issue.line}: expected a cue with valid times, found {' / '.join(issue.lines)!r}")
    return [
        _build_span(
            f"cue {cue_number}",
            cue.start_in_milliseconds / 1000,
            cue.end_in_milliseconds / 1000,
            cue.voices[0] if len(set(cue.voices)) == 1 else None,
            cue.text,
        )
        for cue_number, cue in enumerate(document.captions, 1)
    ]


def _extract_speaker_prefixes(spans: list[Span]) -> list[Span]:
    """Move "Name:" from the text to the speaker, if the file uses that convention and does not just have colons."""
    matches = [_SPEAKER_PREFIX.match(span.text or "") for span in spans]
    names = [(match[1] or match[2]) if match else None for match in matches]
    present_names = [name for name in names if name]
    has_repeated_name = len(set(present_names)) < len(present_names)
    is_bracketed = any(match and match[1] for match in matches)
    if not (2 * len(present_names) > len(spans) or is_bracketed or (has_repeated_name and names[0])):
        return spans
    if not is_bracketed and all(name != next_name for name, next_name in pairwise(present_names)):
        for index in range(1, len(names)):  # only speaker changes are marked
            names[index] = names[index] or names[index - 1]
    return [
        span._replace(speaker=name, text=match.string[match.end() :] or None if match else span.text)
        for span, name, match in zip(spans, names, matches, strict=True)
    ]


# In order of preference, since WhisperX writes one transcript in several formats.
PARSERS: dict[str, tuple[str, Callable[[Path], SpansByFileId]]] = {
    ".json": ("WhisperX JSON", _parse_whisperx),
    ".vtt": ("WebVTT", _parse_webvtt),
    ".srt": ("SRT", _parse_srt),
    ".rttm": ("RTTM", _parse_rttm),
}
