import io
import logging
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import soundfile
import threadpoolctl
import torch

import sertool
from sertool.steps.evaluate import evaluate
from sertool.steps.featurize import featurize
from sertool.steps.fetch import fetch
from sertool.steps.predict import predict
from tests.recordings import SAMPLE_RATE, call, joined


@pytest.fixture(scope="module")
def recogniser(whisper_model):
    return sertool.load(whisper_model / "model.safetensors")


def test_every_form_of_a_clip_gets_the_scores_of_featurize_and_eval(
    recogniser, whisper_model, small_whisper, spoken, tmp_path
):
    path = Path(spoken[0].path)
    store = featurize(str(path), tmp_path / "one.h5", models=[small_whisper])
    (expected,) = evaluate(whisper_model / "model.safetensors", store)
    whole = soundfile.read(path, dtype="int16")[0]
    forms = [path, str(path), {"path": path}, path.read_bytes(), io.BytesIO(path.read_bytes())]
    arrays = [whole, whole / 2**15, whole.tolist(), np.stack([whole] * 2), np.stack([whole] * 2, 1)]
    arrays += [torch.tensor(whole)[None], torch.tensor(whole / 2**15, requires_grad=True)]
    rows = [*map(recogniser.predict, forms), *(recogniser.predict(array, SAMPLE_RATE) for array in arrays)]
    for row in [
        *rows,
        *recogniser.predict_many([path, whole], SAMPLE_RATE),
        *predict(whisper_model / "model.safetensors", path),
    ]:
        assert row["scores"] == pytest.approx(expected["scores"], abs=1e-4)
        assert row["ratings"] == pytest.approx(expected["ratings"], abs=1e-3) and len(row["segments"]) == 1


@pytest.mark.parametrize(
    ("audio", "rate", "cause"),
    [
        ("gone.wav", None, "No such file"),
        (b"", None, "no bytes"),
        (b"just text" * 99, None, "unreadable"),
        (io.StringIO("text"), None, "open as text"),
        (np.ones(SAMPLE_RATE), None, "needs its sample rate"),
        (np.ones(SAMPLE_RATE), 1, "implausible rate"),
        (np.full(SAMPLE_RATE, np.nan), SAMPLE_RATE, "not finite"),
        (np.ones((3, 3, 3)), SAMPLE_RATE, "expected numbers"),
        (np.ones(0), SAMPLE_RATE, "empty"),
        (None, SAMPLE_RATE, "expected numbers"),
    ],
)
def test_bad_input_raises_with_its_cause_or_among_many_gets_a_row(recogniser, audio, rate, cause):
    with pytest.raises(sertool.SertoolError, match=cause):
        recogniser.predict(audio, rate)
    assert cause in next(recogniser.predict_many([audio], rate))["error"]


def test_a_missing_model_is_a_sertool_error():
    with pytest.raises(sertool.SertoolError, match="gone: No such file"):
        sertool.load("gone")


def test_a_recordings_scores_sum_up_its_segments(recogniser, spoken):
    row = recogniser.predict(call(spoken[:4])[0], SAMPLE_RATE)
    assert [segment["channel"] for segment in row["segments"]] == [1, 2, 1, 2] and not row["no_speech"]
    lengths = [segment["end"] - segment["start"] for segment in row["segments"]]
    expected = np.average([list(segment["scores"].values()) for segment in row["segments"]], 0, lengths)
    np.testing.assert_allclose(list(row["scores"].values()), expected, atol=1e-4)


def test_restricting_the_classes_keeps_their_odds(recogniser, whisper_model, spoken):
    full = recogniser.predict(spoken[0].path)["scores"]
    two = sertool.load(whisper_model / "model.safetensors", classes=["Sad", "fear"]).predict(spoken[0].path)["scores"]
    total = full["fear"] + full["sadness"]
    assert two == pytest.approx({"fear": full["fear"] / total, "sadness": full["sadness"] / total}, abs=2e-6 / total)


