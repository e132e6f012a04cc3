"""Test recordings in poor conditions, made with fixed recipes that are not those of training.

python -m docs.scripts.results.conditions poor SOUNDS DIRECTORY < MANIFEST    prints the manifest of the degraded clips
python -m docs.scripts.results.conditions calls SOUNDS DIRECTORY < MANIFEST   prints where each call's turns are

SOUNDS holds real recordings, in noise/ and music/.
"""

import sys
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import soundfile
import soxr
from scipy import signal

from sertool.audio.files import find_audio_files
from sertool.audio.recording import load_audio
from sertool.audio.stream import SAMPLE_RATE
from sertool.formats.jsonlines import write_rows
from sertool.formats.manifest import read_manifests, write_manifest

CALLS, TURNS, MUSIC_SECONDS = 40, 12, 8
RANDOM = np.random.default_rng(0)


def unit(samples, decibels=0):
    return samples / samples.std() * 10 ** (decibels / 20)


def piece_of(sounds, length):
    sound = sounds[RANDOM.integers(len(sounds))]
    return sound.take(RANDOM.integers(len(sound)) + np.arange(length), mode="wrap")


def save(path, samples, telephone=False):
    if telephone:
        band = signal.butter(6, (300, 3400), "bandpass", fs=SAMPLE_RATE, output="sos")
        samples = soxr.resample(
            signal.sosfilt(band, samples + unit(RANDOM.normal(size=samples.shape), -30), 0), SAMPLE_RATE, 8000
        )
    soundfile.write(path, samples / np.abs(samples).max() * 0.7, *((8000, "ULAW") if telephone else (SAMPLE_RATE,)))
    return str(path.absolute())


def reverberant(speech):
    echoes = RANDOM.normal(size=int(0.6 * SAMPLE_RATE)) * np.logspace(0, -3, int(0.6 * SAMPLE_RATE))
    echoes = np.convolve(echoes, np.hanning(4))
    return signal.fftconvolve(speech, np.concatenate([[1], np.zeros(79), echoes / np.linalg.norm(echoes)]))[
        : len(speech) + 1600
    ]


def poor(clips, noises, folder):
    for number, clip in enumerate(clips):
        speech = unit(load_audio(clip.path).samples)
        versions = {
            "phone": speech,
            "noise": speech + unit(piece_of(noises, len(speech)), -10),
            "room": reverberant(speech),
        }
        for name, samples in versions.items():
            path = save(folder / f"{number}-{name}.wav", samples, telephone=name == "phone")
            yield replace(clip, id=f"{clip.id}+{name}", path=path, extra={"condition": name})


def calls(clips, music, folder):
    """Hold music and a calm agent on channel 1. On channel 2 a customer, who ends every other call angry."""
    takes = defaultdict(list)
    for clip in clips:
        takes[clip.speaker_id, clip.emotion].append(clip.path)
    voices = sorted(
        {
            clip.speaker_id
            for clip in clips
            if min(len(takes[clip.speaker_id, name]) for name in ("neutral", "anger")) > 2
        }
    )
    for number in range(CALLS):
        speakers, turns = RANDOM.choice(voices, 2, replace=False), []
        parts = [np.outer(unit(piece_of(music, MUSIC_SECONDS * SAMPLE_RATE), -4), [1, 0])]
        for turn in range(TURNS):
            side, emotion = turn % 2, "anger" if number % 2 and turn % 2 and turn > TURNS / 2 else "neutral"
            speech = unit(load_audio(RANDOM.choice(takes[speakers[side], emotion])).samples, RANDOM.uniform(-4, 4))
            parts += [
                np.zeros((int(RANDOM.uniform(0.3, 1.2) * SAMPLE_RATE), 2)),
                np.outer(speech, np.roll([1, 0.01], side)),
            ]
            end = sum(map(len, parts)) / SAMPLE_RATE
            turns.append(
                {"channel": side + 1, "start": end - len(speech) / SAMPLE_RATE, "end": end, "emotion": emotion}
            )
        yield {"path": save(folder / f"call-{number:02}.wav", np.concatenate(parts), telephone=True), "turns": turns}


if __name__ == "__main__":
    kind, sounds, folder = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])
    folder.mkdir(parents=True, exist_ok=True)
    others = [
        load_audio(str(path)).samples for path in find_audio_files(sounds / ("noise" if kind == "poor" else "music"))
    ]
    if kind == "poor":
        write_manifest(poor(read_manifests([]), others, folder))
    else:
        write_rows(calls(read_manifests([]), others, folder))
