"""The scores of one cell, in percent."""

import zlib
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from sertool.formats.jsonlines import Row
from sertool.formats.prediction_table import NO_SPEECH, Outcome, PredictionTable
from sertool.report.cells import Cell
from sertool.report.estimates import Estimate
from sertool.report.ratings import Agreement, agreement
from sertool.scoring.intervals import FEWEST_SPEAKERS, resample, tally
from sertool.scoring.metrics import METRICS, calibration_error, class_scores, confusion_matrix, share
from sertool.scoring.splits import numbered

_KINDS = ("scored", "unlabelled", "other_class", "failed")
KEPT = (100, 90, 75, 50, 25, 10)


class Kept(NamedTuple):
    """The scores of the surest clips alone."""

    wanted: int  # percent of the clips
    kept: float  # more than was wanted when clips tie
    threshold: float  # the least probability among them
    uar: float
    accuracy: float


class GroupScore(NamedTuple):
    clips: int
    uar: float
    accuracy: float


@dataclass(eq=False)
class Result:
    """Counts are of distinct clips, except `predictions` and `confusion`, which add up the seeds."""

    cell: Cell
    runs: dict[int, Row]
    corpora: list[str]
    synthetic: bool
    counts: dict[str, int]  # scored, unlabelled, other_class, failed; and no_speech, which cuts across them
    predictions: dict[str, int]
    other_classes: list[str]  # the labels that the model has no class for
    scored_rows: np.ndarray
    scores: dict[str, Estimate] = field(default_factory=dict)  # empty, like all below, when no clip could be scored
    strict_uar: float = 0  # with the labelled clips that failed counted as wrong
    resampled: str | None = None  # "speakers" or "clips"
    commonest: tuple[str, float, float] | None = None  # the class, and the UAR and accuracy of always answering it
    calibration_error: float | None = None
    surest: list[Kept] = field(default_factory=list)  # one for each of KEPT
    classes: list[str] = field(default_factory=list)
    confusion: list[list[int]] = field(default_factory=list)
    recall: dict[str, float] = field(default_factory=dict)
    speakers: dict[str, GroupScore] = field(default_factory=dict)
    genders: dict[str, GroupScore] = field(default_factory=dict)
    baseline: str | None = None
    same_solver: bool = True  # as the baseline
    difference: dict[str, Estimate] = field(default_factory=dict)
    ratings: dict[str, Agreement] = field(default_factory=dict)  # these two need no scores
    groups: dict[str, dict[str, Result]] = field(default_factory=dict)  # by field, and then by its value

    @property
    def speaker_count(self) -> int:
        named = sum(not name.endswith("/") for name in self.speakers)
        return max([named, *(one.speakers for one in self.ratings.values())])

    @property
    def stream(self) -> int:
        """Each corpus has its own random draws, so those of different targets can be averaged."""
        return zlib.crc32(ascii(self.corpora).encode())

    @property
    def seeds(self) -> list[int]:
        return sorted({run["seed"] for run in self.runs.values()})

    @property
    def reduced(self) -> list[str]:
        return sorted({corpus for run in self.runs.values() for corpus in run["reduced"]})

    @property
    def left_out(self) -> int:
        """The most that any one run passed over."""
        return max(run["left_out"] for run in self.runs.values())


def _numbered(names: list[str]) -> tuple[list[str], np.ndarray]:
    """The distinct names in order, and each name's place among them."""
    return sorted(set(names)), numbered(names)


def _is_kind(kind: str, classes: Collection[str], outcome: Outcome) -> bool:
    """A labelled clip in which no speech was found is a miss: to pass over it would raise the score."""
    if outcome.scored or (outcome.prediction == NO_SPEECH and outcome.emotion in classes):
        return kind == "scored"
    return kind == ("failed" if outcome.failed else "other_class" if outcome.emotion and classes else "unlabelled")


def _class_scores(classes: list[str], counts: np.ndarray) -> dict[str, np.ndarray]:
    """Finding no speech costs recall, but is not a class with an F1 of its own."""
    correct, clips, answers = counts
    return class_scores(correct, clips, answers * [name != NO_SPEECH for name in classes])


