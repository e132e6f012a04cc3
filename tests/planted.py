"""Stores of made-up vectors, in which classes, corpora and speakers each add a known offset."""

import hashlib

import numpy as np

from sertool.formats.emotions import THESIS_EMOTIONS
from sertool.formats.manifest import Clip
from sertool.formats.store import Store, write_store


def planted_store(corpora="abc", speakers=4, takes=4, width=24, shift=0.5, noise=1.0, seed=0):
    random = np.random.default_rng(seed)
    means, clips, vectors = 0.6 * random.normal(size=(5, width)), [], []
    for corpus in corpora:
        channel = shift * random.normal(size=width)
        for speaker in range(speakers):
            voice = channel + shift / 2 * random.normal(size=width)
            for number in range(5 * takes):
                name = f"{corpus}/{speaker}-{number:03}"
                clips.append(Clip(name, f"/{name}.wav", corpus, str(speaker), THESIS_EMOTIONS[number % 5]))
                vectors.append(means[number % 5] + voice + noise * random.normal(size=width))
    hashes = [hashlib.md5(clip.id.encode()).hexdigest() for clip in clips]
    return Store({"kind": "import", "dimensions": width}, clips, hashes, np.array(vectors, np.float32))


def save(store, path):
    write_store(path, store.settings, store.clips, store.hashes, [row.shape for row in store.features], store.features)
    return path


def scores_of(rows):
    return {row["id"]: list(row["scores"].values()) for row in rows}


def accuracy(rows):
    return np.mean([row["prediction"] == row["emotion"] for row in rows])
