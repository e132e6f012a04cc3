"""CUDA against the CPU."""

import numpy as np
import pytest
import torch

import sertool
from sertool.formats.store import read_stores
from sertool.models.serialization import read_model
from sertool.steps.evaluate import evaluate
from sertool.steps.featurize import featurize
from sertool.steps.train import train
from tests.planted import accuracy, scores_of
from tests.recordings import call

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 2e-3), ("auto", 5e-2)])
def test_whisper_vectors_agree(demo_clips, small_whisper, tmp_path, precision, tolerance):
    stores = [
        featurize(demo_clips[:80], tmp_path / device, models=[small_whisper], device=device, precision=arithmetic)
        for device, arithmetic in (("cpu", "float32"), ("cuda", precision))
    ]
    np.testing.assert_allclose(*(read_stores([store]).features for store in stores), atol=tolerance)


@pytest.mark.parametrize("method", ["erm", "mldg", "selfreg", "rsc"])
@pytest.mark.parametrize("kind", ["stats", "logmel"])
def test_a_model_trained_on_cuda_scores_alike_on_both(demo, tmp_path, method, kind):
    store = demo / f"{kind}.h5"
    model = train(
        [store], tmp_path / "model", method, target="demo-c", init="random", settings={"steps": 60}, device="cuda"
    )
    on_cpu, on_cuda = (evaluate(model, [store], device=device, include_seen=True) for device in ("cpu", "cuda"))
    np.testing.assert_allclose(list(scores_of(on_cpu).values()), list(scores_of(on_cuda).values()), atol=2e-2)
    assert accuracy(on_cpu) > 0.3


def test_batched_predictions_agree_with_the_cpu(whisper_model, spoken):
    inputs = [call(spoken[:4])[0], *(clip.path for clip in spoken * 8)]
    on_cpu, on_cuda = (
        sertool.load(whisper_model / "model.safetensors", device=device, precision="float32").predict_many(
            inputs, 16000
        )
        for device in ("cpu", "cuda")
    )
    for expected, actual in zip(on_cpu, on_cuda, strict=True):
        assert actual["scores"] == pytest.approx(expected["scores"], abs=5e-3)


def test_fine_tuning_on_cuda_changes_the_encoder(demo_clips, small_whisper, tmp_path):
    store = featurize(demo_clips[::4], tmp_path / "audio.h5", "audio")
    model = train(store, tmp_path / "model", init=small_whisper, settings={"steps": 3, "batch": 6}, device="cuda")
    assert all(np.abs(matrix).max() > 0 for matrix in read_model(model).lora_weights.values())
