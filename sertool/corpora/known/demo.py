"""Three small synthetic corpora. They show that a pipe runs; their scores say nothing about real speech."""

from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

from sertool.audio.stream import SAMPLE_RATE
from sertool.corpora.cached_folders import cached_folder
from sertool.corpora.catalogue import DEMO_NAMES
from sertool.formats.manifest import Clip

_EDITION = 1  # part of the cached folder's name: raise it when the sound changes
_TAKES = 4


class Prosody(NamedTuple):
    pitch: float  # times the speaker's own
    glide: float  # octaves from the start to the end
    accent: float  # octaves between syllables
    tremor: float  # octaves
    pace: float  # syllables a second
    tilt: float  # how fast the harmonics fade: a pressed voice is low
    breath: float


class Channel(NamedTuple):
    pitch: float
    tract: float  # scales the formants
    low_hz: float
    high_hz: float
    noise: float
    echo: float


_PROSODY = {
    "anger": Prosody(1.35, -0.35, 0.14, 0.005, 5.5, 0.3, 0.03),
    "disgust": Prosody(0.90, -0.45, 0.12, 0.010, 3.2, 0.7, 0.08),
    "fear": Prosody(1.70, 0.10, 0.04, 0.060, 6.5, 1.1, 0.20),
    "happiness": Prosody(1.45, 0.45, 0.25, 0.005, 4.5, 0.7, 0.03),
    "sadness": Prosody(0.85, -0.10, 0.02, 0.015, 2.4, 1.5, 0.15),
}
_CHANNELS = (
    Channel(1.00, 1.00, 60, 7500, 0.002, 0.0),  # a studio
    Channel(1.08, 1.05, 280, 3400, 0.008, 0.0),  # a telephone
    Channel(0.93, 0.95, 100, 5500, 0.012, 0.35),  # a room
)
_SPEAKERS = {"f1": ("female", 200), "f2": ("female", 175), "m1": ("male", 115), "m2": ("male", 135)}
_VOWEL_FORMANTS = np.array(
    [(730, 1090, 2440), (530, 1840, 2480), (300, 2250, 3000), (570, 840, 2410), (320, 870, 2240)]
)
DEMO_CLIPS = len(_SPEAKERS) * len(_PROSODY) * _TAKES


def demo_folder_name(name: str) -> str:
    return f"{name}.v{_EDITION}"


def import_demo(name: str) -> list[Clip]:
    takes = list(product(_SPEAKERS, _PROSODY, range(1, _TAKES + 1)))
    corpus_number = DEMO_NAMES.index(name)

    def generate(draft: Path) -> None:
        for number, (speaker, emotion, take) in enumerate(takes):
            random = np.random.default_rng((corpus_number, number))
            channel = _CHANNELS[corpus_number]
            speech = _speak(_SPEAKERS[speaker][1], _PROSODY[emotion], channel, random)
            soundfile.write(draft / f"{speaker}_{emotion}_{take}.wav", _record(speech, channel, random), SAMPLE_RATE)

    folder = cached_folder(demo_folder_name(name), generate)
    return [
        Clip(
            id=f"{name}/{speaker}_{emotion}_{take}",
            path=str(folder / f"{speaker}_{emotion}_{take}.wav"),
            corpus=name,
            speaker=speaker,
            emotion=emotion,
            gender=_SPEAKERS[speaker][0],
            synthetic=True,
        )
        for speaker, emotion, take in takes
    ]


def _speak(own_pitch: float, typical: Prosody, channel: Channel, random: np.random.Generator) -> np.ndarray:
    """A row of vowels: glottal pulses and breath, through each vowel's formants."""
    prosody = Prosody(*(np.array(typical) * random.normal(1, 0.08, len(typical))))
    length = 160 * int(random.integers(100, 201))  # 1 to 2 s, in sizes that the FFT is quick on
    time = np.arange(length) / SAMPLE_RATE
    syllables = max(2, round(prosody.pace * time[-1]))
    progress = time / time[-1]
    accents = np.interp(progress, np.linspace(0, 1, syllables), random.normal(0, prosody.accent, syllables))
    octaves = prosody.glide * (progress - 0.5) + accents + prosody.tremor * np.sin(2 * np.pi * 8 * time)
    cycles = np.cumsum(own_pitch * channel.pitch * prosody.pitch * 2**octaves) / SAMPLE_RATE
    pulses = np.diff(cycles % 1, prepend=0)
    source = pulses + 0.3 * prosody.breath * random.standard_normal(length)
    tract = channel.tract * (own_pitch / 130) ** 0.3
    hertz = np.fft.rfftfreq(16384, 1 / SAMPLE_RATE)
    vowels = []
    for piece in np.array_split(source, syllables):
        formants = tract * random.choice(_VOWEL_FORMANTS)[:, None]
        shape = (1 / np.hypot(1, (hertz - formants) / 70)).sum(axis=0) / (1 + hertz / 300) ** prosody.tilt
        vowel = np.fft.irfft(np.fft.rfft(piece, 16384) * shape)[: len(piece)]
        vowels.append(vowel * np.hanning(len(piece)) ** 0.7 * random.uniform(0.6, 1))
    return np.concatenate(vowels)


def _record(speech: np.ndarray, channel: Channel, random: np.random.Generator) -> np.ndarray:
    hertz = np.fft.rfftfreq(len(speech), 1 / SAMPLE_RATE)
    band = (1 - 1 / (1 + (hertz / channel.low_hz) ** 4)) / (1 + (hertz / channel.high_hz) ** 8)
    echo = 1 + channel.echo * np.exp(-2j * np.pi * hertz * 0.031)
    heard = np.fft.irfft(np.fft.rfft(speech) * band * echo)
    heard = heard / np.abs(heard).max() + channel.noise * random.standard_normal(len(heard))
    return heard * random.uniform(0.3, 0.8)
