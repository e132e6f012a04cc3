from dataclasses import replace

import numpy as np
import pytest

from sertool.errors import SertoolError
from sertool.formats.scale_inference import infer_scale
from sertool.steps.evaluate import evaluate
from sertool.steps.report import scores
from sertool.steps.sweep import sweep
from sertool.steps.train import train
from tests.planted import planted_store, save, scores_of

STORE = planted_store(shift=0.1, takes=8)
SHARES = 1 / (1 + np.exp(-STORE.features[:, :6].sum(1) / 2))  # from 0 to 1


def rated(scales, emotions=True):
    clips = [
        replace(
            clip,
            ratings={"arousal": float(np.interp(share, (0, 1), scales[clip.corpus]))},
            emotion=clip.emotion if emotions else None,
        )
        for clip, share in zip(STORE.clips, SHARES, strict=True)
    ]
    return replace(STORE, clips=clips)


def run(folder, store, method="erm"):
    path = save(store, folder / "store.h5")
    return evaluate(train(path, folder / "model", method, target="c"), path)


def ccc(rows):
    return scores(rows)["results"][0]["ratings"]["arousal"]["ccc"]


@pytest.mark.parametrize("method", ["erm", "svm", "selftrain"])
def test_ratings_are_learned_beside_the_classes_and_change_none(tmp_path, method):
    rows = run(tmp_path, rated(dict.fromkeys("abc", (1, 5))), method)
    assert ccc(rows) > 0.9 and scores_of(rows) == scores_of(run(tmp_path, STORE, method))
    assert all(1 <= row["ratings"]["arousal"] <= 5 for row in rows)


def test_the_scale_of_a_source_or_of_the_target_changes_nothing(tmp_path):
    same, mixed = (
        run(tmp_path, rated(scales))
        for scales in (dict.fromkeys("abc", (1, 5)), {"a": (1, 5), "b": (-1, 1), "c": (0, 100)})
    )
    np.testing.assert_allclose(*([row["ratings"]["arousal"] for row in rows] for rows in (same, mixed)), atol=1e-3)
    assert ccc(mixed) == pytest.approx(ccc(same), abs=1e-3)


def test_ratings_alone_train_and_sweep(tmp_path):
    rows = run(tmp_path, rated(dict.fromkeys("abc", (1, 5)), emotions=False))
    assert ccc(rows) > 0.9 and {row["prediction"] for row in rows} == {None}
    swept = list(sweep(tmp_path / "store.h5", "speaker", only=["a"], folds="loso", work_folder=tmp_path))
    assert ccc(swept) > 0.85 and {(row["speaker"], row["run"]["fold"]) for row in swept} == {
        (str(n), n + 1) for n in range(4)
    }


def test_ratings_that_use_little_of_the_models_scale_stay_on_it():
    assert infer_scale("a", "arousal", np.array([2.5, 4.0]), (1, 9)) == (1, 9)


def test_a_source_with_an_ambiguous_scale_needs_a_stated_one(tmp_path):
    scales = {"a": (1, 9), "b": (1, 5), "c": (1, 6)}
    store = rated(scales)
    with pytest.raises(SertoolError, match="b: the scale of arousal is ambiguous.*1..5 and the model's 1..9"):
        run(tmp_path, store)
    clips = [replace(clip, rating_scales={"arousal": scales[clip.corpus]}) for clip in store.clips]
    rows = run(tmp_path, replace(store, clips=clips))
    assert rows[0]["run"]["scales"] == {"arousal": [1, 9]}
    assert ccc(rows) == pytest.approx(ccc(run(tmp_path, rated(dict.fromkeys("abc", (1, 5))))), abs=1e-3)
