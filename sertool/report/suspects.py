"""`--suspects N`: the clips whose labels the held-out predictions doubt most."""

import sys
from array import array
from typing import NamedTuple

import numpy as np

from sertool.errors import SertoolError
from sertool.formats.emotions import canonical_emotion
from sertool.formats.jsonlines import Row
from sertool.formats.prediction_extras import channel_of, seconds_of
from sertool.formats.prediction_table import PredictionTable
from sertool.report.layout import Entry, Line, Section, Table, percent, whole
from sertool.report.numbers import NamedNumbers
from sertool.report.text import clock, short_paths
from sertool.scoring.splits import numbered


class Suspect(NamedTuple):
    id: str
    path: str
    start: float | None
    end: float | None
    channel: int | None
    emotion: str
    emotion_score: float  # this and `rival_score` are mean probabilities, in percent
    rival: str  # the likeliest of the other classes
    rival_score: float
    runs: int


class Doubts:
    """Gathers each row's scores, and what a person needs to find its clip."""

    def __init__(self) -> None:
        self.scores = NamedNumbers("scores", canonical_emotion)
        self.names: list[str] = []  # the id and path of each row in turn
        self.spans = array("d")  # its start, end and channel, with -1 for none

    def add(self, number: int, row: Row) -> None:
        self.scores.add(number, row.get("scores") or {})
        self.names += (sys.intern(str(row.get(name) or "")) for name in ("id", "path"))
        span = seconds_of(row, "start"), seconds_of(row, "end"), channel_of(row)
        self.spans.extend(-1 if value is None else value for value in span)

    def suspects(self, table: PredictionTable, most: int) -> list[Suspect]:
        """A model that trained on a clip has learned its label, right or wrong, so it is not asked."""
        held_out = np.array([not run["include_seen"] for run in table.runs])[table.run]
        usable = np.array([one.scored and len(one.classes) > 1 for one in table.outcomes])[table.outcome]
        if not len(rows := np.flatnonzero(held_out & usable)):
            raise SertoolError(
                "--suspects: needs the scores of labelled clips that the model never trained on; "
                "`sweep --protocol speaker` gives them for every clip"
            )
        labels = numbered([one.emotion for one in table.outcomes])[table.outcome[rows]]
        keys = np.unique(table.clip[rows], return_inverse=True)[1] * (labels.max() + 1) + labels
        _, first, clips, runs = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
        classes, origins = sorted(self.scores.names), table.origin[rows]
        columns = (np.nan_to_num(self.scores.column(name, table.rows_read)[origins]) for name in classes)
        means = np.stack([100 * np.bincount(clips, column) / runs for column in columns], 1)
        place_of_label = np.array(
            [classes.index(one.emotion) if one.emotion in classes else -1 for one in table.outcomes]
        )
        truth = place_of_label[table.outcome[rows[first]]]
        belief = means[np.arange(len(means)), truth].round(6)
        means[np.arange(len(means)), truth] = -np.inf

        def suspect(clip: int) -> Suspect:
            origin, rival = origins[first[clip]], means[clip].argmax()
            name, path = self.names[2 * origin : 2 * origin + 2]
            start, end, channel = (None if value < 0 else value for value in self.spans[3 * origin : 3 * origin + 3])
            doubt = classes[truth[clip]], float(belief[clip]), classes[rival], float(means[clip, rival])
            return Suspect(name, path, start, end, int(channel) if channel else None, *doubt, int(runs[clip]))

        doubted = map(suspect, np.flatnonzero(belief <= np.sort(belief)[:most][-1]).tolist())
        return sorted(doubted, key=lambda one: (one.emotion_score, -one.rival_score, one.id, one.path))[:most]


def suspect_table(suspects: list[Suspect]) -> Table:
    folder, names = short_paths([one.path or one.id for one in suspects])

    def line(one: Suspect) -> Line:
        name = names[one.path or one.id] + f" ch{one.channel}" * bool(one.channel)
        label, rival = Entry(one.emotion, words=True), Entry(one.rival, words=True)
        entries = [label, percent(one.emotion_score), rival, percent(one.rival_score), whole(one.runs)]
        return Line(name if one.start is None else f"{name} at {clock(one.start)}", entries)

    caption = (
        "The clips whose labels got the least probability, on average, from the runs that never trained on them. "
        "Listen before you relabel: the model may be the one that is wrong."
    )
    caption += f" The files are in {folder}." * bool(folder)
    columns = ["label", "%", "likeliest other", "%", "runs"]
    return Table("Suspect labels", caption, "clip", columns, [Section("", [*map(line, suspects)])])
