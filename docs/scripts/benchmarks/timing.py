"""Wall time and peak memory of whole processes."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

# A process's peak memory starts from its parent's, so a small one stands between the benchmark and the command.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(["bash", "-o", "pipefail", "-c", sys.argv[1]], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
# Of the cache, only the compiled encoders are kept between runs.
_RESET_SCRIPT = "rm -rf out* && mkdir -p graphs out-cache && ln -s ../graphs out-cache/"


@dataclass(frozen=True, order=True)
class Cost:
    seconds: float
    gigabytes: float

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.gigabytes:.2f} GB"


def timed(work, *arguments, **options):
    start = time.perf_counter()
    result = work(*arguments, **options)
    return time.perf_counter() - start, result


@dataclass(frozen=True)
class Bench:
    corpora: Path
    scratch: Path

    def shell(self, script, repeats=1):
        """The best of some runs of a script, in the scratch directory. `out*` is removed before each."""
        environment = os.environ | {
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "PYTHONPATH": str(Path(__file__).parents[3]),
            "SERTOOL_CACHE": str(self.scratch / "out-cache"),
            "CORPORA": str(self.corpora),
        }
        costs = []
        for _ in range(repeats):
            subprocess.run(_RESET_SCRIPT, shell=True, cwd=self.scratch, check=True)
            command = [sys.executable, "-S", "-c", _LAUNCHER, script]
            done = subprocess.run(command, cwd=self.scratch, env=environment, stdout=subprocess.PIPE, check=True)
            seconds, peak = map(float, done.stdout.split())
            costs.append(Cost(seconds, peak * (1 if sys.platform == "darwin" else 1024) / 1e9))
        return min(costs)

    def sertool(self, arguments, repeats=1):
        return self.shell(f"sertool {arguments} --quiet", repeats)

    def compile_encoder(self, manifest, options=""):
        """The cost of a first run, which the later ones then do not pay."""
        return self.shell(f"head -1 {manifest} | sertool featurize -q {options} -o out.h5")

    def manifest(self, corpus):
        self.sertool(f'fetch {corpus} --from "$CORPORA/{corpus}" -o {corpus}.jsonl')
        return f"{corpus}.jsonl"
