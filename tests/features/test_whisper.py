import numpy as np
import pytest
import torch
from transformers import WhisperFeatureExtractor, WhisperModel

from sertool.audio.recording import load_audio
from sertool.errors import SertoolError, UsageError
from sertool.features.catalogue import parse_feature_settings
from sertool.features.encoder import load_encoder
from sertool.features.int8 import Int8Dense
from sertool.features.onnx_compiler import compile_module
from sertool.features.whisper import Whisper
from sertool.features.whisper_layers import Dense
from sertool.onnx_session import create_session


def load_whisper(*models, layers=(), precision="float32", device="cpu"):
    return load_encoder(parse_feature_settings("whisper", models, layers, None), device, precision)


@pytest.fixture(scope="module")
def speech(demo_clips):
    return [load_audio(clip.path).samples for clip in demo_clips[::7]]


def assert_equals_transformers(model, layer, samples):
    encoder = Whisper([model], [[layer]]).requires_grad_(False)
    mel, _ = encoder.log_mels[0](torch.from_numpy(samples)[None])
    (ours,) = encoder.stacks[0](mel, torch.ones(1, 3000, dtype=torch.bool))
    inputs = WhisperFeatureExtractor()(samples, sampling_rate=16000, return_tensors="pt").input_features
    with torch.no_grad():
        states = WhisperModel.from_pretrained(model).encoder(inputs, output_hidden_states=True).hidden_states
    torch.testing.assert_close(mel.mT, inputs, atol=1e-4, rtol=0)
    torch.testing.assert_close(ours, states[layer], atol=2e-3, rtol=1e-3)


def test_at_30_seconds_the_encoder_equals_transformers(small_whisper, speech):
    assert_equals_transformers(small_whisper, 2, np.concatenate(speech)[:480_000])


def test_so_does_whisper_base_on_real_speech(real_data):
    files = sorted((real_data / "corpora" / "emodb").rglob("*.flac"))[:20]
    samples = np.concatenate([load_audio(str(file)).samples for file in files])[:480_000]
    assert_equals_transformers("openai/whisper-base", 4, samples)


@pytest.mark.parametrize("precision", ["float32", "auto"])
def test_neighbours_change_no_bit_of_a_vector(small_whisper, speech, precision):
    encode = load_whisper(small_whisper, precision=precision).encode_batch
    assert np.array_equal(encode(speech[:5])[3], encode([speech[3]], use_all_cores=True)[0])


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-5), ("auto", 0.05), ("bfloat16", 0.02)])
def test_every_precision_agrees_with_the_torch_module_at_any_length(small_whisper, speech, precision, tolerance):
    long = np.tile(np.concatenate(speech), 2)
    clips = [long[8000 : 8000 + length] for length in (1600, 1759, 1760, 16_161, 33_333, 480_000, 500_000)]
    expected = Whisper([small_whisper], [[]]).encode_batch(clips)
    np.testing.assert_allclose(
        load_whisper(small_whisper, precision=precision).encode_batch(clips), expected, atol=tolerance
    )


@pytest.mark.parametrize("sign", [1, -1])
def test_an_int8_product_of_the_largest_numbers_does_not_overflow(sign):
    """The rotation spreads the first channel of each group evenly, so every operand is at its limit."""
    firsts = torch.eye(16)[0].repeat(32)
    dense = Dense({"layer.weight": torch.stack([firsts, -firsts]), "layer.bias": torch.tensor([1, 2])}, "layer")
    with torch.no_grad():
        frames = sign * torch.stack([firsts, 1000 * firsts, 0 * firsts])[None]
        expected = dense(frames)
    graph = compile_module(Int8Dense(dense), {"frames": frames}, ["product"]).SerializeToString()
    np.testing.assert_allclose(create_session(graph, 1).run(None, {"frames": frames.numpy()})[0], expected, rtol=1e-5)


def test_the_default_arithmetic_moves_a_vector_far_less_than_clips_differ(real_data):
    clips = [load_audio(str(file)).samples for file in sorted((real_data / "corpora" / "emovo").rglob("*.flac"))[::49]]
    exact = np.array(Whisper(["openai/whisper-base"], [[]]).encode_batch(clips))
    quantized = np.array(load_whisper(precision="auto").encode_batch(clips))
    assert np.linalg.norm(quantized - exact) < 0.05 * np.linalg.norm(exact - exact.mean(0))


@pytest.mark.parametrize("gain", [1e-3, 0.37, 20])
def test_gain_and_a_constant_offset_change_nothing(small_whisper, speech, gain):
    vector, changed = load_whisper(small_whisper).encode_batch([speech[0], np.float32(gain) * (speech[0] + 0.01)])
    np.testing.assert_allclose(changed, vector, atol=1e-4)


def test_a_padded_batch_equals_its_clips_alone(small_whisper, speech):
    """The GPU's code path, on the CPU. The clips differ in length, silence, gain and DC offset."""
    encoder = Whisper([small_whisper], [[1, 3]])
    clips = [
        np.pad(clip[: len(clip) - 37 * index], 900 * (index % 3)) * (index + 1) + 0.01
        for index, clip in enumerate(speech[:9])
    ]
    expected = encoder.encode_batch(clips)
    encoder.max_batch_seconds = 100
    np.testing.assert_allclose(encoder.encode_batch(clips), expected, atol=1e-4)


def test_audio_past_the_window_is_heard(small_whisper, speech):
    long = np.tile(np.concatenate(speech), 2)[: 70 * 16000]
    changed = long.copy()
    changed[-5 * 16000 :] = np.random.default_rng(0).normal(0, 0.1, 5 * 16000)
    first, second = load_whisper(small_whisper).encode_batch([long, changed])
    assert 0.01 < np.abs(first - second).max() < 1


def test_a_long_clip_is_the_same_in_a_batch(small_whisper, speech):
    long, encoder = np.tile(np.concatenate(speech), 4)[: 130 * 16000], Whisper([small_whisper], [[2]])
    (expected,), encoder.max_batch_seconds = encoder.encode_batch([long]), 640
    np.testing.assert_allclose(encoder.encode_batch([speech[0], long, speech[1]])[1], expected, atol=1e-6)


def test_joined_encoders_and_layers_stand_side_by_side(small_whisper, speech):
    one, two = (Whisper([small_whisper], [[layer]]).encode_batch(speech[:1])[0] for layer in (1, 2))
    joined = load_whisper(small_whisper, small_whisper, layers=[2, 1]).encode_batch(speech[:1])[0]
    np.testing.assert_allclose(joined, np.concatenate([one, two, one, two]), atol=1e-5)


def test_wrong_models_and_layers_are_named(small_whisper, tmp_path):
    with pytest.raises(UsageError, match="layers 1 to 3"):
        load_whisper(small_whisper, layers=[4])
    with pytest.raises(UsageError, match="did you mean 'small'"):
        load_whisper("smal")
    (tmp_path / "config.json").write_text('{"model_type": "hubert"}')
    with pytest.raises(SertoolError, match="use --features hf:"):
        load_whisper(str(tmp_path))
