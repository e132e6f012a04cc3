"""Which rows count, and which are refused."""

import json
import random

import numpy as np
import pytest
from sklearn.metrics import f1_score, recall_score

from sertool.errors import SertoolError
from sertool.steps.report import report, scores
from tests.report.made_up import as_text, run_rows, sweep_rows


def test_rows_need_only_an_emotion_and_a_prediction(record):
    pairs = [("Angry", "anger"), ("anger", "SAD"), ("sad", "sadness"), ("sad", "sadness"), ("sad", "sadness")]
    found = record({"emotion": emotion, "prediction": prediction} for emotion, prediction in pairs)
    assert (found["format"], found["uar"], found["accuracy"]) == ("sertool-report/1", 75, 80)
    (result,) = found["results"]
    assert result["confusion"] == [[1, 1], [0, 3]]
    assert result["commonest"] == {"class": "sadness", "uar": 50, "accuracy": 60}
    assert (result["calibration_error"], result["speakers"], result["resampled"]) == (None, {}, "clips")


def test_unlabelled_foreign_and_failed_clips_are_counted_and_not_scored(record):
    rows = run_rows(skill=1)
    rows[0]["emotion"] = None
    rows[1]["emotion"] = rows[2]["emotion"] = "boredom"
    rows[3] |= {"prediction": None, "scores": None, "error": "silent"}
    found = record(rows)
    assert found["uar"] == 100
    assert found["results"][0]["clips"] == {
        "scored": 56,
        "unlabelled": 1,
        "other_class": 2,
        "failed": 1,
        "no_speech": 0,
    }
    assert "ravdess: 2 clips outside the model's classes (boredom), predicted but not scored." in found["notes"]
    assert "ravdess: 1 clip failed, with no prediction." in found["notes"]


@pytest.mark.parametrize("format", ["table", "csv", "markdown", "latex", "html"])
def test_without_labels_predictions_are_counted(render, record, format):
    rows = [{"path": "a.wav", "prediction": "fear"}] * 37 + [{"prediction": None, "error": "silent"}]
    assert "fear" in render(rows, format) and "37" in render(rows, format)
    assert (record(rows)["uar"], record(rows)["results"][0]["predictions"]) == (None, {"fear": 37})


def test_order_and_repetition_change_nothing(record):
    rows = list(sweep_rows(("erm", "utcl"), {"emodb": 6, "tess": 2}, seeds=2))
    muddled = json.loads(json.dumps(rows + rows[:100], sort_keys=True))
    random.Random(0).shuffle(muddled)
    assert record(muddled) == record(rows)


def test_a_run_is_the_same_after_jq_respells_its_numbers(record):
    rows = run_rows(settings={"alpha": 1.0})
    respelled = json.loads(json.dumps(rows).replace('"alpha": 1.0', '"alpha": 1'))
    other = run_rows(method="rsc")
    assert record(rows + other + respelled) == record(rows + other)


def test_windows_of_one_recording_each_count(record):
    rows = [{"id": "talk", "start": start, "prediction": "fear"} for start in (0, 3, 6)]
    assert record(rows)["results"][0]["predictions"] == {"fear": 3}


def test_a_retry_replaces_a_failure(record):
    rows = run_rows()
    assert record([rows[0] | {"prediction": None, "scores": None, "error": "busy"}, *rows]) == record(rows)


GOOD = {"id": "a", "emotion": "fear", "prediction": "fear"}


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"path": "a.wav"}, 'needs a "prediction"'),
        ({"path": "a.wav", "format": "sertool-manifest/1"}, "not a sertool predictions file"),
        (GOOD | {"format": "sertool-predictions/2"}, "upgrade"),
        (GOOD | {"prediction": "anger"}, "has the id and run of .*rows.jsonl:1"),
        (GOOD | {"emotion": ["fear"]}, '"emotion" must be text'),
        (GOOD | {"speaker": {}}, '"speaker" must be text'),
        (GOOD | {"scores": [1]}, '"scores" must be an object'),
        (GOOD | {"scores": {"fear": "high"}}, '"scores" must hold numbers'),
        (GOOD | {"run": "erm"}, '"run" must be an object'),
        (GOOD | {"run": {"seed": "one"}}, '"run.seed" must be a whole number'),
        (GOOD | {"shard": {"index": 1}}, '"shard" must hold'),
        (GOOD | {"curve": {"step": [1], "loss": [1, 2]}}, "differ in length"),
        (GOOD | {"map": {"corpus": ["a"], "emotion": [None], "before": [1], "after": [[1]]}}, '"map.before" must be'),
    ],
)
def test_a_bad_row_is_named_and_nothing_is_written(render, tmp_path, row, cause):
    with pytest.raises(SertoolError, match=f"rows.jsonl:2: .*{cause}"):
        render([GOOD, row])
    assert not (tmp_path / "report.out").exists()


