import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

from sertool import process_pool
from sertool.audio.augment import Augmenter
from sertool.audio.recording import load_audio
from sertool.audio.simulate import SIMULATIONS
from sertool.errors import SertoolError, UsageError
from sertool.formats.manifest import Clip, write_manifest
from sertool.steps.augment import augment


def audio_of(clips):
    return {clip.id: Path(clip.path).read_bytes() for clip in clips}


def test_a_seed_gives_the_same_audio_in_any_order_on_any_number_of_workers(demo_clips, tmp_path, monkeypatch):
    options = {"transforms": ["stretch", "shift", "pitch", "noise"], "copies": 2, "only": True}
    first = audio_of(augment(demo_clips[:10], tmp_path / "a", **options))
    monkeypatch.setattr(process_pool, "core_count", lambda: 1)
    assert audio_of(augment(demo_clips[:10][::-1], tmp_path / "b", **options)) == first
    other = audio_of(augment(demo_clips[:10], tmp_path / "a", seed=1, **options))
    assert len({*first.values(), *other.values()}) == len(first | other) == 40


def test_a_copy_keeps_its_parents_speaker_and_label(demo_clips, tmp_path):
    original, copy = augment(demo_clips[:1], tmp_path)
    assert original == demo_clips[0] and copy.parent == original.id
    assert (copy.speaker_id, copy.emotion, copy.synthetic) == (original.speaker_id, original.emotion, True)


@pytest.mark.parametrize(
    "name", ["stretch", "shift", "pitch", "noise", "band", "gain", "recorded room", "background", *SIMULATIONS]
)
def test_each_transform_changes_a_loud_clip_without_clipping(demo_clips, tmp_path, name):
    noise = np.random.default_rng(0).normal(size=8000) * np.exp(-np.arange(8000) / 2000) / 5
    soundfile.write(tmp_path / "noise.wav", noise, 16000)
    samples = load_audio(demo_clips[0].path).samples
    samples /= np.abs(samples).max()
    for seed in range(4):
        copy, applied = Augmenter((name,), *[(str(tmp_path / "noise.wav"),)] * 2)(samples, seed)
        assert applied == [name] and np.abs(copy).max() < 0.9901
        if name == "stretch":
            assert 0.79 < len(samples) / len(copy) < 1.26 and len(copy) != len(samples)
        elif name in ("voice", "room"):
            assert len(copy) != len(samples)
        else:
            assert np.abs(copy - samples).max() > 0.011


def test_bad_choices_are_refused(demo_clips, tmp_path):
    with pytest.raises(UsageError, match="did you mean 'stretch'"):
        augment(demo_clips[:1], tmp_path, transforms=["strech"])
    with pytest.raises(SertoolError, match="no audio files"):
        augment(demo_clips[:1], tmp_path, noise_folder=tmp_path)
    soundfile.write(tmp_path / "hush.wav", np.zeros(8000), 16000)
    with pytest.raises(SertoolError, match="hush.wav: silent"):
        augment(demo_clips[:1], tmp_path, noise_folder=tmp_path)


@pytest.mark.parametrize("name", ["noise.au", "noise.sph"])
def test_noise_may_be_in_any_format(demo_clips, tmp_path, name):
    soundfile.write(
        tmp_path / name, np.random.default_rng(0).normal(0, 0.1, 8000), 8000, format="AU" if "au" in name else "NIST"
    )
    copies = augment(demo_clips[:4], tmp_path / "copies", transforms=["gain"], noise_folder=tmp_path, only=True)
    assert any("background" in clip.extra["transforms"] for clip in copies)


def test_a_telephone_passes_only_its_band_and_a_room_leaves_a_tail():
    random = np.random.default_rng(0)
    noise, click = random.normal(size=16000).astype("f"), np.eye(1, 16000, dtype="f")[0]
    spectrum = np.abs(np.fft.rfft(SIMULATIONS["telephone"](noise, random))) ** 2
    assert spectrum[4200:].sum() < 1e-4 * spectrum[500:3000].sum()
    response = SIMULATIONS["room"](click, random)
    assert response[0] == pytest.approx(1) and 10**-1.2 < np.square(response[1:]).sum() < 10**0.3


def test_a_threaded_script_without_a_main_guard_runs_once_and_is_not_forked(demo_clips, tmp_path):
    (tmp_path / "script.py").write_text(
        "import os, threading\n"
        "from sertool.steps.augment import augment\n"
        "threading.Thread(target=threading.Event().wait, daemon=True).start()\n"
        "os.register_at_fork(before=lambda: print('forked'))\n"
        f"print(len(augment({demo_clips[0].path!r}, {str(tmp_path)!r})))\n"
    )
    done = subprocess.run([sys.executable, tmp_path / "script.py"], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("2\n", "")


def test_the_command_warns_of_a_long_clip_and_leaves_no_temporary_file(tmp_path, sertool):
    soundfile.write(tmp_path / "long.wav", np.random.default_rng(0).normal(0, 0.1, 61 * 16000), 16000)
    write_manifest([Clip("long", str(tmp_path / "long.wav"))], tmp_path / "clips.jsonl")
    (tmp_path / "tmp").mkdir()
    arguments = [tmp_path / "clips.jsonl", "--transforms", "gain", "--out-dir", tmp_path / "copies"]
    warning, _ = sertool("augment", *arguments, env={"TMPDIR": str(tmp_path / "tmp")}).stderr.splitlines()
    assert warning.startswith("sertool: ") and "over a minute long" in warning
    assert not list((tmp_path / "tmp").iterdir())