def test_threads_share_a_recogniser_which_leaves_the_callers_settings_alone(recogniser, spoken):
    def settings():
        with ThreadPoolExecutor(1) as fresh:
            later = fresh.submit(torch.get_num_threads).result()
        blas = [pool["num_threads"] for pool in threadpoolctl.threadpool_info()]
        return (
            torch.get_num_threads(),
            later,
            blas,
            torch.is_grad_enabled(),
            logging.root.level,
            [*logging.root.handlers],
        )

    inputs = [joined(spoken[first : first + 3])[0] for first in range(4)]
    before, many = settings(), recogniser.predict_many(inputs, SAMPLE_RATE)
    expected = [next(many)]
    assert settings() == before
    expected += many
    with ThreadPoolExecutor(4) as pool:
        for row, alone in zip(pool.map(recogniser.predict, inputs, [SAMPLE_RATE] * 4), expected, strict=True):
            assert row["scores"] == pytest.approx(alone["scores"], abs=1e-4)
    assert settings() == before


def test_importing_is_light_and_predicting_imports_nothing_of_training_or_reports(whisper_model, spoken):
    script = f"""
import sys
sys.modules["torchaudio"] = None
import sertool
assert "numpy" not in sys.modules
from sertool.steps.predict import predict
assert next(predict({str(whisper_model / "model.safetensors")!r}, {spoken[0].path!r}))["prediction"]
heavy = "scipy sklearn h5py matplotlib jinja2 transformers timm audiomentations av sertool.training sertool.report"
print(*(name for name in heavy.split() if name in sys.modules))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("\n", "")


def test_audio_in_memory_gets_an_id_from_its_content(recogniser, spoken):
    first, second = (Path(clip.path).read_bytes() for clip in spoken[:2])
    arrays = [soundfile.read(clip.path)[0] for clip in spoken[:2]]
    ids = [row["id"] for row in recogniser.predict_many([first, second, *arrays, first], SAMPLE_RATE)]
    assert len(set(ids)) == 4 and ids[0] == ids[4]


def test_segments_have_the_ids_of_fetch_and_without_context_the_scores_of_their_spans(whisper_model, spoken, tmp_path):
    soundfile.write(tmp_path / "call.wav", call(spoken[:4])[0], SAMPLE_RATE)
    model, spans = whisper_model / "model.safetensors", fetch("mine", tmp_path, utterances=True)
    (row,) = predict(model, fetch("mine", tmp_path), context=False)
    for segment, expected in zip(row["segments"], predict(model, spans), strict=True):
        assert segment["id"] == expected["id"] and segment["scores"] == pytest.approx(expected["scores"], abs=1e-4)


def test_a_class_prior_multiplies_the_odds_and_is_recorded(whisper_model, spoken):
    model, samples = whisper_model / "model.safetensors", joined(spoken[:2])[0]
    rows = [sertool.load(model, class_prior=prior).predict(samples, SAMPLE_RATE) for prior in ({}, None, {"Angry": 5})]
    odds = np.array([row["segments"][0]["scores"]["anger"] / row["segments"][0]["scores"]["fear"] for row in rows])
    np.testing.assert_allclose(odds / odds[0], [1, 2, 5], rtol=1e-2)
    assert [row["run"]["class_prior"] for row in rows] == [{}, {"anger": 2}, {"anger": 5}]
    for prior, cause in (({"angst": 1}, "unknown class"), ({"anger": 0}, "positive weight")):
        with pytest.raises(sertool.SertoolError, match=cause):
            sertool.load(model, class_prior=prior)


def test_a_type_checker_rejects_a_wrong_key_or_input(tmp_path):
    lines = ["import sertool", 'row = sertool.load().predict("a.wav")', 'row["segments"][0]["start"] + 1']
    (tmp_path / "script.py").write_text("\n".join([*lines, 'row["predicton"]', "sertool.load().predict(3.5)"]))
    command = [sys.executable, "-m", "mypy", tmp_path / "script.py"]
    report = subprocess.run(command, cwd=Path(sertool.__file__).parents[1], capture_output=True, text=True).stdout
    assert [line.split(":")[1] for line in report.splitlines() if ": error:" in line] == ["4", "5"]