class ResultMaker:
    """Turns the cells of one table of predictions into results."""

    def __init__(self, table: PredictionTable, ratings: dict[str, np.ndarray]) -> None:
        self.table, self.ratings = table, ratings
        self.class_names, labels = _numbered([name for outcome in table.outcomes for name in outcome[:2]])
        self.truth, self.predicted = labels.reshape(-1, 2).astype(np.int32)[table.outcome].T
        self.speakers = _numbered([f"{voice.corpus}/{voice.speaker}" for voice in table.voices])
        self.named_speaker = np.where([bool(voice.speaker) for voice in table.voices], self.speakers[1], -1)
        self.genders = _numbered([voice.gender for voice in table.voices])
        self.seeds = sorted({run["seed"] for run in table.runs})
        self.seed_of_run = np.array([self.seeds.index(run["seed"]) for run in table.runs])

    def result(self, cell: Cell) -> Result:
        table, rows = self.table, cell.rows
        runs = {index: table.runs[index] for index in np.unique(table.run[rows]).tolist()}
        voices = [table.voices[index] for index in np.unique(table.voice[rows]).tolist()]
        synthetic = cell.configuration.fields["synthetic"] or any(voice.synthetic for voice in voices)
        indices, sizes = np.unique(table.outcome[rows], return_counts=True)
        outcomes = {index: table.outcomes[index] for index in indices.tolist()}
        classes = cell.task.classes or {outcome.emotion for outcome in outcomes.values() if outcome.scored}

        def rows_where(wanted: Callable[[Outcome], bool]) -> np.ndarray:
            return rows[np.isin(table.outcome[rows], [index for index, one in outcomes.items() if wanted(one)])]

        kinds = {kind: rows_where(partial(_is_kind, kind, classes)) for kind in _KINDS}
        kinds["no_speech"] = rows_where(lambda outcome: outcome.prediction == NO_SPEECH)
        predictions: Counter[str] = Counter()
        for outcome, size in zip(outcomes.values(), sizes.tolist(), strict=True):
            if outcome.prediction:
                predictions[outcome.prediction] += size
        result = Result(
            cell,
            runs,
            sorted({voice.corpus for voice in voices}),
            synthetic,
            {kind: self._clips(among) for kind, among in kinds.items()},
            dict(sorted(predictions.items())),
            sorted({outcome.emotion for outcome in outcomes.values() if _is_kind("other_class", classes, outcome)}),
            kinds["scored"],
        )
        if len(kinds["scored"]):
            self._score(result, kinds["scored"])
            lost = rows_where(lambda outcome: outcome.failed and outcome.emotion in classes)
            result.strict_uar = 100 * float(self._by_seed(np.concatenate((kinds["scored"], lost)))["uar"].mean())
        for name, pairs in self.ratings.items():
            who = np.array(self.seeds)[self.seed_of_run[table.run[rows]]], self.named_speaker[table.voice[rows]]
            if found := agreement(pairs[:, rows], *who, table.clip[rows], result.stream):
                result.ratings[name] = found
        return result

    def difference(self, result: Result, baseline: Result) -> dict[str, Estimate]:
        """Each score less the baseline's, with both on the same draws. Empty unless they scored the same clips."""
        ours, theirs = result.scored_rows, baseline.scored_rows
        if not np.array_equal(np.unique(self.table.clip[ours]), np.unique(self.table.clip[theirs])):
            return {}
        (seeds, our_repeats), (_, their_repeats) = self._repeats(ours), self._repeats(theirs)
        repeats = np.concatenate((our_repeats, their_repeats + len(seeds)))
        draws = self._draws(result, np.concatenate((ours, theirs)), repeats)
        return {
            metric: Estimate(
                result.scores[metric].value - baseline.scores[metric].value,
                draws=_over_seeds(draws[metric][:, : len(seeds)]) - _over_seeds(draws[metric][:, len(seeds) :]),
            )
            for metric in METRICS
        }

    def _clips(self, rows: np.ndarray) -> int:
        return len(np.unique(self.table.clip[rows]))

    def _repeats(self, rows: np.ndarray) -> tuple[list[int], np.ndarray]:
        places, repeats = np.unique(self.seed_of_run[self.table.run[rows]], return_inverse=True)
        return [self.seeds[place] for place in places], repeats

    def _labels(self, rows: np.ndarray) -> tuple[list[str], np.ndarray, np.ndarray]:
        """The classes of these rows alone, and their truth and prediction as places among them."""
        used = np.union1d(self.truth[rows], self.predicted[rows])
        truth, predicted = np.searchsorted(used, self.truth[rows]), np.searchsorted(used, self.predicted[rows])
        return [self.class_names[index] for index in used], truth, predicted

    def _draws(self, result: Result, rows: np.ndarray, repeats: np.ndarray) -> dict[str, np.ndarray]:
        units = self.speakers[1][self.table.voice[rows]] if result.resampled == "speakers" else self.table.clip[rows]
        classes, truth, predicted = self._labels(rows)
        return _class_scores(classes, resample(units, repeats, truth, predicted, seed=result.stream))

    def _by_seed(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        (classes, truth, predicted), (seeds, repeats) = self._labels(rows), self._repeats(rows)
        return _class_scores(classes, tally(repeats, truth, predicted, (len(seeds), len(classes))))

    def _score(self, result: Result, rows: np.ndarray) -> None:
        classes, truth, predicted = self._labels(rows)
        seeds, repeats = self._repeats(rows)
        speakers = self._breakdown(rows, self.speakers, truth, predicted, len(classes))
        result.speakers = speakers if any(not name.endswith("/") for name in speakers) else {}
        result.genders = self._breakdown(rows, self.genders, truth, predicted, len(classes))
        result.genders.pop("", None)
        result.resampled = "speakers" if len(result.speakers) >= FEWEST_SPEAKERS else "clips"

        by_seed = self._by_seed(rows)
        for metric, draws in self._draws(result, rows, repeats).items():
            values = 100 * by_seed[metric]
            each = dict(zip(seeds, values.tolist(), strict=True))
            result.scores[metric] = Estimate(float(values.mean()), each, _over_seeds(draws))

        confusion = confusion_matrix(truth, predicted, len(classes))
        clips = confusion.sum(1)
        result.classes, result.confusion = classes, confusion.tolist()
        recalls = (100 * share(confusion.diagonal(), clips)).tolist()
        result.recall = {name: recall for name, recall, count in zip(classes, recalls, clips, strict=True) if count}
        result.commonest = classes[clips.argmax()], 100 / len(result.recall), float(100 * clips.max() / clips.sum())
        confidence, right = self.table.confidence[rows], truth == predicted
        spoken = np.array([name != NO_SPEECH for name in classes])[predicted]
        if spoken.any() and not np.isnan(confidence[spoken]).any():
            each_seed = (spoken & (repeats == number) for number in np.unique(repeats[spoken]))
            errors = [calibration_error(confidence[chosen], right[chosen]) for chosen in each_seed]
            result.calibration_error = 100 * float(np.mean(errors))
            result.surest = _surest(np.where(spoken, confidence, 0), repeats, truth, predicted)

    def _breakdown(
        self,
        rows: np.ndarray,
        naming: tuple[list[str], np.ndarray],
        truth: np.ndarray,
        predicted: np.ndarray,
        size: int,
    ) -> dict[str, GroupScore]:
        names, group_of_voice = naming
        used, groups = np.unique(group_of_voice[self.table.voice[rows]], return_inverse=True)
        scores = class_scores(*tally(groups, truth, predicted, (len(used), size)))
        _, once = np.unique(self.table.clip[rows], return_index=True)
        clips = np.bincount(groups[once], minlength=len(used))
        columns = zip(clips.tolist(), (100 * scores["uar"]).tolist(), (100 * scores["accuracy"]).tolist(), strict=True)
        return {names[group]: GroupScore(*values) for group, values in zip(used, columns, strict=True)}


def _surest(confidence: np.ndarray, repeats: np.ndarray, truth: np.ndarray, predicted: np.ndarray) -> list[Kept]:
    """All seeds share each threshold, as a user would set it."""
    shape = int(repeats.max()) + 1, int(max(truth.max(), predicted.max())) + 1
    falling, found = np.sort(confidence)[::-1], []
    for wanted in KEPT:
        threshold = falling[-(-wanted * len(falling) // 100) - 1]
        kept = confidence >= threshold
        scores = class_scores(*tally(repeats[kept], truth[kept], predicted[kept], shape))
        uar, accuracy = (100 * float(np.nanmean(scores[metric])) for metric in ("uar", "accuracy"))
        found.append(Kept(wanted, 100 * float(kept.mean()), float(threshold), uar, accuracy))
    return found


def _over_seeds(draws: np.ndarray) -> np.ndarray:
    """The mean in percent, over the seeds that a draw left with any clips."""
    return 100 * np.nanmean(draws, axis=1)
