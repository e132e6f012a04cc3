import subprocess
import sys

import numpy as np
import pytest
import torch

from docs.scripts.results.speaker_weights import fold_normalization
from sertool.audio.recording import load_audio
from sertool.audio.segmentation import AudioSegment
from sertool.audio.stream import SAMPLE_RATE
from sertool.diarization.diarizer import SpeakerDiarizer
from sertool.diarization.encoder import STEP_SAMPLES, WEIGHTS_PATH, SpeakerEncoder, load_speaker_encoder
from sertool.diarization.tdnn import CONTEXT_FRAMES
from sertool.errors import UsageError
from sertool.features.encoder import load_encoder
from sertool.features.level import trim_silence
from sertool.methods.recipe import make_recipe
from sertool.models.serialization import read_model
from sertool.neural.inference import load_network
from sertool.steps.train import pretrain


def test_pretrained_tdnn_learns_and_gives_the_same_embedding_in_numpy(demo, demo_clips, tmp_path):
    settings = {"steps": 20, "batch": 12}
    path = pretrain(demo / "logmel.h5", tmp_path / "tdnn.safetensors", backbone="tdnn", settings=settings, device="cpu")
    model = read_model(path, role="backbone")
    assert np.mean(model.training_curve["loss"][-5:]) < np.mean(model.training_curve["loss"][:5])

    samples = load_audio(demo_clips[0].path).samples[: 6 * STEP_SAMPLES]  # every window covers all of it
    spectrogram = load_encoder({"kind": "logmel"}, "cpu").encode_batch([samples])[0][:-1]
    padded = np.pad(spectrogram, ((CONTEXT_FRAMES, CONTEXT_FRAMES), (0, 0)), "reflect")
    with torch.no_grad():
        expected = load_network("tdnn", 0, model.classifier.state_dict, "cpu").features(torch.tensor(padded[None]))
    actual = SpeakerEncoder(fold_normalization(model.classifier.state_dict)).embed_windows(samples)
    np.testing.assert_allclose(actual[0], (expected / expected.norm())[0], atol=1e-4)


@pytest.mark.parametrize("options", [{"preset": "thesis"}, {"init": "imagenet"}, {"changes": {"validation": 0.1}}])
def test_resnet_options_are_rejected_for_the_tdnn(options):
    with pytest.raises(UsageError, match="--backbone tdnn"):
        make_recipe("pretrain", holds="logmel", backbone="tdnn", **options)


@pytest.mark.parametrize("sample_count", [1600, 3071, 3073, 15 * SAMPLE_RATE])
@pytest.mark.parametrize("amplitude", [0, 1e-5, 1e6])
def test_embeddings_are_unit_vectors_at_any_length_and_level(sample_count, amplitude):
    samples = amplitude * np.random.default_rng(0).standard_normal(sample_count, np.float32)
    norms = np.linalg.norm(load_speaker_encoder().embed_windows(samples), axis=1)
    assert norms == pytest.approx(np.ones(round(sample_count / STEP_SAMPLES)), abs=1e-4)


def test_weights_are_small_and_heavy_libraries_are_not_imported():
    assert WEIGHTS_PATH.stat().st_size < 3_000_000
    script = """import sys
from sertool.diarization.diarizer import load_speaker_encoder
assert "scipy" not in sys.modules
load_speaker_encoder()
assert "torch" not in sys.modules"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_unseen_actors_are_separated_and_each_stays_one_speaker_across_emotions(real_data):
    paths = [
        next((real_data / "corpora" / "ravdess").rglob(f"03-01-{emotion:02}-01-{sentence:02}-01-{actor:02}.*"))
        for emotion in (1, 3, 4, 5)
        for sentence in (1, 2)
        for actor in (1, 2)
    ]
    clips = [trim_silence(load_audio(str(path)).samples) for path in paths]
    segments = [AudioSegment(9 * i, 9 * i + len(clip) / SAMPLE_RATE, None, clip) for i, clip in enumerate(clips)]
    assert [each.speaker for each in SpeakerDiarizer().assign_speakers(segments)] == ["SPEAKER_00", "SPEAKER_01"] * 8
    assert {each.speaker for each in SpeakerDiarizer().assign_speakers(segments[::2])} == {"SPEAKER_00"}
