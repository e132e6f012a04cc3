import os
import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


def run_sertool(*arguments, stdin=None, status=0, env=None, module="sertool", **options):
    """Run the real command, and check its exit status and that it showed no traceback."""
    done = subprocess.run(
        [sys.executable, "-m", module, *map(str, arguments)],
        input=stdin or "",
        capture_output=True,
        encoding="utf-8",
        env=os.environ | (env or {}),
        **options,
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == status, done.stderr
    return done


@pytest.fixture(scope="session")
def sertool():
    return run_sertool


@pytest.fixture(scope="session")
def shared_directory(tmp_path_factory):
    """One for all the xdist workers of this run."""
    directory = tmp_path_factory.getbasetemp()
    return directory.parent if "PYTEST_XDIST_WORKER" in os.environ else directory


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory, shared_directory):
    """The workers share their compiled encoders, each of which takes seconds."""
    (shared_directory / "graphs").mkdir(exist_ok=True)
    (cache_directory := tmp_path_factory.mktemp("cache")).joinpath("graphs").symlink_to(shared_directory / "graphs")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SERTOOL_CACHE", str(cache_directory))
        yield


@pytest.fixture(scope="session")
def real_data():
    """A folder that holds corpora/ and office-caltech-surf/, which may not be committed."""
    if not os.environ.get("SERTOOL_TEST_DATA"):
        pytest.skip("SERTOOL_TEST_DATA is not set")
    return Path(os.environ["SERTOOL_TEST_DATA"]).resolve()


@pytest.fixture(scope="session")
def demo_clips(private_cache):
    from sertool.steps.fetch import fetch

    return fetch(["demo"])


@pytest.fixture(scope="session")
def demo(tmp_path_factory, demo_clips):
    """A folder with the demo corpora's manifest, stats and logmel stores, and a model that never heard demo-c."""
    from sertool.formats.manifest import write_manifest
    from sertool.steps.featurize import featurize
    from sertool.steps.train import train

    folder = tmp_path_factory.mktemp("demo")
    write_manifest(demo_clips, folder / "demo.jsonl")
    featurize(demo_clips, folder / "stats.h5", "stats")
    featurize(demo_clips[::4], folder / "logmel.h5", "logmel")
    train([folder / "stats.h5"], folder / "model.safetensors", target="demo-c")
    return folder


@pytest.fixture(scope="session")
def small_whisper(shared_directory):
    """A directory with Whisper's architecture and random weights, so that no download is needed."""
    import torch
    from transformers import WhisperConfig, WhisperForConditionalGeneration

    torch.manual_seed(0)
    sizes = {"d_model": 64, "encoder_layers": 3, "encoder_attention_heads": 2, "encoder_ffn_dim": 128}
    decoder = {"decoder_layers": 1, "decoder_attention_heads": 2, "decoder_ffn_dim": 8}
    with FileLock(shared_directory / "whisper.lock"):
        if not (directory := shared_directory / "whisper").exists():
            WhisperForConditionalGeneration(WhisperConfig(**sizes, **decoder, init_std=0.1)).save_pretrained(directory)
    return str(directory)


@pytest.fixture(scope="session")
def spoken(demo_clips):
    """The demo clips with the highest speech probability throughout, as a substitute for real speech."""
    import numpy as np

    from sertool.audio.recording import load_audio
    from sertool.audio.vad import FRAME_SIZE, SileroVad

    def compute_speech_fraction(clip):
        samples = load_audio(clip.path).samples
        frames = samples[: len(samples) // FRAME_SIZE * FRAME_SIZE].reshape(-1, FRAME_SIZE)
        return np.mean(SileroVad().compute_probabilities(frames) > 0.8)

    return sorted(demo_clips[160:], key=compute_speech_fraction, reverse=True)[:8]


@pytest.fixture(scope="session")
def whisper_model(demo_clips, small_whisper, tmp_path_factory):
    """A folder with a store and a model on the small Whisper, with made-up ratings. It never heard demo-c."""
    from dataclasses import replace

    from sertool.steps.featurize import featurize
    from sertool.steps.train import train

    folder = tmp_path_factory.mktemp("whisper-model")
    arousal = {"anger": 5, "happiness": 4, "fear": 4, "disgust": 2, "sadness": 1}
    clips = [replace(clip, ratings={"arousal": arousal[clip.emotion]}) for clip in demo_clips[::2]]
    train(featurize(clips, folder / "store.h5", models=[small_whisper]), folder / "model.safetensors", target="demo-c")
    return folder
