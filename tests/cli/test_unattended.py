"""What happens to jobs that nobody watches."""

import json
import os
import re
import resource
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import pytest

from sertool.formats.manifest import write_manifest
from sertool.formats.store import read_stores
from tests.cli.test_pipes import ON_PATH

DOCS = Path(__file__).parents[2] / "docs"
RELEASED = Path(__file__).parents[1] / "formats" / "version-1"


def start(*arguments):
    command = [sys.executable, "-m", "sertool", *map(str, arguments)]
    return subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        # A shell's background job ignores SIGINT, and its children would inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def signal_when(process, ready, number):
    while not ready():
        assert process.poll() is None, process.communicate()
        time.sleep(0.005)
    process.send_signal(number)
    assert "Traceback" not in process.communicate(timeout=60)[1] and process.returncode != 0


@pytest.fixture
def long_manifest(demo_clips, tmp_path):
    """Enough distinct audio for a job to be caught half way."""
    clips = [replace(clip, id=f"{clip.id}@{cut}", start=cut / 20) for clip in demo_clips for cut in range(3)]
    write_manifest(clips, tmp_path / "long.jsonl")
    return tmp_path / "long.jsonl"


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL, signal.SIGINT])
def test_a_killed_featurize_keeps_the_old_store_and_its_own_work(demo, long_manifest, tmp_path, sertool, number):
    store, journal = Path(shutil.copy(demo / "stats.h5", tmp_path)), tmp_path / ".stats.h5.partial"
    command = ["featurize", long_manifest, "--features", "stats", "-o", store]
    signal_when(start(*command), lambda: journal.exists() and journal.stat().st_size > 20_000, number)
    assert store.read_bytes() == (demo / "stats.h5").read_bytes()
    assert int(re.search(r"720 clips, (\d+) computed", sertool(*command).stderr)[1]) < 480


def test_a_killed_train_resumes_to_the_same_model(demo, tmp_path, sertool):
    command = ["train", demo / "stats.h5", "--set", "steps=200", "--set", "checkpoint_seconds=0", "-o"]
    signal_when(start(*command, tmp_path / "model"), (tmp_path / ".model.checkpoint").exists, signal.SIGKILL)
    assert "resuming from step" in sertool(*command, tmp_path / "model").stderr
    sertool(*command, tmp_path / "unbroken")
    assert (tmp_path / "model").read_bytes() == (tmp_path / "unbroken").read_bytes()
    assert not (tmp_path / ".model.checkpoint").exists()


def test_a_killed_sweep_prints_nothing_and_resumes_to_the_same_rows(demo, tmp_path, sertool):
    command = ["sweep", demo / "stats.h5", "--method", "svm,utcl", "--seeds", 2, "--work-dir"]
    process = start(*command, tmp_path / "kept")
    signal_when(process, lambda: len(list(tmp_path.glob("kept/*.json"))) > 3, signal.SIGKILL)
    assert process.communicate()[0] == ""
    assert sertool(*command, tmp_path / "kept").stdout == sertool(*command, tmp_path / "unbroken").stdout


def test_a_killed_augment_leaves_no_worker_holding_the_pipe(long_manifest, tmp_path):
    process = start("augment", long_manifest, "--out-dir", tmp_path / "copies")
    signal_when(process, lambda: any(tmp_path.glob("copies/*.wav")), signal.SIGKILL)


@pytest.mark.parametrize(
    ("arguments", "room"),
    [
        ("featurize demo.jsonl --features stats", 20_000),  # the journal fills the disk
        ("featurize demo.jsonl --features stats", 200_000),  # the store does
        ("train stats.h5 --method svm", 2000),
        ("eval -m model.safetensors stats.h5", 2000),
    ],
)
def test_a_full_disk_damages_nothing(demo, tmp_path, sertool, arguments, room):
    name = {"featurize": "store.h5", "train": "erm.safetensors", "eval": "predictions.jsonl"}[arguments.split()[0]]
    output = Path(shutil.copy(RELEASED / name, tmp_path))

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    done = sertool(*arguments.split(), "-q", "-o", output, status=1, cwd=demo, preexec_fn=limit)
    assert done.stderr == f"sertool: error: {output}: cannot write: File too large\n"
    assert output.read_bytes() == (RELEASED / name).read_bytes() and not list(tmp_path.glob("*.tmp"))


def test_two_jobs_with_one_output_leave_one_whole_store(demo, long_manifest, tmp_path):
    jobs = [
        start("featurize", manifest, "--features", "stats", "-o", tmp_path / "out.h5")
        for manifest in (long_manifest, demo / "demo.jsonl")
    ]
    assert [job.communicate() and job.returncode for job in jobs] == [0, 0]
    assert len(read_stores([tmp_path / "out.h5"]).clips) in (240, 720) and not list(tmp_path.glob(".*"))


def test_the_crontab_line_works_in_crons_world(spoken, whisper_model, tmp_path):
    """No terminal, the C locale, no network, and names in any script."""
    (inbox := tmp_path / "emotion" / "inbox").mkdir(parents=True)
    names = ["गुस्सा.wav", "怒り $(x).wav", os.fsdecode(b"col\xe8re.wav")]
    for clip, name in zip(spoken, names, strict=False):
        shutil.copy(clip.path, inbox / name)
    shutil.copy(whisper_model / "model.safetensors", tmp_path / "emotion")
    (tmp_path / "emotion" / ".venv").symlink_to(Path(sys.executable).parents[1])

    (line,) = re.findall(r"^(?:[\d*]+ ){5}(.*)$", (DOCS / "batch.md").read_text(), re.MULTILINE)
    world = {"HOME": str(tmp_path), "PATH": "/usr/bin:/bin", "LC_ALL": "C", "HF_HUB_OFFLINE": "1"}
    done = subprocess.run(["/bin/sh", "-c", line], env=world, stdin=subprocess.DEVNULL, capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
    rows = [json.loads(row) for row in (tmp_path / "emotion" / "latest.jsonl").read_bytes().splitlines()]
    assert {Path(row["path"]).name for row in rows if row["prediction"]} == set(names)


def test_the_experiment_makefile_is_right_in_parallel(tmp_path):
    def make(*extra):
        choices = ["CORPORA=demo-a demo-b demo-c", "FEATURES=stats", "METHODS=svm pca", "SEEDS=1"]
        command = ["make", "-f", DOCS / "experiment.mk", "-j4", *choices, *extra]
        return subprocess.run(command, cwd=tmp_path, env=os.environ | ON_PATH, capture_output=True, text=True)

    done = make("report.json")
    assert done.returncode == 0, done.stderr
    assert len(json.loads((tmp_path / "report.json").read_text())["results"]) == 6
    assert make("--question", "report.json").returncode == 0
    for change in ("SEEDS=2", "CORPORA=demo-a demo-b", "METHODS=svm", "FEATURES=logmel", "FROM=--from corpora"):
        assert make("--question", change, "report.json").returncode == 1, change

    changes = "SEEDS=2", "CORPORA=demo-a demo-b", "METHODS=svm", "report.json"
    assert make(*changes).returncode == make("--question", *changes).returncode == 0
    results = json.loads((tmp_path / "report.json").read_text())["results"]
    assert [(result["scenario"], result["seeds"]) for result in results] == [("demo-a", [0, 1]), ("demo-b", [0, 1])]
