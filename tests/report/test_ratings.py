"""The concordance of predicted and true ratings."""

import csv
import io
import random
import re
from statistics import correlation, mean, pstdev

import numpy as np
import pytest

from sertool.errors import SertoolError
from sertool.steps.report import FORMATS, scores
from tests.report.made_up import run_rows


def rated(corpus="ravdess", noise=0.5, only=False, **run):
    """Each speaker is rated with a bias of their own."""
    chance, rows = random.Random(f"{corpus}{run}"), run_rows(corpus, speakers=12, clips=240, **run)
    for number, row in enumerate(rows):
        truth, bias = 1 + number * 7 % 40 / 10, int(row["speaker"][1:]) % 4 / 3
        row["true_ratings"] = {"arousal": truth, "dominance": 3}
        row["ratings"] = {"arousal": 0.8 * truth + bias + chance.gauss(0, noise), "valence": 1}
        row |= {"prediction": None, "scores": None} if only else {}
    return rows


def lins_formula(rows):
    x, y = ([row[side]["arousal"] for row in rows] for side in ("true_ratings", "ratings"))
    ccc = 2 * correlation(x, y) * pstdev(x) * pstdev(y) / (pstdev(x) ** 2 + pstdev(y) ** 2 + (mean(x) - mean(y)) ** 2)
    return pytest.approx(ccc, abs=1e-4)


def test_ccc_is_lins_and_its_interval_resamples_speakers():
    rows = rated()
    found = scores(rows)
    (name, arousal), *others = found["results"][0]["ratings"].items()
    assert (name, others) == ("arousal", []) and arousal["ccc"] == found["ratings"]["arousal"]["ccc"] == lins_formula(
        rows
    )
    assert (arousal["clips"], arousal["speakers"], arousal["resampled"]) == (240, 12, "speakers")

    by_speaker = sorted(rows, key=lambda row: row["speaker"])
    pairs = np.array([[row["true_ratings"]["arousal"], row["ratings"]["arousal"]] for row in by_speaker])
    x, y = pairs.reshape(12, 20, 2)[np.random.default_rng(0).integers(12, size=(8000, 12))].reshape(8000, -1, 2).T
    plain = 1 - ((x - y) ** 2).mean(0) / (x.var(0) + y.var(0) + (x.mean(0) - y.mean(0)) ** 2)
    assert arousal["ccc_interval"] == pytest.approx(np.percentile(plain, [2.5, 97.5]), abs=0.005)
    assert scores(rows[::-1]) == found


def test_seeds_and_then_targets_are_averaged(render):
    parts = [rated(corpus, noise, seed=seed, only=True) for corpus in "ab" for seed, noise in enumerate((0.2, 1))]
    rows = [row for part in parts for row in part]
    found = scores(rows)
    by_seed = [ccc for result in found["results"] for ccc in result["ratings"]["arousal"]["ccc_by_seed"].values()]
    assert by_seed == [*map(lins_formula, parts)]
    assert found["means"][0]["ratings"]["arousal"]["ccc"] == pytest.approx(mean(by_seed), abs=1e-4)
    lines = list(csv.DictReader(io.StringIO(render(rows, "csv"))))
    assert [line["scenario"] for line in lines] == ["a", "b", "mean"]
    assert float(lines[2]["ccc_arousal"]) == found["ratings"]["arousal"]["ccc"] < float(lines[2]["ccc_arousal_high"])
    assert re.search(rf"CCC of arousal by target.*mean.*{mean(by_seed):.3f} \[", render(rows), re.DOTALL)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("format", FORMATS)
def test_a_model_of_ratings_alone_is_reported_and_has_not_failed(render, format):
    rows = rated(only=True, oracle=True)
    found, text = scores(rows), render(rows, format, by="gender")
    ccc = lins_formula(rows).expected
    assert found["uar"] is None and found["results"][0]["clips"]["failed"] == 0 and found["recordings"] == []
    assert (
        (str(round(ccc, 4)) if format in ("json", "csv") else f"{ccc:.3f}") in text
        and "oracle" in text
        and "female" in text
    )


def test_rated_clips_with_no_prediction_are_counted():
    rows = rated()
    rows[0] |= {"prediction": None, "scores": None, "ratings": None, "no_speech": True}
    rows[1]["true_ratings"]["arousal"] = None
    found = scores(rows)
    assert found["ratings"]["arousal"]["ccc"] == lins_formula(rows[2:])
    assert "ravdess: CCC leaves out 1 rated clip with no predicted rating." in found["notes"]


def test_the_scatter_plot_is_drawn(render, tmp_path):
    rows = rated(only=True)
    assert 'id="ratings"' in render(rows, "html", figures=tmp_path, figure_format="svg")
    picture = (tmp_path / "ratings-erm-on-ravdess.svg").read_text()
    assert f"arousal: CCC {scores(rows)['ratings']['arousal']['ccc']:.3f}" in picture and picture.count("<use") >= 240


def build_perfect_rows(model_scale, stated=None, first_truth=None, convert=float):
    """True ratings from 1 to 5, and predictions that equal them after `convert`."""
    rows = run_rows("ravdess", speakers=12, clips=240, scales={"arousal": model_scale})
    for index, row in enumerate(rows):
        truth = 1 + index % 9 / 2
        row |= {"true_ratings": {"arousal": truth}, "ratings": {"arousal": convert(truth)}}
        row |= {"rating_scales": {"arousal": stated}} if stated else {}
    if first_truth is not None:
        rows[0]["true_ratings"] = {"arousal": first_truth}
    return rows


@pytest.mark.parametrize(
    ("model_scale", "stated", "convert"),
    [
        ([1, 5], None, float),
        ([1, 7], [1, 7], float),
        ([1, 9], [1, 5], lambda truth: 2 * truth - 1),
        ([-1, 1], [0, 10], lambda truth: truth / 5 - 1),
        ([0, 1], None, lambda truth: (truth - 1) / 4),
    ],
)
def test_perfect_predictions_have_a_ccc_of_1(model_scale, stated, convert):
    assert scores(build_perfect_rows(model_scale, stated, convert=convert))["ratings"]["arousal"]["ccc"] == 1


@pytest.mark.parametrize(
    ("model_scale", "stated", "first_truth", "message"),
    [
        ([1, 7], None, None, "arousal is ambiguous: .* 1 to 5, which fits both 1..5 and the model's 1..7.*--scale"),
        ([1, 5], None, 45, "ravdess: arousal 45 is far outside"),
        ([1, 5], None, -99, "ravdess: arousal -99 is far outside"),
        ([1, 5], None, 7, "only 7 is outside 1..5"),
        ([1, 5], None, 0, "only 0 is outside 1..5"),
        ([1, 5], [1, 5], 6, "arousal 6 is outside its scale, 1..5"),
        ([1, 5], [5, 1], None, "rows:1: the scale of arousal"),
    ],
)
def test_an_ambiguous_scale_or_an_outlier_is_an_error(model_scale, stated, first_truth, message):
    with pytest.raises(SertoolError, match=message):
        scores(build_perfect_rows(model_scale, stated, first_truth))
