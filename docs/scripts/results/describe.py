"""Add the corpora, terms and scores that `info builtin` shows.

python -m docs.scripts.results.describe TRAINED OUTPUT
"""

import json
import sys
from dataclasses import replace
from pathlib import Path

from sertool.corpora.catalogue import CORPORA
from sertool.models.serialization import read_model, write_model

SCORES = Path(__file__).parents[3] / "docs" / "builtin-scores.json"  # from `make results`
TERMS = "The built-in model is for non-commercial use only, because the corpora that it learned from are."

if __name__ == "__main__":
    model = read_model(sys.argv[1])
    run = model.run
    corpora = {name: f"{CORPORA[name].licence}. {CORPORA[name].citation}" for name in run.sources}
    description = {"terms": TERMS, "corpora": corpora}
    description["scores"] = json.loads(SCORES.read_text())
    write_model(replace(model, description=description), Path(sys.argv[2]))
