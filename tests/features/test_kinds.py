import sys

import numpy as np
import pytest
import torch
import transformers
from torchaudio.transforms import MelSpectrogram

from sertool.errors import SertoolError
from sertool.features.catalogue import parse_feature_settings
from sertool.features.encoder import load_encoder
from sertool.features.level import fit_rms_normalizer, trim_silence
from sertool.features.pooling import compute_voicing_weights
from sertool.features.stats import compute_statistics

TIME = np.arange(24000) / 16000


def synthesize_vowel(pitch):
    return sum(np.sin(2 * np.pi * pitch * harmonic * TIME) / harmonic for harmonic in range(1, 9)).astype("f") / 4


def to_level(samples):
    return (samples - samples.mean()) / samples.std() * 0.05


def encode(kind, samples, layers=()):
    return load_encoder(parse_feature_settings(kind, (), layers, None), "cpu", "float32").encode_batch([samples])[0]


def test_logmel_is_torchaudios_for_the_whole_clip():
    samples = np.random.default_rng(0).normal(size=70 * 16000).astype("f")
    power = MelSpectrogram(16000, n_fft=1024, hop_length=256, n_mels=128)(torch.from_numpy(to_level(samples)))
    np.testing.assert_allclose(encode("logmel", samples), (power + 1e-4).log().T, atol=1e-3)
    assert encode("logmel", samples[:32000]).shape == (126, 128)


@pytest.mark.parametrize("pitch", [80, 125, 210, 390])
def test_stats_find_the_pitch_at_any_gain(pitch):
    assert 100 * 2 ** compute_statistics(synthesize_vowel(pitch))[0] == pytest.approx(pitch, rel=0.02)
    np.testing.assert_allclose(
        compute_statistics(synthesize_vowel(pitch) / 64), compute_statistics(synthesize_vowel(pitch)), atol=1e-4
    )


def test_a_click_gives_finite_stats():
    assert np.isfinite(compute_statistics(np.eye(1, 1600, 0, "f")[0])).all()


def test_a_long_clip_is_levelled_as_a_whole_and_in_any_part():
    samples = np.random.default_rng(0).normal(0.3, np.linspace(0.1, 2, 150 * 16000)).astype("f")
    np.testing.assert_allclose(fit_rms_normalizer(samples)(samples[-999:]), to_level(samples)[-999:], atol=1e-6)


def test_silence_is_trimmed_to_a_margin():
    assert len(trim_silence(np.pad(synthesize_vowel(100), 16000))) == len(TIME) + 1600


@pytest.mark.parametrize(("family", "stable"), [("Wav2Vec2", False), ("Hubert", True), ("WavLM", False)])
def test_a_cut_wav2vec_model_gives_the_whole_models_layer(tmp_path, family, stable):
    sizes = {"hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 2, "intermediate_size": 32}
    config = getattr(transformers, f"{family}Config")(**sizes, conv_dim=[16] * 7, do_stable_layer_norm=stable)
    model = getattr(transformers, f"{family}Model")(config).eval().requires_grad_(False)
    model.encoder.layer_norm.weight.uniform_(0.5, 2)
    model.save_pretrained(tmp_path)
    samples = torch.from_numpy(to_level(synthesize_vowel(150)) / 0.05)[None]
    frames = torch.layer_norm(model(samples, output_hidden_states=True).hidden_states[2][0], [32])
    weights = compute_voicing_weights(torch.adaptive_avg_pool1d(samples**2, len(frames)))[0]
    np.testing.assert_allclose(
        encode(f"hf:{tmp_path}", synthesize_vowel(150), [2]), weights @ frames / weights.sum(), atol=1e-4
    )


def test_a_cut_w2v_bert_gives_the_whole_models_layer(tmp_path):
    sizes = {"hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 2, "intermediate_size": 32}
    model = transformers.Wav2Vec2BertModel(transformers.Wav2Vec2BertConfig(**sizes)).eval().requires_grad_(False)
    filterbank = transformers.SeamlessM4TFeatureExtractor()
    for part in (model, filterbank):
        part.save_pretrained(tmp_path)
    samples = to_level(synthesize_vowel(150) + np.random.default_rng(0).normal(0, 0.01, len(TIME)).astype("f"))
    inputs = filterbank(samples, sampling_rate=16000, return_tensors="pt")
    frames = torch.layer_norm(model(**inputs, output_hidden_states=True).hidden_states[2][0], [32])
    weights = compute_voicing_weights(torch.adaptive_avg_pool1d(torch.from_numpy(samples)[None] ** 2, len(frames)))[0]
    np.testing.assert_allclose(encode(f"hf:{tmp_path}", samples, [2]), weights @ frames / weights.sum(), atol=1e-3)


def test_opensmile_sets_have_their_published_sizes_and_full_scale_does_not_wrap():
    pytest.importorskip("opensmile")
    loud = np.clip(4 * synthesize_vowel(150), -1, 1)
    assert encode("egemaps", loud).shape == (88,) and encode("is10", loud).shape == (1582,)
    np.testing.assert_array_equal(encode("is10", loud), encode("is10", np.minimum(loud, 32767 / 32768)))


def test_without_opensmile_the_message_gives_the_extra_and_the_licence(monkeypatch):
    monkeypatch.setitem(sys.modules, "opensmile", None)
    with pytest.raises(SertoolError, match=r"sertool\[opensmile\].*pip install.*research only"):
        encode("is10", synthesize_vowel(150))
