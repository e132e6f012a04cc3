"""`predict` in a cron job, in a pipe, on a stream and on a terminal."""

import csv
import json
import os
import pty
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest
import soundfile

from sertool.audio.recording import Recording
from sertool.errors import SertoolError, UsageError
from sertool.steps.predict import PredictJob
from sertool.steps.train import train
from tests.recordings import SAMPLE_RATE, call, encoded, joined


@pytest.fixture
def job(demo):
    return PredictJob(demo / "model.safetensors")


@pytest.fixture
def inbox(spoken, tmp_path):
    (tmp_path / "inbox").mkdir()
    for clip, name in zip(spoken, "abc", strict=False):
        shutil.copy(clip.path, tmp_path / "inbox" / f"{name}.wav")
    return tmp_path / "inbox"


@pytest.fixture
def decoded(monkeypatch):
    """The stems of the files that were opened."""
    stems, read_chunks = [], Recording.read_chunks
    monkeypatch.setattr(Recording, "read_chunks", lambda self: stems.append(self.name[-5]) or read_chunks(self))
    return stems


def read_rows_by_stem(path):
    return {row["path"][-5]: row for row in map(json.loads, path.read_text().splitlines())}


def start_predict(demo, *arguments, **streams):
    command = [sys.executable, "-m", "sertool", "predict", "-m", demo / "model.safetensors", *arguments]
    return subprocess.Popen(command, **{"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0} | streams)


def test_update_computes_only_what_is_new_or_changed_and_keeps_what_has_gone(job, inbox, spoken, decoded, tmp_path):
    job.write([inbox], output := tmp_path / "results.jsonl")
    first = read_rows_by_stem(output)
    (inbox / "a.wav").unlink()
    for name in "bd":
        shutil.copy(spoken[4].path, inbox / f"{name}.wav")
    decoded.clear()
    job.write([inbox], output, update=True)
    rows = read_rows_by_stem(output)
    assert sorted(decoded) == ["b", "d"] and [rows[name] == first[name] for name in "abc"] == [True, False, True]
    for path in inbox.iterdir():
        path.unlink()
    job.write([inbox], output, update=True)
    assert read_rows_by_stem(output) == rows and not list(tmp_path.glob(".*"))


def test_update_makes_rows_again_for_other_options(demo, job, inbox, tmp_path):
    job.write([inbox], output := tmp_path / "results.jsonl", update=True)
    PredictJob(demo / "model.safetensors", classes=["anger", "fear"]).write([inbox], output, update=True)
    assert [len(json.loads(line)["scores"]) for line in output.read_text().splitlines()] == [2, 2, 2]


def test_a_killed_update_keeps_its_work(job, inbox, decoded, tmp_path, monkeypatch):
    rows = job.predict_clips

    def killed(clips):
        yield from rows(clips)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(job, "predict_clips", killed)
        job.write([inbox], output := tmp_path / "results.jsonl", update=True)
    with (tmp_path / ".results.jsonl.partial").open("a") as journal:
        journal.write('[{"torn')
    decoded.clear()
    job.write([inbox], output, update=True)
    assert decoded == ["c"] and list(read_rows_by_stem(output)) == ["a", "b", "c"]


@pytest.mark.parametrize("update", [False, True])
def test_a_missing_inbox_leaves_the_old_results(job, inbox, tmp_path, update):
    job.write([inbox], output := tmp_path / "latest.jsonl")
    old = output.read_bytes()
    with pytest.raises(SertoolError, match="(?i)gone.*no such file"):
        job.write([tmp_path / "gone"], output, update=update)
    assert output.read_bytes() == old


def test_csv_has_a_line_for_each_utterance(job, spoken, tmp_path):
    soundfile.write(tmp_path / "call.wav", call(spoken[:4])[0], SAMPLE_RATE)
    for _ in range(2):
        job.write([tmp_path / "call.wav"], tmp_path / "out.csv")
    with (tmp_path / "out.csv").open() as file:
        assert [line["channel"] for line in csv.DictReader(file)] == ["1", "2", "1", "2"]


def test_a_terminal_gets_a_table(demo, inbox):
    screen, terminal = pty.openpty()
    assert start_predict(demo, "inbox", stdout=terminal, cwd=inbox.parent).wait(60) == 0
    lines = os.read(screen, 9999).decode().splitlines()
    assert [line.split()[0] for line in lines] == ["file", "inbox/a.wav", "inbox/b.wav", "inbox/c.wav"]


def test_a_worker_answers_each_row_before_the_next_comes(demo, spoken):
    worker, answers = start_predict(demo), []
    for row in ({"path": spoken[0].path}, {"file name": "missing"}, {"path": spoken[0].path}):
        worker.stdin.write(json.dumps(row).encode() + b"\n")
        answers.append(json.loads(worker.stdout.readline()))
    worker.stdin.close()
    assert answers[0] == answers[2] and answers[0]["prediction"] and "path" in answers[1]["error"]
    assert worker.wait(60) == 1


def test_a_stream_answers_each_utterance_from_under_a_second_of_what_follows(demo, spoken):
    samples, spans = joined(spoken[:2])
    data, stream, sent = encoded(samples, "wav", "pcm_s16le", piped=True), start_predict(demo, "--stream"), 0
    for start, end in spans:
        stream.stdin.write(data[sent : (sent := 2 * int((end + 0.9) * SAMPLE_RATE))])
        row = json.loads(stream.stdout.readline())
        np.testing.assert_allclose([row["start"], row["end"]], [start, end], atol=0.4)
        assert row["prediction"] == row["segments"][0]["prediction"]
    stream.stdin.close()
    assert stream.wait(60) == 0 and not stream.stdout.read()


def test_a_streamed_call_keeps_its_sides_apart(job, spoken, tmp_path):
    soundfile.write(tmp_path / "call.wav", call(spoken[:4])[0], SAMPLE_RATE)
    with (tmp_path / "call.wav").open("rb") as file:
        assert [row["channel"] for row in job.recogniser.stream(file)] == [1, 2, 1, 2]


def test_a_worker_survives_malformed_lines_and_keeps_each_requests_id(demo, spoken):
    valid, invalid = (
        json.dumps({"id": "r7", "path": spoken[0].path} | extra).encode() for extra in ({}, {"start": "x"})
    )
    worker = start_predict(demo)
    output, _ = worker.communicate(b"\n".join([b'{"path": "torn', b'{"path": "caf\xe9"}', b"[1]", invalid, valid]), 60)
    rows = list(map(json.loads, output.splitlines()))
    assert [row["id"] for row in rows] == ["stdin:1", "stdin:2", "stdin:3", "r7", "r7"] and worker.returncode == 1
    assert ["error" in row for row in rows] == [True] * 4 + [False]


def test_a_worker_refuses_a_transductive_model(demo, tmp_path):
    model = train(demo / "stats.h5", tmp_path / "model", normalize="speaker")
    with pytest.raises(UsageError, match="cannot take rows on stdin"):
        PredictJob(model).write([], None)


def test_update_scores_again_in_another_precision(whisper_model, inbox, decoded, tmp_path):
    for precision in ("float32", "float32", "bfloat16"):
        PredictJob(whisper_model / "model.safetensors", precision=precision).write(
            [inbox], tmp_path / "out.jsonl", update=True
        )
    assert sorted(decoded) == list("aabbcc")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_a_waiting_stream_and_keeps_its_rows(demo, spoken, tmp_path, number):
    def restore_sigint():  # a background shell ignores it
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    stream = start_predict(demo, "--stream", "-o", tmp_path / "out.jsonl", preexec_fn=restore_sigint)
    # The pipe holds 2 s of audio, so this returns only once both utterances have been read.
    with open(stream.stdin.fileno(), "wb", closefd=False) as pipe:
        pipe.write(encoded(joined(spoken[:2], pause=4)[0], "wav", "pcm_s16le", piped=True))
    stream.send_signal(number)
    assert stream.wait(30) == 128 + number and len((tmp_path / "out.jsonl").read_text().splitlines()) == 2
