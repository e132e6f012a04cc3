import logging
from dataclasses import replace

import numpy as np
import pytest

from sertool.errors import SertoolError
from sertool.formats.emotions import THESIS_EMOTIONS
from sertool.steps.adapt import adapt
from sertool.steps.evaluate import evaluate
from sertool.steps.report import scores
from sertool.steps.sweep import sweep
from sertool.steps.train import train
from tests.planted import accuracy, planted_store, save, scores_of

STORE = planted_store("abcd", takes=8, shift=1.0, seed=2)  # a draw in which the offset of d does mislead
TARGET = STORE.where(lambda clip: clip.corpus == "d")


@pytest.fixture
def adapted(tmp_path):
    """The rows of the target from the model as it is, and a function that adapts it and scores again."""
    model = train(save(STORE, tmp_path / "store.h5"), tmp_path / "model", target="d")

    def run(clips, test=TARGET, **options):
        new = adapt(model, save(clips, tmp_path / "mine.h5"), tmp_path / "adapted", **options)
        return evaluate(new, save(test, tmp_path / "test.h5"))

    return evaluate(model, tmp_path / "store.h5"), run


def test_a_few_labels_help_other_speakers_and_their_own_are_not_scored(adapted, caplog):
    caplog.set_level(logging.INFO, "sertool")
    plain, run = adapted
    rows = run(TARGET.where(lambda clip: clip.speaker in "01" and int(clip.id[-3:]) < 15))
    assert {row["speaker"] for row in rows} == {"2", "3"} and rows[0]["run"]["used_target_labels"]
    assert accuracy(rows) > accuracy(plain[80:]) + 0.05 and "cross-validated UAR on held-out speakers" in caplog.text


@pytest.mark.parametrize("labelled", [("anger", "fear"), ("sadness", "happiness")])
def test_classes_with_no_label_keep_their_recall(adapted, labelled, caplog):
    caplog.set_level(logging.INFO, "sertool")
    plain, run = adapted
    rows = run(TARGET.where(lambda clip: clip.speaker in "01" and clip.emotion in labelled))
    before, after = ([row for row in some if row["emotion"] not in labelled] for some in (plain[80:], rows))
    assert accuracy(after) > accuracy(before) - 0.03 and accuracy(rows) > accuracy(plain[80:])
    assert "among all 5 classes" in caplog.text and caplog.text.count("recall not measured") == 5 - len(labelled)


def test_labels_of_one_class_correct_its_errors_and_change_no_other_odds(adapted):
    plain, run = adapted

    def count_errors(rows, emotion):
        return sum(row["prediction"] != emotion for row in rows if row["emotion"] == emotion)

    emotion = max(THESIS_EMOTIONS, key=lambda name: count_errors(plain, name))
    rows = run(TARGET.where(lambda clip: clip.speaker in "01" and clip.emotion == emotion))
    assert count_errors(rows, emotion) < count_errors(plain[80:], emotion)
    for before, after in zip(plain[80:], rows, strict=True):
        assert after["prediction"] in (before["prediction"], emotion)


def test_a_new_class_is_learned(adapted):
    stressed = np.array([int(clip.id[-3:]) >= 30 for clip in TARGET.clips])
    clips = [
        replace(clip, emotion="stressed") if new else clip for clip, new in zip(TARGET.clips, stressed, strict=True)
    ]
    mine = replace(TARGET, clips=clips, features=TARGET.features + np.outer(stressed, np.tile([2, -2], 12)).astype("f"))
    rows = adapted[1](mine.where(lambda clip: clip.speaker in "01"), mine)
    assert np.mean([row["prediction"] == "stressed" for row in rows if row["emotion"] == "stressed"]) > 0.8
    assert len(rows[0]["scores"]) == 6


def test_without_labels_the_offset_goes_and_the_labels_play_no_part(adapted):
    plain, run = adapted
    rows = run(TARGET, labels=False)
    assert accuracy(rows) > accuracy(plain) + 0.05 and rows[0]["run"]["used_target_audio"]
    assert scores_of(run(replace(TARGET, clips=[replace(clip, emotion=None) for clip in TARGET.clips]))) == scores_of(
        rows
    )


def test_clips_of_unknown_speakers_are_mentioned(adapted, caplog):
    adapted[1](TARGET, replace(TARGET, clips=[replace(clip, speaker=None) for clip in TARGET.clips]), labels=False)
    assert caplog.text.count("name no speaker that the model was adapted to") == 1


def test_what_cannot_be_adapted_is_refused(adapted, tmp_path):
    stepped = train(tmp_path / "store.h5", tmp_path / "stepped", target="d", settings={"steps": 5})
    with pytest.raises(SertoolError, match="every clip is labelled fear"):
        adapt(stepped, save(TARGET.where(lambda clip: clip.emotion == "fear"), tmp_path / "fear.h5"), tmp_path / "new")
    with pytest.raises(SertoolError, match="takes a linear model"):
        adapt(train(tmp_path / "store.h5", tmp_path / "svm", "svm"), tmp_path / "store.h5", tmp_path / "new")


def test_the_command_takes_a_manifest_or_a_store_from_a_pipe(demo, tmp_path, sertool):
    rows = "".join(line for line in (demo / "demo.jsonl").read_text().splitlines(True)[160::4])
    for stdin in (rows, f"{demo / 'stats.h5'}\n"):
        done = sertool("adapt", "-m", demo / "model.safetensors", "-o", tmp_path / "new", stdin=stdin)
        assert done.stdout == f"{tmp_path / 'new'}\n" and "before" in done.stderr


def test_the_shots_protocol_tests_every_number_on_the_same_other_speakers(tmp_path):
    rows = list(sweep(save(STORE, tmp_path / "store.h5"), "shots", only=["d"], shots=[2, 8], work_folder=tmp_path))
    assert len({row["speaker"] for row in rows}) == 2 and len(rows) == 3 * 80
    results = scores(rows)["results"]
    assert [result["configuration"]["shots"] for result in results] == [0, 2, 8] and results[2]["uar"] > results[0][
        "uar"
    ]
    assert [result["configuration"]["used_target_labels"] for result in results] == [False, True, True]


def test_an_oracle_picks_by_the_target_and_is_marked(tmp_path):
    path, options = save(STORE, tmp_path / "store.h5"), {"methods": ["pca"], "only": ["d"], "work_folder": tmp_path}
    each = [scores(sweep(path, settings={"dimensions": size}, **options))["uar"] for size in (1, 3, 9)]
    (result,) = scores(sweep(path, grid={"dimensions": [1, 3, 9]}, oracle=True, **options))["results"]
    assert result["uar"] == max(each) and "[oracle]" in result["label"]