def shards(rows, count=3):
    stamps = [{"index": index + 1, "count": count, "job": "job"} for index in range(count)]
    return [[row | {"shard": stamp} for row in rows[index::count]] for index, stamp in enumerate(stamps)]


def test_shards_add_up_to_the_whole(record, tmp_path):
    parts = shards(run_rows())
    files = [tmp_path / f"{index}.jsonl" for index in range(3)]
    for file, part in zip(files, parts, strict=True):
        file.write_text(as_text(part))
    assert record(parts[2] + parts[0] + parts[1]) == record(run_rows()) == json.loads(json.dumps(scores(files)))
    with pytest.raises(SertoolError, match="shard 1/3 is given twice"):
        report([*files, files[0]])


def test_a_missing_or_repeated_shard_is_refused(record):
    first, second, third = shards(run_rows())
    with pytest.raises(SertoolError, match="shard 2/3 is missing"):
        record(first + third)
    with pytest.raises(SertoolError, match="shard 3/3 is given twice"):
        record(first + second + third + third)
    other = shards(run_rows(method="rsc"))
    with pytest.raises(SertoolError, match="shard 3/3 is missing"):
        record(first + second + third + other[0] + other[1])


def test_a_labelled_clip_without_speech_is_a_miss_and_not_a_failure(record):
    rows = run_rows(skill=1)
    rows[5]["emotion"] = "boredom"
    for row in rows[:6]:
        row |= {"prediction": None, "scores": None, "no_speech": True}
    scored = rows[:5] + rows[6:]
    truth, predicted = [row["emotion"] for row in scored], [row["prediction"] or "none" for row in scored]
    found = record(rows)
    (result,) = found["results"]
    assert result["clips"] == {"scored": 59, "unlabelled": 0, "other_class": 1, "failed": 0, "no_speech": 6}
    for metric, reference in (("uar", recall_score), ("f1", f1_score)):
        expected = 100 * reference(truth, predicted, labels=sorted(set(truth)), average="macro")
        assert found[metric] == pytest.approx(expected, abs=1e-3)
    assert result["calibration_error"] == record(rows[6:])["results"][0]["calibration_error"]
    assert any("counts as wrong" in note for note in found["notes"])


def test_a_path_or_rows_in_memory_give_the_same_scores(tmp_path):
    rows, file = run_rows(), tmp_path / "rows.jsonl"
    rows[0]["emotion"] = float("nan")
    file.write_text(as_text(rows))
    rows[1]["scores"] = {name: np.float64(score) for name, score in rows[1]["scores"].items()}
    rows[1]["run"] = rows[1]["run"] | {"seed": np.int64(0)}
    assert scores([file]) == scores(file) == scores(str(file)) == scores(rows) == scores(iter(rows))
    assert scores(tmp_path.glob("*.jsonl"))["results"][0]["clips"]["unlabelled"] == 1
    report(iter(rows), tmp_path / "report.json")
    assert json.loads((tmp_path / "report.json").read_text())["uar"] == scores(file)["uar"]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (iter(()), "no rows"),
        ([GOOD, 3], "rows:2: expected a prediction row"),
        ([GOOD | {"scores": {"fear": float("nan"), "anger": float("nan")}}], 'rows:1: "scores" must hold numbers'),
    ],
)
def test_bad_rows_in_memory_are_named(rows, cause):
    with pytest.raises(SertoolError, match=cause):
        scores(rows)
