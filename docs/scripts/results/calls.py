"""How well `predict` did on the calls that conditions.py made.

python -m docs.scripts.results.calls TRUTH PREDICTIONS
"""

import json
import sys
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from docs.scripts.results.conditions import MUSIC_SECONDS
from docs.scripts.results.pages import write_table


def shared_seconds(one, other):
    return max(min(one["end"], other["end"]) - max(one["start"], other["start"]), 0)


if __name__ == "__main__":
    truth, rows = ([json.loads(line) for line in Path(name).read_text().splitlines()] for name in sys.argv[1:])
    answers, music, angriest = [], [], []
    for call, row in zip(truth, rows, strict=True):
        for turn in call["turns"]:
            heard = [
                one for one in row["segments"] if one["channel"] == turn["channel"] and shared_seconds(one, turn) > 0.3
            ]
            answers.append(
                (turn["emotion"], max(heard, key=lambda one: shared_seconds(one, turn), default={}).get("prediction"))
            )
        music.append(
            sum(shared_seconds(one, {"start": 0, "end": MUSIC_SECONDS}) for one in row["segments"]) / MUSIC_SECONDS
        )
        angriest.append(max((one["scores"]["anger"] for one in row["segments"] if one["channel"] == 2), default=0))
    shares = {
        "turns found": np.mean([said is not None for _, said in answers]),
        "hold music given an emotion": np.mean(music),
    }
    shares |= {
        f"{name} turns recognised": np.mean([said == name for was, said in answers if was == name])
        for name in ("neutral", "anger")
    }
    shares["angry calls ranked above calm ones (AUC)"] = roc_auc_score(
        [call["turns"][-1]["emotion"] == "anger" for call in truth], angriest
    )
    write_table("calls", ["", "%"], [[name, 100 * float(share)] for name, share in shares.items()])
