"""Encoders in the forms that they are published in."""

import shutil
import sys
import threading

import huggingface_hub
import numpy as np
import pytest
import torch
import transformers

from sertool import hub
from sertool.errors import SertoolError
from sertool.features import logmel
from sertool.features.whisper import Whisper
from tests.features.test_kinds import encode, synthesize_vowel
from tests.features.test_whisper import load_whisper


@pytest.fixture
def wav2vec(tmp_path):
    sizes = {"hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 2, "intermediate_size": 32}
    model = transformers.Wav2Vec2Model(transformers.Wav2Vec2Config(**sizes, conv_dim=[16] * 7))
    model.config.save_pretrained(tmp_path)
    return model


def test_weights_under_another_prefix_are_an_error(wav2vec, tmp_path):
    torch.save(
        {f"backbone.{name}": value for name, value in wav2vec.state_dict().items()}, tmp_path / "pytorch_model.bin"
    )
    with pytest.raises(SertoolError, match="weights are missing, or have other names"):
        encode(f"hf:{tmp_path}", synthesize_vowel(150))


def test_an_old_checkpoint_on_the_hub_is_loaded_from_its_folder_with_no_conversion(wav2vec, tmp_path, monkeypatch):
    torch.save(wav2vec.state_dict(), tmp_path / "pytorch_model.bin")

    def cached(_, name, revision):
        return str(tmp_path / name) if (tmp_path / name).exists() else None

    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", cached)
    assert np.array_equal(
        encode("hf:owner/model", synthesize_vowel(150)), encode(f"hf:{tmp_path}", synthesize_vowel(150))
    )
    assert not any("conversion" in thread.name for thread in threading.enumerate())


def test_a_sharded_whisper_equals_the_whole(small_whisper, tmp_path):
    transformers.WhisperModel.from_pretrained(small_whisper).save_pretrained(tmp_path, max_shard_size="300KB")
    assert not (tmp_path / "model.safetensors").exists()
    assert np.array_equal(
        *(Whisper([model], [[2]]).encode_batch([synthesize_vowel(150)]) for model in (small_whisper, str(tmp_path)))
    )
    (empty := tmp_path / "empty").mkdir()
    shutil.copy(tmp_path / "config.json", empty)
    with pytest.raises(SertoolError, match="has no model.safetensors"):
        load_whisper(str(empty))


def test_the_default_encoder_is_asked_for_at_its_pinned_revision(monkeypatch):
    asked = []
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_, revision: asked.append(revision))
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda *_, revision, **__: asked.append(revision) or "file")
    hub.model_file("openai/whisper-base", "config.json")
    assert asked == ["e37978b90ca9030d5170a5c07aadb050351a65bb"] * 2


def test_logmel_needs_torchaudio_only_on_a_gpu_and_then_says_so(monkeypatch):
    samples = np.random.default_rng(0).normal(size=9000).astype("f")
    np.testing.assert_allclose(
        logmel._build_numpy_transform()(samples), logmel._build_torchaudio_transform("cpu")(samples), rtol=1e-3
    )
    monkeypatch.setitem(sys.modules, "torchaudio.transforms", None)
    assert encode("logmel", synthesize_vowel(150)).shape == (94, 128)
    with pytest.raises(SertoolError, match="logmel on cuda needs a torchaudio built for torch"):
        logmel.build_encoder({}, "cuda", "auto")


def test_the_encoders_gradient_is_its_finite_difference(small_whisper):
    encoder, random = Whisper([small_whisper], [[2]]), np.random.default_rng(0)
    samples, step = (torch.tensor(random.normal(size=4000), dtype=torch.float32) for _ in range(2))
    encoder(samples.requires_grad_())[5].backward()
    with torch.no_grad():
        difference = (encoder(samples + 0.002 * step) - encoder(samples - 0.002 * step))[5] / 0.004
    assert float(samples.grad @ step) == pytest.approx(float(difference), rel=0.05)


def test_the_attention_mask_is_contiguous_as_cudas_fused_kernels_need(small_whisper, monkeypatch):
    strides, attend = [], torch.nn.functional.scaled_dot_product_attention
    monkeypatch.setattr(
        torch.nn.functional,
        "scaled_dot_product_attention",
        lambda *given: strides.append(given[3].stride(-1)) or attend(*given),
    )
    Whisper([small_whisper], [[2]]).forward_padded(torch.randn(2, 4000), torch.tensor([4000, 3000]))
    assert set(strides) == {1}
