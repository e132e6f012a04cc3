"""Prediction rows read into compact columns, so that a million of them fit in little memory."""

import json
import math
from array import array
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sertool.errors import SertoolError
from sertool.formats.emotions import canonical_emotion
from sertool.formats.jsonlines import Row, name_of, read_rows
from sertool.formats.manifest import DEFAULT_CORPUS
from sertool.formats.prediction_extras import Curve, Map, parse_curve, parse_map
from sertool.formats.predictions import Run
from sertool.formats.shards import check_complete
from sertool.formats.versions import PREDICTIONS, check_row_format

RUN_DEFAULTS = asdict(Run(method="unknown", features="", sources=[], seed=0, used_target_audio=False))
_RUN_TYPES = {name: str if value is None else type(value) for name, value in RUN_DEFAULTS.items()}
_RUN_TYPES |= {"fold": int, "shots": int}
_TYPE_WORDS = {str: "text", int: "a whole number", bool: "true or false", list: "a list", dict: "an object"}
_MOST_CLASSES = 100
_IN_MEMORY = Path("rows")  # what a message calls them
_NUMPY = (np.generic, np.ndarray)
NO_SPEECH = "(no speech)"  # stands for the prediction of a clip that had none


class Voice(NamedTuple):
    """Who spoke. An empty name is an unknown one."""

    corpus: str
    speaker: str
    gender: str
    synthetic: bool


class Outcome(NamedTuple):
    """What a run said about a clip. An empty emotion is unlabelled."""

    emotion: str
    prediction: str  # empty for a clip that failed, or that was only rated
    classes: tuple[str, ...]  # empty for a row without scores
    failed: bool

    @property
    def scored(self) -> bool:
        answered = self.prediction not in ("", NO_SPEECH)
        return bool(self.emotion) and answered and (not self.classes or self.emotion in self.classes)


@dataclass
class PredictionTable:
    """One entry in each column for each distinct (run, clip). `run`, `voice` and `outcome` index the lists."""

    runs: list[Row]  # with every field of Run filled in
    voices: list[Voice]
    outcomes: list[Outcome]
    run: np.ndarray
    voice: np.ndarray
    outcome: np.ndarray
    clip: np.ndarray  # equal for equal ids, and otherwise meaningless
    confidence: np.ndarray  # the probability of the prediction, or NaN
    origin: np.ndarray  # the row's number among those read, from 0
    rows_read: int  # repeats included
    curves: dict[int, Curve] = field(default_factory=dict)  # by run
    maps: dict[int, Map] = field(default_factory=dict)


def read_predictions(
    sources: Sequence[Path],
    rows: Iterable[Row] | None = None,
    gatherers: Sequence[Callable[[int, Row], None]] = (),
    row_filter: Callable[[Row], bool] | None = None,
) -> PredictionTable:
    """Read `rows`, or else prediction files, or stdin if there are none.

    Each of `gatherers` is shown every row with its `origin`, to keep what the table does not. It may raise ValueError.
    Rows that `row_filter` rejects are validated and count towards their shard, but are not in the table.
    """
    reader, excluded_origins = _Reader(), array("q")
    for origin, (source, number, row) in enumerate(read_rows(sources) if rows is None else _as_if_read(rows)):
        try:
            reader.add(source, number, row)
            for gather in gatherers:
                gather(origin, row)
            if row_filter and not row_filter(row):
                excluded_origins.append(origin)
        except ValueError as error:
            raise SertoolError(f"{name_of(source)}:{number}: {error}") from None
    return reader.finish(np.array(excluded_origins))


def _as_if_read(rows: Iterable[Row]) -> Iterator[tuple[Path, int, Row]]:
    """Through JSON, so that numpy's numbers and pandas' NaN mean what they would in a file."""
    number = 0
    for number, row in enumerate(rows, 1):
        if not isinstance(row, dict):
            raise SertoolError(f"{_IN_MEMORY}:{number}: expected a prediction row as a dict, not {type(row).__name__}")
        text = json.dumps(row, default=lambda value: value.tolist() if isinstance(value, _NUMPY) else str(value))
        yield _IN_MEMORY, number, json.loads(text, parse_constant=lambda _: None)
    if not number:
        raise SertoolError("no rows to report on")


def _text(row: Row, name: str) -> str:
    value = row.get(name)
    if isinstance(value, list | dict):
        raise ValueError(f'"{name}" must be text')
    return "" if value is None else str(value).strip()


def _number(text: str) -> float:
    """jq writes 1.0 as 1, which must not make another run of it."""
    value = float(text)
    return int(value) if value.is_integer() and abs(value) < 2**53 else value


