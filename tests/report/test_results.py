"""How runs become lines, columns and figures."""

from statistics import mean, stdev

import pytest
from sklearn import metrics

from tests.report.made_up import run_rows, sweep_rows


def close(value):
    return pytest.approx(value, abs=1e-3)


def uar_of(rows):
    return 100 * metrics.balanced_accuracy_score([row["emotion"] for row in rows], [row["prediction"] for row in rows])


def column(found, name):
    return [result[name] for result in found["results"]]


def test_one_run_agrees_with_scikit_learn(record):
    rows = [row for number, row in enumerate(run_rows(clips=300)) if number % 15]
    truth, predicted = [row["emotion"] for row in rows], [row["prediction"] for row in rows]
    found = record(rows)
    (result,) = found["results"]
    assert found["uar"] == close(uar_of(rows))
    assert found["accuracy"] == close(100 * metrics.accuracy_score(truth, predicted))
    assert found["f1"] == close(100 * metrics.f1_score(truth, predicted, average="macro"))
    assert found["uar_interval"][0] < found["uar"] < found["uar_interval"][1]
    assert result["confusion"] == metrics.confusion_matrix(truth, predicted).tolist()
    assert [*result["recall"].values()] == close(100 * metrics.recall_score(truth, predicted, average=None))
    assert result["genders"]["male"]["uar"] == close(uar_of([row for row in rows if row["gender"] == "male"]))
    assert result["speakers"]["ravdess/s01"]["uar"] == close(uar_of([row for row in rows if row["speaker"] == "s01"]))


def test_calibration_error_is_confidence_against_accuracy(record):
    rows = [{"emotion": truth, "prediction": "a", "scores": {"a": 0.9, "b": 0.1}} for truth in "aaab"]
    assert column(record(rows), "calibration_error") == [15]


def test_folds_are_pooled_and_seeds_averaged(record):
    seeds = [run_rows(seed=seed, fold=0)[:10] + run_rows(seed=seed, fold=1, skill=0.9)[10:] for seed in range(3)]
    (result,) = record(row for rows in seeds for row in rows)["results"]
    assert result["uar"] == close(mean(map(uar_of, seeds)))
    assert result["uar_deviation"] == close(stdev(map(uar_of, seeds)))
    assert result["clips"]["scored"] == 60


def test_a_mean_needs_every_target(record):
    found = record(run_rows("emodb") + run_rows("tess") + run_rows("tess", method="rsc"))
    assert [(one["label"], one["uar"]) for one in found["means"]] == [("erm", close(mean(column(found, "uar")[:2])))]
    assert found["uar"] is None


def test_one_model_on_two_corpora_has_their_mean_as_its_headline(record):
    found = record(run_rows("emodb") + run_rows("tess", speakers=2))
    assert found["uar"] == close(mean(column(found, "uar")))
    assert column(found, "resampled") == ["speakers", "clips"]
    assert found["notes"][0].startswith("tess: fewer than 5 known speakers")


@pytest.mark.parametrize(
    ("first", "second", "scenarios"),
    [
        ({}, {"sources": ["tess", "emodb"]}, ["cremad>ravdess", "emodb+tess>ravdess"]),
        ({"scenario": "SC1"}, {"scenario": "SC1", "sources": ["tess"]}, ["cremad>SC1", "tess>SC1"]),
        ({"classes": "ab"}, {"classes": "abc", "seed": 1}, ["ravdess (a, b)", "ravdess (a, b, c)"]),
        (
            {"used_target_audio": True, "target": "ravdess"},
            {"used_target_audio": True, "target": "tess"},
            ["ravdess", "ravdess (adapted to tess)"],
        ),
    ],
)
def test_different_tasks_are_never_averaged_as_seeds(record, first, second, scenarios):
    found = record(run_rows(**first) + run_rows(**second))
    assert column(found, "scenario") == scenarios
    assert found["means"] == [] and found["uar"] is None


def test_a_mean_over_scenarios_that_share_their_speakers_has_no_interval(record):
    found = record(run_rows(scenario="cremad>ravdess") + run_rows(scenario="tess>ravdess", sources=["tess"]))
    assert found["uar"] == close(mean(column(found, "uar"))) and found["uar_interval"] is None


