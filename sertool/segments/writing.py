"""Prediction rows as RTTM, WebVTT or Praat TextGrid."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from sertool.errors import UsageError
from sertool.formats.jsonlines import Row
from sertool.formats.prediction_extras import Utterance, utterances_of
from sertool.formats.signatures import WEBVTT_TITLE, sign_segments
from sertool.segments.file_ids import list_file_ids, normalize_file_id

_MIN_DURATION_SECONDS = 0.001  # no format allows an empty interval


class _Turn(NamedTuple):
    start: float
    end: float
    channel: int | None
    speaker: str  # this, `label` and `text` may be empty
    label: str
    text: str


class _Recording(NamedTuple):
    path: str
    duration: float
    turns: list[_Turn]  # by start time


class SegmentFormat(NamedTuple):
    name: str
    format_recordings: Callable[[list[_Recording]], str]
    holds_one_recording: bool


def format_segments(rows: Iterable[Row], suffix: str) -> Iterator[str]:
    """The contents of a file with this `suffix`. A format of one recording raises UsageError at the second one."""
    turns: dict[str, list[_Turn]] = defaultdict(list)
    durations: dict[str, float] = defaultdict(float)
    for row in rows:
        path = str(row.get("path") or row.get("id"))
        turns[path] += map(_build_turn, utterances_of(row))
        durations[path] = max(durations[path], (row.get("start") or 0) + (row.get("duration") or 0))
        check_recording_count(suffix, len(turns))
    recordings = [_Recording(path, durations[path], sorted(turns[path], key=lambda turn: turn[:2])) for path in turns]
    yield sign_segments(SEGMENT_FORMATS[suffix.lower()].format_recordings(recordings), suffix.lower())


def check_recording_count(suffix: str, recording_count: int) -> None:
    if (segment_format := SEGMENT_FORMATS[suffix.lower()]).holds_one_recording and recording_count > 1:
        raise UsageError(
            f"a {segment_format.name} file holds one recording, and the input has several; "
            "run predict on each, or write .rttm, .csv or .jsonl"
        )


def _build_turn(utterance: Utterance) -> _Turn:
    start = round(utterance.start or 0, 3)
    end = round(max(utterance.end or 0, start + _MIN_DURATION_SECONDS), 3)
    speaker = utterance.speaker or (f"channel_{utterance.channel}" if utterance.channel else "")
    fields = speaker, utterance.format_label(), utterance.text or ""
    return _Turn(start, end, utterance.channel, *(" ".join(field.split()) for field in fields))


def _format_rttm(recordings: list[_Recording]) -> str:
    """The file id is the stem, with as much more of the path as makes it unique."""
    candidates = [list_file_ids(recording.path) for recording in recordings]
    id_counts = Counter(file_id for file_ids in candidates for file_id in set(file_ids))
    return "".join(
        f"SPEAKER {file_id} {turn.channel or 1} {turn.start:.3f} {turn.end - turn.start:.3f} <NA> <NA> "
        f"{normalize_file_id(turn.speaker) or 'unknown'} <NA> <NA>\n"
        for recording, file_ids in zip(recordings, candidates, strict=True)
        for file_id in [min(file_ids, key=id_counts.__getitem__)]
        for turn in recording.turns
    )


def _format_webvtt(recordings: list[_Recording]) -> str:
    import webvtt

    document = webvtt.WebVTT()
    document.header_text = WEBVTT_TITLE
    for turn in (turn for recording in recordings for turn in recording.turns):
        voice_tag = f"<v {webvtt.escape(turn.speaker)}>" if turn.speaker else ""
        text = webvtt.escape(f"[{turn.label}] {turn.text}".rstrip())
        document.captions.append(webvtt.Caption(turn.start, turn.end, voice_tag + text))
    return document.content.rstrip("\n") + "\n"


def _format_textgrid(recordings: list[_Recording]) -> str:
    """Praat's long text format, with an emotion tier for each speaker, and a text tier if there is any text."""
    turns = [turn for recording in recordings for turn in recording.turns]
    ends = *(recording.duration for recording in recordings), *(turn.end for turn in turns), _MIN_DURATION_SECONDS
    duration, tiers = round(max(ends), 3), []
    for name, tier_turns in _assign_tiers(turns).items():
        tiers.append((f"{name} emotion".strip(), [(turn.start, turn.end, turn.label) for turn in tier_turns]))
        if any(turn.text for turn in tier_turns):
            tiers.append((f"{name} text".strip(), [(turn.start, turn.end, turn.text) for turn in tier_turns]))
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', "", "xmin = 0", f"xmax = {duration}"]
    lines += ["tiers? <exists>", f"size = {len(tiers)}", "item []:"]
    for tier_number, (name, labelled_intervals) in enumerate(tiers, 1):
        intervals = list(_fill_gaps(labelled_intervals, duration))
        fields = ['class = "IntervalTier"', f"name = {_quote_text(name)}", "xmin = 0", f"xmax = {duration}"]
        fields.append(f"intervals: size = {len(intervals)}")
        for interval_number, (start, end, text) in enumerate(intervals, 1):
            fields += [f"intervals [{interval_number}]:", f"    xmin = {start}", f"    xmax = {end}"]
            fields.append(f"    text = {_quote_text(text)}")
        lines += [f"    item [{tier_number}]:", *(f"        {field}" for field in fields)]
    return "\n".join(lines) + "\n"


def _assign_tiers(turns: list[_Turn]) -> dict[str, list[_Turn]]:
    """A tier's intervals cannot overlap, so a speaker's overlapping turn goes to a further tier."""
    tiers: dict[str, list[_Turn]] = defaultdict(list)
    for turn in turns:
        name, tier_number = turn.speaker, 1
        while tiers[name] and tiers[name][-1].end > turn.start:
            tier_number += 1
            name = f"{turn.speaker} ({tier_number})"
        tiers[name].append(turn)
    return tiers or {"": []}


def _fill_gaps(intervals: list[tuple[float, float, str]], duration: float) -> Iterator[tuple[float, float, str]]:
    position = 0.0
    for start, end, text in intervals:
        if start > position:
            yield position, start, ""
        yield start, (position := end), text
    if position < duration:
        yield position, duration, ""


def _quote_text(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


SEGMENT_FORMATS = {
    ".rttm": SegmentFormat("RTTM", _format_rttm, holds_one_recording=False),
    ".vtt": SegmentFormat("WebVTT", _format_webvtt, holds_one_recording=True),
    ".textgrid": SegmentFormat("TextGrid", _format_textgrid, holds_one_recording=True),
}
