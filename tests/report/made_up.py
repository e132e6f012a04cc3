"""Prediction rows with a known accuracy, made without a model."""

import json
import random
from dataclasses import asdict

import numpy as np

from sertool.formats.emotions import THESIS_EMOTIONS
from sertool.formats.manifest import Clip
from sertool.formats.predictions import Run
from sertool.inference.results import build_prediction, build_row

CORPORA = {"cremad": 40, "emodb": 10, "emovo": 6, "ravdess": 24, "tess": 2}


def run_rows(corpus="ravdess", skill=0.5, speakers=6, clips=60, classes=THESIS_EMOTIONS, **run):
    """One run on one corpus. Speakers differ in how easy they are."""
    run = {"method": "erm", "features": "stats", "sources": ["cremad"], "seed": 0, "used_target_audio": False} | run
    run = asdict(Run(**run))
    chance = random.Random(f"{corpus}{run}")
    rows = []
    for number in range(clips):
        speaker, truth = number // len(classes) % speakers, number % len(classes)
        right = chance.random() < skill * (0.7 + 0.6 * speaker / speakers) or skill == 1
        chosen = truth if right else chance.randrange(len(classes))
        sure = chance.uniform(0.55, 0.95)
        scores = [sure if index == chosen else (1 - sure) / (len(classes) - 1) for index in range(len(classes))]
        name, gender = f"{corpus}/{number:07}", ("female", "male")[speaker % 2]
        clip = Clip(name, f"/corpora/{name}.wav", corpus, f"s{speaker:02}", classes[truth], gender=gender)
        rows.append(build_row(clip, build_prediction(classes, np.array(scores), (), np.empty(0)), run))
    return rows


def extras(corpora, clips=40, subspace=False, seed=0):
    """A curve and a map, for the first row of a run."""
    chance = random.Random(seed)
    steps = range(10, 210, 10)
    falling = [1.6 * 0.99**step + chance.random() / 10 for step in steps]
    rising = [70 - 25 * loss for loss in falling]
    curve = {"objective": falling} if subspace else {"step": [*steps], "loss": falling, "validation_uar": rising}
    places = [(number % len(corpora), number // len(corpora) % 5) for number in range(clips)]

    def vectors(by_corpus):
        return [
            [chance.gauss(by_corpus * (axis == corpus) + 3 * (axis == 8 + emotion), 1) for axis in range(16)]
            for corpus, emotion in places
        ]

    labels = {"corpus": [corpora[at] for at, _ in places], "emotion": [THESIS_EMOTIONS[at] for _, at in places]}
    return {"curve": curve, "map": labels | {"before": vectors(7), "after": vectors(1)}}


def sweep_rows(methods=("erm", "mldg", "rsc", "utcl"), corpora=CORPORA, seeds=5, clips=60, mapped=0):
    """Leave one corpus out."""
    for place, method in enumerate(methods):
        for corpus, speakers in corpora.items():
            for seed in range(seeds):
                run = {"method": method, "seed": seed, "used_target_audio": method == "utcl", "target": corpus}
                run |= {"sources": sorted(set(corpora) - {corpus}), "protocol": "corpus", "scenario": corpus}
                rows = run_rows(corpus, 0.25 + 0.04 * place + 0.04 * len(corpus), speakers, clips, **run)
                if mapped:
                    extra = extras([*corpora], mapped, method == "utcl", f"{method}{corpus}{seed}")
                    rows[0] |= extra if seed == 0 else {"curve": extra["curve"]}
                yield from rows


def as_text(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


HEARD = ("anger", "happiness", "neutral", "sadness")


def segment(start, end, prediction, sure=0.7, channel=None, **ratings):
    scores = {name: sure if name == prediction else round((1 - sure) / 3, 6) for name in HEARD}
    row = {"start": start, "end": end, "channel": channel, "prediction": prediction, "scores": scores}
    return row | ({"ratings": ratings} if ratings else {})


def recording(path, segments, duration=60, **fields):
    """What `predict` says of one file."""
    first = segments[0] if segments else {"prediction": None, "scores": None}
    row = {"id": path, "path": path, "emotion": None, "prediction": first["prediction"], "scores": first["scores"]}
    silent = {} if segments or "error" in fields else {"no_speech": True}
    return row | {"segments": segments, "duration": duration, "run": {"method": "erm"}} | silent | fields


def call(path, duration):
    """Two channels that take turns, in moods that last a while."""
    chance, segments, time, moods = random.Random(path), [], 1, {1: "neutral", 2: "neutral"}
    while (end := time + chance.uniform(1, 7)) < duration:
        channel = chance.choice((1, 2))
        if chance.random() < 0.2:
            moods[channel] = chance.choices(HEARD, (3 * (channel == 2), 1, 5, 1))[0]
        arousal, valence = {"anger": (8, 2), "happiness": (7, 8), "neutral": (4, 5), "sadness": (2, 3)}[moods[channel]]
        ratings = {"arousal": chance.gauss(arousal, 0.5) / 10, "valence": chance.gauss(valence, 0.5) / 10}
        segments.append(segment(time, end, moods[channel], chance.uniform(0.4, 0.95), channel, **ratings))
        time = end + chance.expovariate(1)
    return recording(path, segments, duration)
