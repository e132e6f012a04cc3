import json

import numpy as np
import pytest
import soundfile
import soxr

from sertool.audio.recording import load_audio
from sertool.formats.jsonlines import write_rows
from sertool.inference.inputs import gather_clips
from sertool.steps.evaluate import evaluate
from sertool.steps.featurize import featurize
from sertool.steps.predict import predict
from sertool.steps.report import scores
from sertool.steps.train import train
from tests.recordings import is_one_utterance


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("whisper", {}),
        ("stats", {"normalize": "speaker"}),
        ("stats", {"method": "selftrain"}),
        ("stats", {"method": "utcl"}),
        ("logmel", {"init": "random", "settings": {"steps": 2, "batch": 6}}),
    ],
)
def test_predict_agrees_with_featurize_and_eval(demo_clips, small_whisper, tmp_path, kind, options):
    clips = [clip for clip in demo_clips[::4] if clip.corpus != "demo-c" or is_one_utterance(clip)]
    store = featurize(clips, tmp_path / "store.h5", kind, models=[small_whisper] if kind == "whisper" else [])
    model = train([store], tmp_path / "model", target="demo-c", **options)
    predicted = predict(model, [clip for clip in clips if clip.corpus == "demo-c"])
    for ours, stored in zip(predicted, evaluate(model, [store]), strict=True):
        assert ours["id"] == stored["id"] and ours["scores"] == pytest.approx(stored["scores"], abs=1e-5)


def test_rate_channels_depth_and_format_do_not_matter(demo_clips, tmp_path):
    samples = soxr.resample(soxr.resample(load_audio(demo_clips[0].path).samples, 16000, 12000), 12000, 16000)
    forms = {"a.flac": (44100, "PCM_24"), "b.WAV": (96000, "FLOAT"), "c.aiff": (22050, "PCM_32")}
    for name, (rate, subtype) in forms.items():
        resampled = soxr.resample(samples, 16000, rate)
        soundfile.write(tmp_path / name, np.stack([0 * resampled, resampled], 1), rate, subtype)
    for clip in gather_clips([tmp_path]):
        np.testing.assert_allclose(2 * load_audio(clip.path).samples[99:9000], samples[99:9000], atol=2e-3)


def test_bad_files_get_a_row_and_the_rest_carry_on(demo, spoken, tmp_path, sertool):
    (tmp_path / "call.m4a").write_bytes(b"\0\0\0 ftypM4A " + bytes(99))
    soundfile.write(tmp_path / "hush.wav", np.zeros(8000), 16000)
    done = sertool("predict", "-m", demo / "model.safetensors", tmp_path, "gone.wav", spoken[0].path, status=1)
    rows = [json.loads(line) for line in done.stdout.splitlines()]
    assert [row["prediction"] is None for row in rows] == [True, True, True, False]
    assert "unreadable" in rows[0]["error"] and "No such file" in rows[2]["error"]
    assert rows[1]["no_speech"] and "error" not in rows[1] and len(done.stderr.splitlines()) == 2


def test_a_timeline_covers_the_recording_and_a_pause_is_no_failure(demo, spoken, tmp_path, sertool):
    parts = [np.resize(load_audio(clip.path).samples, 32000) for clip in spoken[:2]]
    recording = np.concatenate([parts[0], np.zeros(32000), parts[1], parts[0][:800]])
    soundfile.write(tmp_path / "long.wav", recording, 16000)
    done = sertool("predict", "-m", demo / "model.safetensors", "--window", 2, tmp_path / "long.wav")
    rows = [json.loads(line) for line in done.stdout.splitlines()]
    assert [(row["start"], row["end"], row["no_speech"]) for row in rows] == [
        (0, 2, False),
        (2, 4, True),
        (4, 6.05, False),
    ]
    spans = [{"path": tmp_path / "long.wav", "start": row["start"], "end": row["end"]} for row in rows]
    assert [row["scores"] for row in predict(demo / "model.safetensors", spans)] == [row["scores"] for row in rows]


def test_training_clips_are_marked_and_shards_add_up(demo, demo_clips, tmp_path):
    clips, model = demo_clips[:2] + demo_clips[-20:], demo / "model.safetensors"
    whole = list(predict(model, clips))
    assert [row["run"]["include_seen"] for row in whole] == [True] * 2 + [False] * 20
    write_rows(whole, tmp_path / "whole")
    for index in (1, 2, 3):
        write_rows(predict(model, clips, shard=f"{index}/3"), tmp_path / str(index))
    assert scores([tmp_path / name for name in "312"]) == scores([tmp_path / "whole"])
