"""The cache of compiled encoders."""

import shutil

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from sertool.formats.cache import cache_folder
from tests.features.test_kinds import synthesize_vowel
from tests.features.test_whisper import load_whisper


@pytest.fixture
def model(small_whisper, tmp_path, monkeypatch):
    monkeypatch.setenv("SERTOOL_CACHE", str(tmp_path / "cache"))
    return shutil.copytree(small_whisper, tmp_path / "whisper")


def encode_vowel(model):
    return load_whisper(str(model), layers=[1]).encode_batch([synthesize_vowel(150)])[0]


def test_a_second_run_imports_no_torch(sertool, whisper_model, spoken):
    arguments = "predict", "-m", whisper_model / "model.safetensors", spoken[0].path, "--device", "cpu"
    first, second = sertool(*arguments), sertool(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"})
    modules = {line.split("|")[-1].strip() for line in second.stderr.splitlines()}
    assert first.stdout == second.stdout and "onnxruntime" in modules and "torch" not in modules


def test_a_damaged_graph_or_changed_weights_are_compiled_again(model):
    expected = encode_vowel(model)
    (graph,) = (cache_folder() / "graphs").iterdir()
    graph.write_bytes(graph.read_bytes()[:1000])
    assert np.array_equal(encode_vowel(model), expected)
    weights = load_file(model / "model.safetensors")
    save_file({name: -array for name, array in weights.items()}, model / "model.safetensors")
    assert not np.allclose(encode_vowel(model), expected, atol=0.1)


def test_an_unwritable_cache_costs_only_time(model, caplog):
    cache_folder().touch()  # a file, so that even root cannot create the directory
    assert np.isfinite(encode_vowel(model)).all() and "set SERTOOL_CACHE" in caplog.text
