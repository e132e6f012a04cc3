from collections import Counter
from pathlib import Path

import numpy as np

from sertool.audio.recording import load_audio
from sertool.audio.stream import SAMPLE_RATE
from sertool.formats.emotions import THESIS_EMOTIONS
from sertool.steps.fetch import fetch


def test_demo_corpora_are_distinct_usable_and_marked(mirror):
    clips = fetch(["demo"])
    assert Counter(clip.corpus for clip in clips) == {"demo-a": 80, "demo-b": 80, "demo-c": 80}
    assert set(Counter((clip.speaker_id, clip.emotion) for clip in clips).values()) == {4}
    assert {clip.emotion for clip in clips} == set(THESIS_EMOTIONS)
    assert all(clip.synthetic for clip in clips)
    assert not mirror.requests
    audio = {clip: load_audio(clip.path) for clip in clips}
    assert len({heard.audio_hash for heard in audio.values()}) == len(clips)
    assert all(SAMPLE_RATE <= len(heard.samples) <= 2 * SAMPLE_RATE for heard in audio.values())

    def energy_below(hertz, corpus, emotion):
        chosen = [audio[clip].samples for clip in clips if (clip.corpus, clip.emotion) == (corpus, emotion)]
        spectra = np.abs([np.fft.rfft(samples[:SAMPLE_RATE]) for samples in chosen]) ** 2
        return np.mean(spectra[:, :hertz].sum(axis=1) / spectra.sum(axis=1))

    assert energy_below(500, "demo-a", "sadness") > 1.3 * energy_below(500, "demo-a", "anger")
    assert energy_below(200, "demo-a", "sadness") > 3 * energy_below(200, "demo-b", "sadness")


def test_demo_is_the_same_in_every_cache(tmp_path, monkeypatch):
    first = [Path(clip.path).read_bytes() for clip in fetch(["demo-b"])]
    monkeypatch.setenv("SERTOOL_CACHE", str(tmp_path))
    assert [Path(clip.path).read_bytes() for clip in fetch(["demo-b"])] == first