def _parse_run(run: object) -> Row:
    if not isinstance(run, dict | None):
        raise ValueError('"run" must be an object, such as {"method": "erm"}')
    fields = RUN_DEFAULTS | {name: value for name, value in (run or {}).items() if value is not None}
    for name, kind in _RUN_TYPES.items():
        if not isinstance(fields[name], kind | None):
            raise ValueError(f'"run.{name}" must be {_TYPE_WORDS[kind]}')
    return fields | {name: sorted(map(str, fields[name])) for name in ("sources", "reduced")}


def _parse_outcome(row: Row) -> Outcome:
    if not isinstance(row.get("scores"), dict | None):
        raise ValueError('"scores" must be an object from class to probability')
    classes = tuple(sorted(map(canonical_emotion, row.get("scores") or ())))
    prediction = canonical_emotion(_text(row, "prediction")) or NO_SPEECH * (row.get("no_speech") is True)
    return Outcome(
        canonical_emotion(_text(row, "emotion")), prediction, classes, not (prediction or row.get("ratings"))
    )


def _parse_stamp(stamp: Any) -> tuple[str, int, int]:
    match stamp:
        case {"job": str(job), "count": int(count), "index": int(index)} if 1 <= index <= count:
            return job, count, index
    raise ValueError('"shard" must hold a "job", a "count" and an "index" from 1 to the count')


def _split_shared_ids(ids: np.ndarray, run: np.ndarray, path_hashes: np.ndarray) -> np.ndarray:
    """Files of one relative name in different directories share an id. Within a run they are different clips."""
    if not path_hashes.any():
        return ids
    order = np.lexsort((ids, run))
    is_shared = (np.diff(run[order]) == 0) & (np.diff(ids[order]) == 0) & (np.diff(path_hashes[order]) != 0)
    return np.where(np.isin(ids, ids[order[1:][is_shared]]), ids ^ path_hashes, ids)


