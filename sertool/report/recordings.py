"""What was heard in unlabelled recordings: one line for each file, channel and speaker."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

import numpy as np

from sertool.errors import unknown_name
from sertool.formats.emotions import canonical_emotion
from sertool.formats.prediction_extras import get_recording_date
from sertool.formats.prediction_table import PredictionTable
from sertool.report.cells import Cell, split_by
from sertool.report.speech import Speech
from sertool.scoring.metrics import share


class Peak(NamedTuple):
    """The utterance in which an emotion was surest."""

    start: float
    end: float | None
    score: float | None
    text: str | None


class Recording(NamedTuple):
    path: str
    channel: int | None
    run: str
    duration: float | None
    speech: float | None  # seconds; unknown for a row that has no times
    utterances: int
    shares: dict[str, float]  # percent of the speech
    scores: dict[str, float]  # this and the ratings are means over the speech
    ratings: dict[str, float]
    peaks: dict[str, Peak]
    no_speech: bool
    cut_off: bool
    error: str | None
    speaker: str | None
    modified: str | None  # ISO 8601


class Track(NamedTuple):
    """The utterances of one line, in time order."""

    start: np.ndarray
    end: np.ndarray
    emotion: np.ndarray  # a place in the classes, or -1
    confidence: np.ndarray
    text: np.ndarray  # str or None
    ratings: dict[str, np.ndarray]


def known(number: float) -> float | None:
    return None if np.isnan(number) else float(number)


class Recordings:
    """Lines are spelled out only as they are asked for, since a table shows few of a million."""

    def __init__(self, speech: Speech, table: PredictionTable, cells: Sequence[Cell], sort: str | None) -> None:
        numbers, row_channel = np.frombuffer(speech.rows, np.intc).reshape(-1, 2).T
        owner, channel, prediction, speaker = np.frombuffer(speech.utterances, np.intc).reshape(-1, 4).T
        start, end = np.frombuffer(speech.times).reshape(-1, 2).T
        self.runs, run = _runs(table, cells)
        run = run[numbers]
        self.paths, path = np.unique(np.array(speech.paths, object), return_inverse=True)
        self.speakers, speaker_ranks = np.unique(np.array(list(speech.speakers), object), return_inverse=True)

        # One number names a row's file in its run, and one names a line: that file, a channel and a speaker.
        file = run * len(self.paths) + path
        channels = 1 + int(max(row_channel.max(), channel.max(initial=0)))
        line_of_utterance = (file[owner] * channels + channel) * len(self.speakers) + speaker_ranks[speaker]
        line_of_row = (file * channels + row_channel) * len(self.speakers)
        # A row with no speech gets a line of its own, unless another window of its file had some.
        silent = (run >= 0) & np.isin(np.arange(len(run)), owner, invert=True)
        silent &= (row_channel > 0) | np.isin(file, file[owner], invert=True)
        said = np.flatnonzero(run[owner] >= 0)
        lines = np.union1d(line_of_utterance[said], line_of_row[silent])
        file_and_channel, self.speaker = np.divmod(lines, len(self.speakers))
        self.file, self.channel = np.divmod(file_and_channel, channels)

        said = said[np.lexsort((prediction[said], end[said], start[said], line_of_utterance[said]))]
        self.line_indices = np.searchsorted(lines, line_of_utterance[said])
        self.line_bounds = np.searchsorted(self.line_indices, np.arange(len(lines) + 1))
        self._sum_up(speech, said, start, end, prediction)

        lengths = np.array(speech.lengths)
        np.fmax.at(lengths, owner, end)
        self.duration = self._longest_in_each_file(file[run >= 0], lengths[run >= 0])
        by_cause = sorted(speech.errors.items(), key=lambda item: item[1])
        self.errors = {int(file[row]): error for row, error in by_cause if run[row] >= 0}
        self.truncated_files = set(file[speech.cut_off].tolist())
        self._modified = {int(file[row]): value for row, value in enumerate(speech.modified) if value and run[row] >= 0}
        self.sort = sort if sort is None or sort in self.ratings else canonical_emotion(sort)
        self.order = self._ordered()

    def _sum_up(
        self, speech: Speech, said: np.ndarray, start: np.ndarray, end: np.ndarray, prediction: np.ndarray
    ) -> None:
        """Each line's shares, mean scores, ratings and seconds. `said` lists the utterances by line and by time."""
        predicted = [*map(canonical_emotion, speech.predictions)]
        self.classes = sorted({*predicted, *speech.scores.names} - {""})
        emotion = np.array([self.classes.index(name) if name else -1 for name in predicted], np.intc)[prediction[said]]
        ratings = {name: speech.ratings.column(name, len(start))[said] for name in sorted(speech.ratings.names)}
        texts = np.full(len(start), None, object)
        texts[list(speech.texts)] = list(speech.texts.values())
        confidence = np.full(len(said), np.nan, np.float32)
        self.utterances = Track(start[said], end[said], emotion, confidence, texts[said], ratings)
        self._weights = np.maximum(np.nan_to_num(self.utterances.end - self.utterances.start, nan=1), 1e-6)
        self.shares, self.scores = {}, {}
        for place, name in enumerate(self.classes):
            scores = speech.scores.column(name, len(start))[said]
            np.copyto(self.utterances.confidence, scores, where=emotion == place)
            self.scores[name] = self._mean(scores)
            self.shares[name] = self._mean(np.where(emotion < 0, np.nan, 100 * (emotion == place)))
        self.ratings = {name: self._mean(values) for name, values in ratings.items()}
        self.speech = np.bincount(self.line_indices, self._new_seconds(), len(self.file))

    def _longest_in_each_file(self, files: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """For each line."""
        longest = np.zeros(len(self.file))  # gathered on the first line of each file
        np.maximum.at(longest, np.searchsorted(self.file, files), lengths)
        return longest[np.searchsorted(self.file, self.file)]

    def __len__(self) -> int:
        return len(self.order)

    def lines(self, most: int | None = None) -> Iterator[Recording]:
        return map(self.line, self.order[:most].tolist())

    def line(self, index: int) -> Recording:
        file, track = int(self.file[index]), self.track(index)
        peaks = {}
        for place in np.argsort(-track.confidence, kind="stable").tolist():
            if track.emotion[place] >= 0 and (name := self.classes[track.emotion[place]]) not in peaks:
                end, score = known(track.end[place]), known(track.confidence[place])
                peaks[name] = Peak(float(track.start[place]), end, score, track.text[place])
        shares, scores, ratings = (
            {name: value for name, values in columns.items() if (value := known(values[index])) is not None}
            for columns in (self.shares, self.scores, self.ratings)
        )
        error, date = self.errors.get(file), self.get_date(file)
        return Recording(
            self.get_path(file),
            int(self.channel[index]) or None,
            self.get_run(file),
            float(self.duration[index]) or None,
            None if error and not len(track.start) else known(self.speech[index]),
            len(track.start),
            {name: value for name, value in shares.items() if value or name in scores or not scores},
            scores,
            ratings,
            dict(sorted(peaks.items())),
            not (error or len(track.start)),
            file in self.truncated_files,
            error,
            self.speakers[self.speaker[index]] or None,
            date.isoformat(timespec="seconds") if date else None,
        )

    def get_path(self, file: int) -> str:
        return self.paths[file % len(self.paths)]

    def get_run(self, file: int) -> str:
        return self.runs[file // len(self.paths)]

    def get_date(self, file: int) -> datetime | None:
        return get_recording_date(self._modified.get(file), self.get_path(file))

    def track(self, index: int) -> Track:
        own = slice(*self.line_bounds[index : index + 2])
        start, end, emotion, confidence, text, ratings = self.utterances
        own_ratings = {name: values[own] for name, values in ratings.items()}
        return Track(start[own], end[own], emotion[own], confidence[own], text[own], own_ratings)

    def rating_range(self, name: str) -> tuple[float, float] | None:
        values = self.utterances.ratings[name]
        return None if np.isnan(values).all() else (float(np.nanmin(values)), float(np.nanmax(values)))

    def _mean(self, values: np.ndarray) -> np.ndarray:
        """For each line, weighted by time."""
        weights = np.where(np.isnan(values), 0, self._weights)
        total = np.bincount(self.line_indices, weights * np.nan_to_num(values), len(self.file))
        return share(total, np.bincount(self.line_indices, weights, len(self.file))).astype(np.float32)

    def _new_seconds(self) -> np.ndarray:
        """What each utterance adds to those before it in its line, since windows may overlap."""
        ends, ranks = np.unique(self.utterances.end, return_inverse=True)
        reached = ends[np.maximum.accumulate(self.line_indices * len(ends) + ranks) % max(len(ends), 1)]
        before = np.where(np.diff(self.line_indices, prepend=-1) == 0, np.roll(reached, 1), 0)
        return np.maximum(self.utterances.end - np.maximum(self.utterances.start, before), 0)

    def _ordered(self) -> np.ndarray:
        """By run, and then by path or by the most of `sort`. Equal shares go by the mean score."""
        if self.sort is None or not (self.classes or self.ratings):  # a day with no speech is no error
            return np.arange(len(self.file))
        if self.sort not in (*self.classes, *self.ratings):
            raise unknown_name("emotion or rating", self.sort, (*self.classes, *self.ratings))
        keys = [columns[self.sort] for columns in (self.scores, self.shares, self.ratings) if self.sort in columns]
        return np.lexsort((*(-key for key in keys), self.file // len(self.paths)))


def _runs(table: PredictionTable, cells: Sequence[Cell]) -> tuple[list[str], np.ndarray]:
    """A name for each model, and the place among them of each row that was read: -1 for one that was a repeat."""
    names: dict[str, int] = {}
    places = np.full(table.rows_read, -1)
    for cell in cells:
        parts = [cell.rows[part] for part in split_by(table.run[cell.rows])]
        runs = [table.runs[table.run[rows[0]]] for rows in parts]
        varying = [name for name in ("seed", "fold") if len({run[name] for run in runs}) > 1]
        for run, rows in sorted(
            zip(runs, parts, strict=True), key=lambda pair: (pair[0]["seed"], pair[0]["fold"] or 0)
        ):
            name = cell.subject if cell.split else cell.configuration.label
            name += "".join(f", {field} {run[field]}" for field in varying)
            places[table.origin[rows]] = names.setdefault(name, len(names))
    return [*names], places
