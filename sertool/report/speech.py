"""The utterances of unlabelled rows, gathered into columns as the rows go by."""

import math
from array import array

from sertool.formats.emotions import canonical_emotion
from sertool.formats.jsonlines import Row
from sertool.formats.prediction_extras import channel_of, seconds_of, utterances_of
from sertool.report.failures import get_error
from sertool.report.numbers import MOST_NAMES, NamedNumbers


class Speech:
    def __init__(self) -> None:
        self.paths: list[str] = []
        self.rows = array("i")  # the number and channel of each row in turn
        self.modified: list[object] = []  # the field of each row, unparsed
        self.lengths = array("d")
        self.errors: dict[int, str] = {}  # by place in `paths`
        self.cut_off: list[int] = []
        self.utterances = array("i")  # the index in `paths`, channel, prediction and speaker of each in turn
        self.times = array("d")  # the start and end of each
        self.predictions: dict[str, int] = {}
        self.speakers: dict[str, int] = {"": 0}
        self.texts: dict[int, str] = {}  # by utterance index
        self.scores, self.ratings = NamedNumbers("scores", canonical_emotion), NamedNumbers("ratings")

    def add(self, number: int, row: Row) -> None:
        """Raises ValueError with the cause. The clips of a sweep belong to an experiment, and are passed over."""
        get = row.get
        if get("emotion") or get("true_ratings") or (get("run") or {}).get("protocol"):
            return
        if not (path := get("path") or get("id")):
            return
        place = len(self.paths)
        self.paths.append(str(path))
        self.modified.append(get("modified"))
        self.rows.extend((number, channel_of(row) or 0))
        self.lengths.append(max(seconds_of(row, "duration") or 0, seconds_of(row, "end") or 0))
        if error := get_error(row):
            self.errors[place] = error
        if get("cut_off"):
            self.cut_off.append(place)
        for channel, start, end, prediction, scores, ratings, speaker, text in utterances_of(row):
            if text:
                self.texts[len(self.times) // 2] = text
            if scores:
                self.scores.add(len(self.times) // 2, scores)
            if ratings:
                self.ratings.add(len(self.times) // 2, ratings)
            prediction_index = self.predictions.setdefault(prediction, len(self.predictions))
            speaker_index = self.speakers.setdefault(speaker or "", len(self.speakers))
            self.utterances.extend((place, channel or 0, prediction_index, speaker_index))
            self.times.extend((start or 0, math.nan if end is None else end))
        if len(self.predictions) > MOST_NAMES:
            raise ValueError(f"more than {MOST_NAMES:,} different predictions; expected the names of classes")
