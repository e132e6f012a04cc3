"""What is never merged into one figure, or is marked when it is."""

import re

import pytest

from sertool.steps.report import FORMATS
from tests.report.made_up import run_rows


def lines(found):
    return [(result["label"], result["scenario"], result["seeds"]) for result in found["results"]]


def plain(text):
    return " ".join(re.sub(r"[{}\\]", "", text).split())


def test_models_trained_on_different_clips_are_not_seeds_of_one_another(record):
    runs = [("a", 0), ("a", 1), ("b", 2), ("c", 0)]
    found = record(row for clips, seed in runs for row in run_rows(training_clips=clips, seed=seed))
    assert lines(found) == [
        ("erm training_clips=a", "ravdess", [0, 1]),
        ("erm training_clips=b", "ravdess", [2]),
        ("erm training_clips=c", "ravdess", [0]),
    ]
    assert found["uar"] is None and "train --name" in found["notes"][0]


def test_version_1_models_with_one_seed_are_told_apart_on_every_target(record):
    rows = run_rows(model="a" * 16, skill=1) + run_rows("tess", model="a" * 16) + run_rows(model="b" * 16, skill=0)
    found = record(rows)
    assert [line[:2] for line in lines(found)] == [
        ("erm model=aaaaaaaa", "ravdess"),
        ("erm model=aaaaaaaa", "tess"),
        ("erm model=bbbbbbbb", "ravdess"),
    ]
    assert found["results"][0]["uar"] == 100


def test_folds_and_targets_have_their_own_training_clips_and_stay_one_line(record):
    rows = [
        row
        for corpus in ("emodb", "tess")
        for fold in (1, 2)
        for seed in (0, 1)
        for row in run_rows(
            corpus, fold=fold, seed=seed, training_clips=f"{corpus}{fold}", model=f"{corpus}{fold}{seed}"
        )
        if int(row["speaker"][1:]) % 2 == fold - 1
    ]
    assert lines(record(rows)) == [("erm", "emodb", [0, 1]), ("erm", "tess", [0, 1])]


def test_a_name_names_a_line(record):
    runs = [{"name": "small", "training_clips": "a"}, {"name": "big", "training_clips": "b", "augmented": True}, {}]
    runs += [{"name": "twin", "method": "rsc"}, {"name": "twin", "method": "mldg"}]
    labels = [line[0] for line in lines(record(row for run in runs for row in run_rows(**run)))]
    assert labels == ["erm", "small", "big", "twin mldg", "twin rsc"]


def test_the_baseline_was_trained_on_the_same_clips(record):
    runs = [{"training_clips": "a"}, {"training_clips": "b"}, {"training_clips": "b", "method": "rsc"}]
    *_, rsc = record(row for run in runs for row in run_rows(**run))["results"]
    assert rsc["difference"]["baseline"] == "erm training_clips=b"


def test_shots_are_lines_in_order_and_each_seed_draws_its_own(record):
    rows = []
    for shots in (20, 0, 5):
        for seed in (0, 1):
            run = {"shots": shots, "used_target_labels": shots > 0, "training_clips": f"{shots}/{seed * shots}"}
            rows += run_rows(protocol="shots", scenario="ravdess", seed=seed, **run)
    labels = ["erm shots=0", "erm shots=5 [target labels]", "erm shots=20 [target labels]"]
    found = record(rows)
    assert lines(found) == [(label, "ravdess", [0, 1]) for label in labels]
    assert found["results"][2]["difference"]["baseline"] == "erm shots=0"


@pytest.mark.parametrize("format", FORMATS)
def test_target_labels_and_oracles_are_marked_and_stand_apart(render, format):
    rows = run_rows(method="bda", oracle=True, used_target_labels=True) + run_rows(method="rsc")
    text = plain(render(rows + run_rows(method="ada", used_target_labels=True), format))
    assert re.search(r"rsc.*?ada \[target labels\].*?bda \[oracle\]", text)
    assert format in ("json", "csv") or re.search("No target audio.*?rsc.*?With target labels.*?ada.*?Oracles", text)


def test_an_oracles_headline_is_marked(render, record):
    assert record(run_rows(oracle=True))["oracle"] is True
    assert "UAR [oracle] <b>" in render(run_rows(oracle=True), "html")


@pytest.mark.parametrize("format", ["table", "markdown", "latex", "html"])
def test_the_classes_are_stated_under_a_table(render, format):
    for rows in (run_rows(classes="ab"), run_rows(classes="ab") + run_rows("tess", classes="ab")):
        text = plain(render(rows, format))
        assert "Classes: a, b." in text and "mixed" not in text


@pytest.mark.parametrize(
    ("tess", "stated"),
    [
        (run_rows("tess", classes="ab"), "For tess: a, b."),
        ([row for row in run_rows("tess", classes="abc") if row["emotion"] != "c"], "a, b, c (no clips of c)."),
    ],
)
def test_a_mean_over_different_classes_says_so(render, record, tess, stated):
    rows = run_rows(classes="abc") + tess
    text, found = plain(render(rows)), record(rows)
    assert "mean (mixed classes)" in text and "For ravdess: a, b, c." in text and stated in text
    assert found["means"][0]["same_classes"] is False and "different classes" in found["notes"][0]


def test_no_line_wins_a_column_on_other_classes(render):
    first_table = render(run_rows(classes="abc") + run_rows(classes="ab", method="rsc"), "markdown").split("##")[1]
    assert "**" not in first_table and "For rsc on ravdess: a, b." in first_table


def test_labels_leave_the_protocol_to_the_title(render, record):
    rows = run_rows(protocol="corpus") + run_rows(protocol="speaker")
    assert [line[0] for line in lines(record(rows))] == ["erm", "erm"]
    text = render(rows)
    assert "protocol=" not in text and "Confusion: erm on ravdess (speaker protocol)" in text


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("format", FORMATS)
def test_nothing_prints_nan(render, format):
    silent = {"prediction": None, "scores": None, "no_speech": True}
    rows = run_rows(clips=1) + run_rows(clips=2, seed=1)[1:] + [row | silent for row in run_rows("tess", clips=3)]
    rows += [{"emotion": "fear", "prediction": "fear", "scores": {"fear": float("inf")}}]
    assert not re.search(r"\b(nan|inf)\b", re.sub('base64,[^"]*', "", render(rows, format)), re.IGNORECASE)
