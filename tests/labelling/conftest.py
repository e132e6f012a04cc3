import json

import numpy as np
import pytest
import soundfile

from tests.recordings import SAMPLE_RATE


@pytest.fixture
def write_predictions(tmp_path):
    """Writes one recording of noise for each name, and a prediction file with 1 s segments that alternate speakers."""

    def write(names=("a.wav", "b.wav"), segment_count=2, seconds=1, **segment_fields):
        random, rows = np.random.default_rng(0), []
        (directory := tmp_path / "calls").mkdir(exist_ok=True)
        for name in names:
            with (directory / name).open("wb") as file:
                samples = random.uniform(-0.1, 0.1, segment_count * seconds * SAMPLE_RATE)
                soundfile.write(file, samples, SAMPLE_RATE, format="WAV")
            segments = []
            for index, anger in enumerate(random.uniform(0.6, 1, segment_count).round(6).tolist()):
                span = {"start": float(index * seconds), "end": float((index + 1) * seconds), "channel": None}
                outputs = {"prediction": "anger", "scores": {"anger": anger, "neutral": 1 - anger}}
                segments.append(span | outputs | {"speaker": f"SPEAKER_0{index % 2}"} | segment_fields)
            rows.append({"path": str(directory / name), "prediction": "anger", "segments": segments})
        (path := tmp_path / "calls.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        return path

    return write
