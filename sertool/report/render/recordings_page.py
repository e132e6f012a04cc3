"""The data behind the interactive part of the HTML report. data.js reads it."""

import json
import os
import re
from collections.abc import Callable
from itertools import cycle
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import numpy as np

from sertool.formats.jsonlines import Row
from sertool.report.moments import Moment, get_ranking_rating, select_moments
from sertool.report.recordings import Recordings, known
from sertool.report.text import clock, format_speaker, printable, short_paths

_CLASS_COLORS = {"anger": "#d63b2f", "disgust": "#3d9c5c", "fear": "#8659b5", "happiness": "#f2b01e"}
_CLASS_COLORS |= {"neutral": "#b4bcc6", "sadness": "#2f74c0", "surprise": "#f08cb8"}
_OTHER_COLORS = ("#17a2a6", "#8c5a2b", "#332288", "#a3a82a", "#882255", "#e8743b", "#444444")
_RATING_COLORS = ("#1c2430", "#0d9aa0", "#c2690f", "#882255")
_MAX_CLIP_SECONDS = 30
_INVALID_SURROGATE = re.compile("[\ud800-\udc7f\udd00-\udfff]")  # the others stand for bytes that are not UTF-8

# From a path, start, end and channel to a data URL, or None if the audio cannot be read.
type ClipEncoder = Callable[[str, float, float, int | None], str | None]


class AudioOptions(NamedTuple):
    page_directory: Path  # links are relative to it
    encode_clip: ClipEncoder | None  # None embeds no audio


class RecordingsPage:
    def __init__(self, recordings: Recordings, audio: AudioOptions) -> None:
        self.recordings, self.audio = recordings, audio
        other_colors = cycle(_OTHER_COLORS)
        self.colors = {name: _CLASS_COLORS.get(name) or next(other_colors) for name in recordings.classes}
        self.rating_ranges = {name: span for name in recordings.ratings if (span := recordings.rating_range(name))}
        self.rating_colors = dict(zip(self.rating_ranges, cycle(_RATING_COLORS), strict=False))
        files = dict.fromkeys(recordings.file[recordings.order].tolist())
        self.file_indices = {file: index for index, file in enumerate(files)}
        self.directory, self.names = short_paths([recordings.get_path(file) for file in files])
        self.moments = [self._build_moment(moment) for moment in select_moments(recordings)]

    def encode_data(self) -> str:
        """JSON that is safe inside a script element."""
        recordings = self.recordings
        items = [self._build_recording(file) for file in self.file_indices]
        utterances = self._quantize_utterances()
        for line_index, file in enumerate(recordings.file.tolist()):
            items[self.file_indices[file]]["lanes"].append(self._build_lane(line_index, utterances))
        data = {
            "classes": [{"name": printable(name), "color": color} for name, color in self.colors.items()],
            "ratings": [{"name": printable(name), "color": color} for name, color in self.rating_colors.items()],
            "sort": recordings.sort and printable(recordings.sort),
            "moments": [moment["playback"] for moment in self.moments],
            "recordings": items,
        }
        return json.dumps(data, ensure_ascii=False, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")

    def _build_recording(self, file: int) -> Row:
        recordings = self.recordings
        path, date = recordings.get_path(file), recordings.get_date(file)
        relative_path = os.path.relpath(path, self.audio.page_directory)
        statuses = "failed" * (file in recordings.errors), "cut off" * (file in recordings.truncated_files)
        return {
            "name": printable(self.names[path]),
            "url": "./" + quote(_INVALID_SURROGATE.sub("?", relative_path), errors="surrogateescape"),
            "date": f"{date:%Y-%m-%d %H:%M}" if date else "",
            "timestamp": date and round(date.timestamp()),
            "duration": round(float(recordings.duration[np.searchsorted(recordings.file, file)]), 2),
            "status": ", ".join(filter(None, statuses)),
            "run": printable(recordings.get_run(file)) if len(recordings.runs) > 1 else "",
            "lanes": [],
        }

    def _quantize_utterances(self) -> np.ndarray:
        """Start and duration in centiseconds, class, then confidence and ratings from 0 to 100. -1 is unknown."""
        start, end, emotion, confidence, _, ratings = self.recordings.utterances
        columns = [100 * start, 100 * (end - start), emotion, 100 * confidence.clip(0, 1)]
        columns += [100 * (ratings[name] - low) / (high - low or 1) for name, (low, high) in self.rating_ranges.items()]
        return np.nan_to_num(np.stack(columns, axis=1), nan=-1).round().astype(np.int64)

    def _build_lane(self, line_index: int, utterances: np.ndarray) -> Row:
        recordings = self.recordings
        own = slice(*recordings.line_bounds[line_index : line_index + 2])
        shares = (known(recordings.shares[name][line_index]) for name in recordings.classes)
        ratings = (known(recordings.ratings[name][line_index]) for name in self.rating_ranges)
        speech, texts = known(recordings.speech[line_index]), recordings.utterances.text[own].tolist()
        label = self._format_lane_label(line_index)
        return {
            "label": label,
            "speaker": printable(recordings.speakers[recordings.speaker[line_index]]) or label,
            "speech": speech and round(speech, 1),
            "values": [
                *(share and float(f"{share:.4g}") for share in shares),
                *(rating and round(rating, 2) for rating in ratings),
            ],
            # A string, so that the browser parses only the lanes that it draws.
            "utterances": json.dumps(utterances[own].ravel().tolist(), separators=(",", ":")),
            "texts": [printable(text or "") for text in texts] if any(texts) else [],
        }

    def _format_lane_label(self, line_index: int) -> str:
        recordings = self.recordings
        speaker = recordings.speakers[recordings.speaker[line_index]]
        return printable(format_speaker(speaker, int(recordings.channel[line_index])))

    def _build_moment(self, moment: Moment) -> dict[str, Any]:
        recordings, (line_index, index) = self.recordings, moment
        file, track = int(recordings.file[line_index]), recordings.track(line_index)
        path, date = recordings.get_path(file), recordings.get_date(file)
        start, end, confidence = float(track.start[index]), known(track.end[index]), known(track.confidence[index])
        emotion = recordings.classes[track.emotion[index]] if track.emotion[index] >= 0 else ""
        rating = get_ranking_rating(recordings)
        rating_label = rating and f"{rating} {track.ratings[rating][index]:z.2f}"
        details = clock(start), self._format_lane_label(line_index), f"{date:%Y-%m-%d}" if date else "", rating_label
        clip_url = None
        if self.audio.encode_clip:
            clip_end = min(end or np.inf, start + _MAX_CLIP_SECONDS)
            clip_url = self.audio.encode_clip(path, start, clip_end, int(recordings.channel[line_index]) or None)
        lane_index = line_index - int(np.searchsorted(recordings.file, file))
        return {
            "label": (emotion or "speech") + ("" if confidence is None else f" {confidence:.0%}"),
            "color": self.colors.get(emotion, _CLASS_COLORS["neutral"]),
            "name": self.names[path],
            "details": " · ".join(filter(None, details)),
            "text": track.text[index],
            "playback": {"recording": self.file_indices[file], "lane": lane_index, "index": index, "clip": clip_url},
        }
