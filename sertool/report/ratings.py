"""How well predicted ratings, such as arousal, agree with the true ones."""

from array import array
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from sertool.formats.jsonlines import Row
from sertool.formats.prediction_table import PredictionTable
from sertool.formats.rating_scales import Scale, parse_scales
from sertool.formats.scale_inference import check_outliers, convert_ratings
from sertool.report.estimates import Estimate
from sertool.report.numbers import NamedNumbers
from sertool.scoring.intervals import FEWEST_SPEAKERS, resample_sums
from sertool.scoring.metrics import concordance, moments

_MOST_POINTS = 1000


class RatingPairs:
    """Gathers the true and predicted ratings of rows that have true ones."""

    def __init__(self) -> None:
        self.true, self.predicted = NamedNumbers("true_ratings"), NamedNumbers("ratings")
        self.rows_by_scale: dict[tuple[str, Scale], array] = defaultdict(lambda: array("i"))

    def add(self, number: int, row: Row) -> None:
        if row.get("true_ratings"):
            self.true.add(number, row["true_ratings"])
            self.predicted.add(number, row.get("ratings") or {})
            for name, scale in (parse_scales(row.get("rating_scales")) or {}).items():
                self.rows_by_scale[name, scale].append(number)

    def columns(self, table: PredictionTable) -> dict[str, np.ndarray]:
        """For each rating, the truth and the prediction of each of the table's rows. NaN is none."""
        corpora = np.array([voice.corpus for voice in table.voices])[table.voice] if self.true.names else np.array([])
        columns = {}
        for name in sorted(self.true.names & self.predicted.names):
            columns[name] = np.stack(
                [side.column(name, table.rows_read)[table.origin] for side in (self.true, self.predicted)]
            )
            truth = columns[name][0]
            for stated, scale_mask in self._get_scale_masks(name, table).items():
                for corpus in np.unique(corpora):
                    if (mask := scale_mask & (corpora == corpus) & ~np.isnan(truth)).any():
                        check_outliers(corpus, name, truth[mask], stated)
                        _convert_to_model_scales(truth, mask, corpus, name, stated, table)
        return columns

    def _get_scale_masks(self, name: str, table: PredictionTable) -> dict[Scale | None, np.ndarray]:
        """The table's rows by their stated scale, with None for those that state none."""
        masks: dict[Scale | None, np.ndarray] = {None: np.ones(len(table.origin), bool)}
        for (rating, scale), row_numbers in self.rows_by_scale.items():
            if rating == name.lower():
                masks[scale] = np.isin(table.origin, row_numbers)
                masks[None] &= ~masks[scale]
        return masks


def _convert_to_model_scales(
    truth: np.ndarray, mask: np.ndarray, corpus: str, name: str, stated: Scale | None, table: PredictionTable
) -> None:
    """In place. A model predicts on the scale of its sources, which need not be that of this corpus's raters."""
    runs_by_scale = defaultdict(list)
    for index, run in enumerate(table.runs):
        match run["scales"].get(name):
            # A model trained on this corpus alone predicts in its units, whichever bounds training inferred.
            case [int() | float() as low, int() | float() as high] if low < high and run["sources"] != [corpus]:
                runs_by_scale[low, high].append(index)
    for model_scale, runs in runs_by_scale.items():
        if (selected := mask & np.isin(table.run, runs)).any():
            truth[selected] = convert_ratings(corpus, name, truth[selected], stated, model_scale)


@dataclass
class Agreement:
    ccc: Estimate
    clips: int
    speakers: int
    resampled: str  # "speakers" or "clips"
    unrated: int  # clips that have a true rating and no prediction
    points: np.ndarray  # the truth and prediction of some clips of the first seed, to draw


def agreement(
    pairs: np.ndarray, seeds: np.ndarray, speakers: np.ndarray, clips: np.ndarray, stream: int
) -> Agreement | None:
    """The arrays run over the rows of one cell. `speakers` is -1 where unknown. None if there is nothing to compare."""
    wanted, both = ~np.isnan(pairs[0]), ~np.isnan(pairs).any(0)
    if both.sum() < 2:
        return None
    unrated = len(np.unique(clips[wanted & ~both]))
    (truth, predicted), speakers, clips = pairs[:, both].astype(float), speakers[both], clips[both]
    names, repeats = np.unique(seeds[both], return_inverse=True)
    terms = moments(truth, predicted)
    by_seed = concordance(np.stack([np.bincount(repeats, term) for term in terms], -1))
    named = len(np.unique(speakers[speakers >= 0]))
    units = speakers if named >= FEWEST_SPEAKERS else clips
    sums = resample_sums(units, repeats, terms, stream)
    draws = np.average(concordance(sums), 1, weights=sums[..., 0] > 0)  # over the seeds that a draw left any clips
    ccc = Estimate(float(by_seed.mean()), dict(zip(names.tolist(), by_seed.tolist(), strict=True)), draws)
    points = np.stack((truth, predicted))[:, repeats == 0]
    points = points[:, np.lexsort(points[::-1])[:: -(-points.shape[1] // _MOST_POINTS)]]
    return Agreement(ccc, len(np.unique(clips)), named, "speakers" if units is speakers else "clips", unrated, points)
