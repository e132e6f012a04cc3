"""python -m docs.scripts.benchmarks CORPORA [JOB...]

CORPORA holds ravdess/ at its native 48 kHz, cremad/ and tess/. Peers are timed when DOMAINBED names a checkout and
NKULULEKO the Python of an environment that has it; RELEASE names a checkout of 0.2.0.
Run nothing else meanwhile.
"""

import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from docs.scripts.benchmarks.timing import Bench

JOBS = (
    "predict",
    "inference",
    "memory",
    "featurize",
    "commands",
    "training",
    "subspace",
    "report",
    "scale",
    "growth",
    "pipeline",
    "cuda",
)

if __name__ == "__main__":
    corpora, *jobs = sys.argv[1:]
    if len(jobs) == 1:
        sys.stdout.reconfigure(line_buffering=True)
        with tempfile.TemporaryDirectory() as scratch:
            import_module(f"docs.scripts.benchmarks.bench_{jobs[0]}").run(Bench(Path(corpora).resolve(), Path(scratch)))
    else:  # each in a fresh process, so that none finds another's imports done
        for job in jobs or JOBS:
            subprocess.run([sys.executable, "-m", "docs.scripts.benchmarks", corpora, job], check=True)
