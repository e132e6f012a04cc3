"""From audio to a score on SC1, against nkululeko with Whisper and an SVM."""

import csv
import json
import os
import re
import shlex
from pathlib import Path

from sertool.formats.emotions import THESIS_EMOTIONS

EXPERIMENT = f"""
[EXP]
root = ./
name = out
[DATA]
databases = ['train', 'test']
train = ./train.csv
train.type = csv
train.absolute_path = True
train.split_strategy = train
test = ./test.csv
test.type = csv
test.absolute_path = True
test.split_strategy = test
target = emotion
labels = {list(THESIS_EMOTIONS)}
[FEATS]
type = ['whisper']
scale = standard
[MODEL]
type = svm
"""


def run(bench):
    keep = f"""grep -E '"emotion": "({"|".join(THESIS_EMOTIONS)})"'"""
    ours = bench.shell(
        f"""sertool fetch -q cremad tess ravdess --from "$CORPORA" | {keep} | tee clips.jsonl |
        sertool featurize -q -o out.h5 | sertool train -q --target ravdess -o out.safetensors |
        sertool eval -q out.h5 | sertool report -q -o report.json"""
    )
    rows = [json.loads(line) for line in (bench.scratch / "clips.jsonl").read_text().splitlines()]
    print(f"SC1, {len(rows)} clips: {ours}, UAR {json.loads((bench.scratch / 'report.json').read_text())['uar']:.1f}")
    if not os.environ.get("NKULULEKO"):
        return
    for name, is_target in (("train", False), ("test", True)):
        with (bench.scratch / f"{name}.csv").open("w", newline="") as file:
            chosen = [row for row in rows if (row["corpus"] == "ravdess") == is_target]
            cells = [(row["path"], row["emotion"], row["corpus"] + row["speaker"]) for row in chosen]
            csv.writer(file).writerows([("file", "emotion", "speaker"), *cells])
    (bench.scratch / "sc1.ini").write_text(EXPERIMENT)
    python = shlex.quote(str(Path(os.environ["NKULULEKO"]).absolute()))
    theirs = bench.shell(f"{python} -m nkululeko.nkululeko --config sc1.ini > log 2>&1 || {{ tail log >&2; false; }}")
    uar = 100 * float(re.findall(r"UAR:? *(\d?\.\d+)", (bench.scratch / "log").read_text())[-1])
    print(f"nkululeko: {theirs}, UAR {uar:.1f}: sertool is {theirs.seconds / ours.seconds:.1f}x as fast")
