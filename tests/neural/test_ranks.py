import os
import subprocess
import sys

import numpy as np
from safetensors.numpy import load_file

TORCHRUN = [
    sys.executable,
    "-m",
    "torch.distributed.run",
    "--standalone",
    "--local-addr=127.0.0.1",
    "--nproc-per-node=2",
]

EACH_RANK = """
import sys, torch
from pathlib import Path
from sertool.neural import ranks
from sertool.steps import train as steps
from sertool.training import fitting
from sertool.models.serialization import write_model

demo, out = map(Path, sys.argv[1:])
fit_model = steps.fit_model

def keeping_a_copy(recipe, *arguments):
    model = fit_model(recipe, *arguments)
    write_model(model, out / "ranks" / f"{recipe.name}-{ranks.rank()}")
    return model

steps.fit_model = fitting.fit_model = keeping_a_copy
with ranks.joined(torch.device("cpu")):
    for method in ("erm", "mldg", "selfreg", "rsc"):
        steps.train([demo / "stats.h5"], out / method, method, backbone="mlp", settings={"steps": 10}, device="cpu")
    quick = {"steps": 2, "batch": 12}
    steps.pretrain([demo / "logmel.h5"], out / "pretrain", init="random", settings=quick, device="cpu")
"""


def test_ranks_end_with_the_same_weights(demo, tmp_path):
    (tmp_path / "script.py").write_text(EACH_RANK)
    subprocess.run([*TORCHRUN, tmp_path / "script.py", demo, tmp_path / "out"], check=True, capture_output=True)
    for name in ("erm", "mldg", "selfreg", "rsc", "pretrain"):
        first, second = (load_file(tmp_path / "out" / "ranks" / f"{name}-{rank}") for rank in (0, 1))
        np.testing.assert_equal(first, second)
        np.testing.assert_equal(first, load_file(tmp_path / "out" / name))
        assert np.abs(first["method.head.weight"]).max() > 0


def test_under_torchrun_one_file_is_written_and_its_path_printed_once(demo, tmp_path):
    model = tmp_path / "model"
    train = ["train", demo / "stats.h5", "--set", "steps=10", "--device", "cpu", "-o", model]
    done = subprocess.run([*TORCHRUN, "-m", "sertool", *train], check=True, capture_output=True, text=True)
    assert done.stdout == f"{model}\n" and os.listdir(tmp_path) == ["model"]
    subprocess.run([sys.executable, "-m", "sertool", *train[:-1], tmp_path / "alone"], check=True, capture_output=True)
    assert not np.array_equal(*(load_file(path)["method.weights"] for path in (model, tmp_path / "alone")))
