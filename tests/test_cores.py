"""Limits on cores."""

import os
import subprocess
import sys

import pytest

from sertool import cores

PROBE = """
import sys
from sertool.cli.main import _run
from sertool.cores import core_count
assert _run() == 0
import threadpoolctl, torch
print(max(core_count(), torch.get_num_threads(), *(pool["num_threads"] for pool in threadpoolctl.threadpool_info())))
"""
needs_two_cores = pytest.mark.skipif(cores.core_count() < 2, reason="one core cannot be limited further")


def most_threads(*arguments, script=PROBE, **options):
    done = subprocess.run([sys.executable, "-c", script, *map(str, arguments)], capture_output=True, **options)
    assert done.returncode == 0, done.stderr
    return int(done.stdout.split()[-1])


@needs_two_cores
@pytest.mark.parametrize("way", ["option", "affinity", "function"])
def test_workers_torch_and_blas_keep_to_the_limit(demo, tmp_path, way):
    command = ["eval", "-m", demo / "model.safetensors", demo / "stats.h5", "-o", tmp_path / "rows"]
    if way == "option":
        assert most_threads(*command, "--jobs", 1) == 1
    elif way == "function":
        assert most_threads(*command, script="import torch, sertool.cores as c; c.limit_cores(1)" + PROBE) == 1
    elif hasattr(os, "sched_setaffinity"):
        assert most_threads(*command, preexec_fn=lambda: os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])) == 1
    else:
        pytest.skip("this system has no CPU affinity")


@pytest.mark.parametrize(("text", "count"), [("max 100000", 64), ("250000 100000", 3), ("50000 100000", 1)])
def test_a_containers_quota_counts(monkeypatch, tmp_path, text, count):
    (tmp_path / "cpu.max").write_text(text + "\n")
    monkeypatch.setattr(cores, "_QUOTA_FILE", tmp_path / "cpu.max")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    assert cores.core_count() == count