class _Reader:
    """Checks each distinct run, voice and outcome once, however many rows repeat it."""

    def __init__(self) -> None:
        self.runs: dict[str, int] = {}
        self.voices: dict[Voice, int] = {}
        self.outcomes: dict[Outcome, int] = {}
        self.stamps: dict[tuple[str, int, int], int] = {}
        self.classes: set[str] = set()
        self.curves: dict[int, Curve] = {}
        self.maps: dict[int, Map] = {}
        self.run_as_written: dict[str, int] = {}
        self.voice_as_written: dict[tuple, int] = {}
        self.outcome_as_written: dict[tuple, int] = {}
        self.last_run: tuple[object, int] = (object(), 0)
        self.files: list[tuple[int, Path]] = []  # the first row of each
        self.numbers = array("i")  # run, voice, outcome, stamp and line of each row in turn
        self.clips = array("q")
        self.path_hashes = array("q")  # 0 unless `predict` stamped the row
        self.confidences = array("d")

    def add(self, source: Path, line: int, row: Row) -> None:
        get = row.get
        if get("format") != PREDICTIONS:
            check_row_format(row, PREDICTIONS, f"{name_of(source)}:{line}")
        if "prediction" not in row:
            raise ValueError('needs a "prediction"; expected the rows that eval, predict or sweep write')
        if not self.files or self.files[-1][1] is not source:
            self.files.append((len(self.clips), source))
        run, scores = self._run(get("run")), get("scores")
        who = (get("corpus"), get("speaker"), get("gender"), get("synthetic") is True)
        answer = row["prediction"] or (row["prediction"], get("no_speech") is True, bool(get("ratings")))
        what = (get("emotion"), answer, tuple(scores) if isinstance(scores, dict) else scores)
        try:
            voice, outcome = self.voice_as_written[who], self.outcome_as_written[what]
        except KeyError, TypeError:
            voice, outcome = self._voice(row), self._outcome(row)
            self.voice_as_written[who], self.outcome_as_written[what] = voice, outcome
        stamp = self.stamps.setdefault(_parse_stamp(row["shard"]), len(self.stamps)) if get("shard") else -1
        try:
            confidence = (scores.get(row["prediction"]) or max(scores.values())) if scores else math.nan
            self.confidences.append(confidence)
        except TypeError, OverflowError:
            raise ValueError('"scores" must hold numbers; was the model damaged?') from None
        # The windows of one recording may share an id. A row with no id is a clip of its own.
        name = None if get("id") is None else f"{who[0]}\0{row['id']}\0{get('start')}\0{get('channel')}"
        self.clips.append(len(self.clips) if name is None else hash(name))
        self.path_hashes.append(hash(str(get("path"))) if get("stamp") else 0)
        self.numbers.extend((run, voice, outcome, stamp, line))
        if get("curve"):
            self.curves[run] = parse_curve(row["curve"])
        if get("map"):
            self.maps[run] = parse_map(row["map"])

    def _run(self, run: object) -> int:
        if run != self.last_run[0]:
            if (written := repr(run)) not in self.run_as_written:
                fields = _parse_run(json.loads(json.dumps(run), parse_float=_number, parse_constant=str))
                key = json.dumps(fields, sort_keys=True)
                self.run_as_written[written] = self.runs.setdefault(key, len(self.runs))
            self.last_run = run, self.run_as_written[written]
        return self.last_run[1]

    def _voice(self, row: Row) -> int:
        corpus, gender = _text(row, "corpus") or DEFAULT_CORPUS, _text(row, "gender").lower()
        voice = Voice(corpus, _text(row, "speaker"), gender, row.get("synthetic") is True)
        return self.voices.setdefault(voice, len(self.voices))

    def _outcome(self, row: Row) -> int:
        outcome = _parse_outcome(row)
        if outcome.scored:
            self.classes |= {outcome.emotion, outcome.prediction}
            if len(self.classes) > _MOST_CLASSES:
                raise ValueError(f"more than {_MOST_CLASSES} different emotions; expected the names of classes")
        return self.outcomes.setdefault(outcome, len(self.outcomes))

    def finish(self, excluded_origins: np.ndarray) -> PredictionTable:
        run, voice, outcome, stamp, line = np.frombuffer(self.numbers, np.intc).reshape(-1, 5).T
        ids, confidence = np.frombuffer(self.clips, np.int64), np.frombuffer(self.confidences)
        clip = _split_shared_ids(ids, run, np.frombuffer(self.path_hashes, np.int64))

        # Of the rows for one run and clip the first is kept, and a failure gives way to a later success.
        failed = np.array([outcome.failed for outcome in self.outcomes])[outcome]
        order = np.lexsort((confidence, failed, clip, run))
        again = (np.diff(run[order]) == 0) & (np.diff(clip[order]) == 0)
        differs = (np.diff(outcome[order]) != 0) | (np.diff(voice[order]) != 0)
        for clash in np.flatnonzero(again & differs & ~failed[order[1:]])[:1]:
            first, second = (self._place(row, line[row]) for row in sorted(order[clash : clash + 2]))
            raise SertoolError(f"{second}: has the id and run of {first}, but another prediction, label or speaker")
        kept = order[np.concatenate(([True], ~again))]
        kept = kept[np.isin(kept, excluded_origins, invert=True)]
        if self.stamps:
            self._check_shards(run, stamp, ids)

        probability = np.where((confidence >= 0) & (confidence <= 1), confidence, np.nan)
        columns = run[kept], voice[kept], outcome[kept], clip[kept], probability[kept], kept, len(run)
        runs = [*map(json.loads, self.runs)]
        kept_runs = set(np.unique(run[kept]).tolist())
        curves = {index: curve for index, curve in self.curves.items() if index in kept_runs}
        maps = {index: embedding_map for index, embedding_map in self.maps.items() if index in kept_runs}
        return PredictionTable(runs, [*self.voices], [*self.outcomes], *columns, curves, maps)

    def _place(self, row: int, line: int) -> str:
        _, source = self.files[bisect_right(self.files, row, key=lambda file: file[0]) - 1]
        return f"{name_of(source)}:{line}"

    def _check_shards(self, run: np.ndarray, stamp: np.ndarray, clip: np.ndarray) -> None:
        """Joined on stdin, shards have no borders: one is given twice if it has twice as many rows as distinct ones."""
        given, by_run = [], defaultdict(set)
        # `predict` marks single rows as seen, so one model's rows can form two runs.
        models = [json.dumps(json.loads(key) | {"include_seen": False}) for key in self.runs]
        for (job, count, index), number in self.stamps.items():
            rows = stamp == number
            shard = {"job": job, "count": count, "index": index}
            given += [shard] * (int(rows.sum()) // len(np.unique(clip[rows] ^ run[rows].astype(np.int64) << 32)))
            for each in np.unique(run[rows]):
                by_run[models[each], job, count].add(index)
        check_complete(given)
        # Two models that scored the same clips share a job, and must not fill each other's gaps.
        for (_, job, count), indices in by_run.items():
            if len(indices) > 1:
                check_complete({"job": job, "count": count, "index": index} for index in indices)