def test_labels_name_only_what_differs(record):
    runs = [
        {"backbone": "linear"},
        {"backbone": "linear", "augmented": True},
        {"backbone": "linear", "normalize": "speaker", "used_target_audio": True},
        {"method": "pca", "settings": {"dimension": 20, "alpha": 1}},
        {"method": "pca", "settings": {"dimension": 20, "alpha": 0.5}},
    ]
    assert column(record(row for run in runs for row in run_rows(**run)), "label") == [
        "erm",
        "erm augmented",
        "pca alpha=0.5",
        "pca alpha=1",
        "erm normalize=speaker [target audio]",
    ]


def test_difference_from_erm_is_paired(record):
    erm = run_rows(clips=300)
    twin = [row | {"run": row["run"] | {"method": "mldg"}} for row in erm]
    found = record(erm + twin + run_rows(clips=300, method="rsc", skill=1))
    none, same, better = column(found, "difference")
    assert none is None
    assert (same["baseline"], same["uar"], same["uar_interval"]) == ("erm", 0, [0, 0])
    assert better["uar"] == close(100 - uar_of(erm))
    assert 0 < better["uar_interval"][0] < better["uar"] < better["uar_interval"][1]


@pytest.mark.parametrize("change", [{"features": "logmel"}, {"sources": ["tess"]}, {"clips": 50}])
def test_no_difference_from_an_unlike_erm(record, change):
    assert column(record(run_rows() + run_rows(method="rsc", **change)), "difference") == [None, None]


def test_the_baseline_is_the_most_alike_erm(record):
    runs = [{"backbone": "linear"}, {"backbone": "mlp"}, {"backbone": "mlp", "method": "rsc"}]
    differences = column(record(row for run in runs for row in run_rows(**run)), "difference")
    assert [each and each["baseline"] for each in differences] == [None, "erm linear", "erm mlp"]


def test_repeats_may_score_different_clips(record):
    runs = [{"method": method, "seed": seed} for method in ("erm", "utcl") for seed in range(3)]
    parts = [run_rows("emodb", scenario="cve>emodb", **run)[run["seed"] :: 3] for run in runs]
    _, utcl = record(row for part in parts for row in part)["results"]
    assert utcl["difference"]["uar"] == close(mean(map(uar_of, parts[3:])) - mean(map(uar_of, parts[:3])))
    assert utcl["published"]["accuracy"]["utcl"] == 68.2


def test_mean_difference_over_targets(record):
    found = record(sweep_rows(("erm", "rsc"), {"emodb": 6, "emovo": 6}, seeds=2))
    erm, rsc = found["means"]
    assert rsc["difference"]["uar"] == close(rsc["uar"] - erm["uar"])
    assert rsc["uar_deviation"] == close(stdev(rsc["uar_by_seed"].values()))


def test_accuracy_rises_as_the_least_sure_clips_are_set_aside(render, record):
    rows = [
        {"emotion": "ab"[sure < 70 and sure % 2], "prediction": "a", "scores": {"a": sure / 100, "b": 1 - sure / 100}}
        for sure in range(60, 80)
    ]
    (surest,) = column(record(rows), "surest")
    assert [(each["kept"], each["threshold"], each["accuracy"]) for each in surest] == [
        (100, 0.6, 75),
        (90, 0.62, close(100 * 14 / 18)),
        (75, 0.65, 80),
        (50, 0.7, 100),
        (25, 0.75, 100),
        (10, 0.78, 100),
    ]
    assert "75% 0.650 80.0 50.0" in " ".join(render(rows).split())
    assert "Accuracy (%) on the surest clips" in render(run_rows() + run_rows(method="rsc"))


def test_clips_that_are_equally_sure_are_kept_together(record):
    rows = [{"emotion": truth, "prediction": "a", "scores": {"a": 0.9, "b": 0.1}} for truth in "aaab"]
    assert {(each["kept"], each["accuracy"]) for each in column(record(rows), "surest")[0]} == {(100, 75)}
