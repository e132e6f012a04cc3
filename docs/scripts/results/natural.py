"""False alarms on natural speech that is assumed calm.

python -m docs.scripts.results.natural calls HARPER_DATA DIRECTORY    writes the test calls, in stereo/ and mono/
python -m docs.scripts.results.natural table TITLE=PREDICTIONS...     writes the table
"""

import json
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import soundfile

from docs.scripts.results.pages import write_table
from sertool.formats.jsonlines import read_rows

NEGATIVE = {"anger", "disgust", "fear", "sadness"}
ROLES = "agent", "caller"


def write_test_calls(data_directory, output_directory):
    for metadata_path in sorted((data_directory / "metadata").iterdir()):
        if any(json.loads(metadata_path.read_bytes())[role]["speaker_id"] % 3 for role in ROLES):
            continue
        transcript, sides = json.loads((data_directory / "transcript" / metadata_path.name).read_bytes()), []
        for role in ROLES:
            samples, sample_rate = soundfile.read(data_directory / "audio" / role / f"{metadata_path.stem}.wav")
            # Each side has its own clock, and each turn has a time on both that and the conversation's.
            delays = [turn["offset_ms"] - turn["start_ms"] for turn in transcript if turn["speaker_role"] == role]
            delay = round(np.median(delays or [0]) * sample_rate / 1000)
            sides.append(np.concatenate([np.zeros(max(delay, 0)), samples[max(-delay, 0) :]]))
        call = np.zeros((max(map(len, sides)), 2))
        for channel, side in enumerate(sides):
            call[: len(side), channel] = side
        for name, samples in (("stereo", call), ("mono", call.mean(1))):
            (output_directory / name).mkdir(parents=True, exist_ok=True)
            soundfile.write(output_directory / name / f"{metadata_path.stem}.wav", samples, sample_rate)


def measure_false_alarms(path):
    seconds, has_anger = Counter(), []
    for _, _, row in read_rows([path]):
        has_anger.append(any(segment["prediction"] == "anger" for segment in row["segments"]))
        for segment in row["segments"]:
            seconds[segment["prediction"]] += segment["end"] - segment["start"]
    shares = np.array([seconds["neutral"], sum(seconds[name] for name in NEGATIVE)]) / seconds.total()
    return [len(has_anger), *(100 * shares).tolist(), 100 * float(np.mean(has_anger))]


if __name__ == "__main__":
    if sys.argv[1] == "calls":
        write_test_calls(*map(Path, sys.argv[2:]))
    else:
        pairs = [argument.split("=") for argument in sys.argv[2:]]
        header = ["speech", "recordings", "neutral, % of time", "negative, % of time", "recordings with anger, %"]
        write_table("natural", header, [[title, *measure_false_alarms(Path(path))] for title, path in pairs])
