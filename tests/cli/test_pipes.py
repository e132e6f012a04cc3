"""Unix manners, through real processes."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from sertool.cli.main import COMMANDS

ON_PATH = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}


def shell(script, folder):
    done = subprocess.run(["bash", "-c", script], cwd=folder, env=os.environ | ON_PATH, capture_output=True, text=True)
    assert "Traceback" not in done.stderr, done.stderr
    return done


def pipe(fetch):
    return f"""{fetch} -q | sertool featurize -q --features stats -o all.h5 |
        sertool train -q --target demo-c -o model.safetensors | sertool eval -q all.h5 |
        sertool report -q -o report.json; echo "${{PIPESTATUS[*]}}" """


def test_the_five_stages_run_as_one_pipe(tmp_path):
    done = shell(pipe("sertool fetch demo"), tmp_path)
    assert (done.stdout, done.stderr) == ("0 0 0 0 0\n", "")
    assert sorted(os.listdir(tmp_path)) == ["all.h5", "model.safetensors", "report.json"]
    assert json.loads((tmp_path / "report.json").read_text())["uar"] > 50


def test_a_failed_stage_leaves_no_output_downstream(tmp_path):
    done = shell(pipe("sertool fetch demo emovo --from nowhere"), tmp_path)
    assert done.stdout.split()[1:] == ["1"] * 4 and not os.listdir(tmp_path)
    assert len(done.stderr.splitlines()) == 5


def test_a_closed_pipe_ends_a_command_quietly(demo, tmp_path):
    done = shell(f"sertool sweep -q {demo}/stats.h5 --method svm --seeds 2 | head -n 1", tmp_path)
    assert json.loads(done.stdout)["prediction"] and done.stderr == ""


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("train stats.h5 --method selftrian -o new", 2, "did you mean 'selftrain'"),
        ("train stats.h5 --set rat=1 -o new", 2, "did you mean 'rate'"),
        ("train stats.h5 --set steps=0 -o new", 2, "a whole number of at least 1"),
        ("train stats.h5 --method utcl -o new", 2, "--target"),
        ("train stats.h5 -o stats.h5", 2, "is also an input"),
        ("train gone.h5 -o new", 1, "gone.h5: No such file"),
        ("train demo.jsonl -o new", 1, "demo.jsonl: not a sertool store"),
        ("eval -m stats.h5 stats.h5", 1, "stats.h5: not a sertool model"),
        ("featurize stats.h5 -o new", 1, "stats.h5: not UTF-8"),
        ("featurize demo.jsonl --features logmell -o new", 2, "did you mean 'logmel'"),
    ],
)
def test_a_mistake_gets_one_line(demo, sertool, arguments, status, message):
    before = sorted(os.listdir(demo))
    done = sertool(*arguments.split(), status=status, cwd=demo)
    assert message in done.stderr and done.stderr.count("\n") == 1 and not done.stdout
    assert sorted(os.listdir(demo)) == before


@pytest.mark.parametrize("command", [None, *COMMANDS])
def test_help_has_an_example_and_imports_nothing_heavy(sertool, command):
    done = sertool(*[command] * bool(command), "--help", env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported and not imported & {"torch", "h5py", "sklearn", "numpy"}
    assert "Example" in done.stdout


def test_info_describes_every_kind_of_file(demo, sertool, tmp_path):
    def info(path):
        return json.loads(sertool("info", "--json", path).stdout)

    sertool("eval", "-m", demo / "model.safetensors", "--embeddings", "-o", tmp_path / "rows", stdin=f"{demo}/stats.h5")
    assert info(demo / "demo.jsonl")["corpora"] == info(demo / "stats.h5")["corpora"]
    assert info(demo / "stats.h5")["corpora"]["demo-a"]["synthetic"]
    assert info(demo / "model.safetensors")["sources"] == ["demo-a", "demo-b"]
    assert info(tmp_path / "rows")["run 1"]["left_out"] == 160
    for piped, named in (
        (f"{demo}/stats.h5\n", demo / "stats.h5"),
        ((tmp_path / "rows").read_text(), tmp_path / "rows"),
    ):
        assert json.loads(sertool("info", "--json", stdin=piped).stdout) == info(named)
    assert "alpha=0.01" in sertool("info", "mldg", "--backbone", "resnet18").stdout
