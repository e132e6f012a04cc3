"""`predict --update` over several nights, and the report that follows it."""

import json
import os
import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest

from sertool.errors import SertoolError
from sertool.formats.jsonlines import read_rows
from sertool.formats.manifest import Clip, write_manifest
from sertool.formats.updating import stamp_of, update
from sertool.formats.versions import PREDICTIONS
from sertool.steps.predict import PredictJob
from sertool.steps.report import FORMATS, report, scores


@pytest.fixture
def inbox(spoken, tmp_path):
    (tmp_path / "inbox").mkdir()
    for clip, name in zip(spoken, "ab", strict=False):
        shutil.copy(clip.path, tmp_path / "inbox" / f"{name}.wav")
    return tmp_path / "inbox"


@pytest.fixture
def output(tmp_path):
    return tmp_path / "calls.jsonl"


@pytest.fixture
def run_update(demo, output):
    def run_update(*inputs, **options):
        PredictJob(demo / "model.safetensors", **options).write(list(inputs), output, update=True)
        return load_rows(output)

    return run_update


def load_rows(path):
    return [row for _, _, row in read_rows([path])] if path.stat().st_size else []


def get_results(rows):
    return [[row[name] for name in ("id", "prediction", "scores", "segments", "duration")] for row in rows]


def test_files_with_one_relative_name_keep_a_row_each(run_update, inbox, output, tmp_path):
    manifests = [tmp_path / "monday.jsonl", tmp_path / "tuesday.jsonl"]
    for manifest, name in zip(manifests, "ab", strict=True):
        write_manifest([Clip("calls/0900", str(inbox / f"{name}.wav"))], manifest)
    (monday,) = run_update(manifests[0])
    (inbox / "a.wav").unlink()
    rows = run_update(manifests[1])
    assert len(rows) == 2 and rows[0] == monday and run_update(*manifests) == rows
    assert [Path(line["path"]).name for line in scores([output, output])["recordings"]] == ["a.wav", "b.wav"]


def test_a_moved_corpus_keeps_one_row_for_each_clip(run_update, inbox, tmp_path):
    write_manifest([Clip("calls/a", str(inbox / "a.wav"))], manifest := tmp_path / "clips.jsonl")
    (before,) = run_update(manifest)
    moved_path = str(inbox.rename(tmp_path / "archive") / "a.wav")
    write_manifest([Clip("calls/a", moved_path)], manifest)
    assert run_update(manifest) == [before | {"path": moved_path}]


@pytest.mark.parametrize("options", [{}, {"window": 0.5}])
@pytest.mark.parametrize("kept_share", [0, 0.0005, 0.5])
def test_a_truncated_file_keeps_its_rows_and_is_reported_once(run_update, inbox, output, kept_share, options):
    before, audio = run_update(inbox, **options), (inbox / "a.wav").read_bytes()
    os.truncate(inbox / "a.wav", int(kept_share * len(audio)))
    with pytest.raises(SertoolError, match="a.wav: .*earlier rows are kept"):
        run_update(inbox, **options)
    assert get_results(run_update(inbox, **options)) == get_results(before)
    (failure,) = scores(output)["failures"]
    assert failure["path"] == str(inbox / "a.wav") and failure["earlier_rows_kept"]

    (inbox / "a.wav").write_bytes(audio)
    assert get_results(run_update(inbox, **options)) == get_results(before) and not scores(output)["failures"]


def test_a_failure_is_reported_once_until_its_file_changes(run_update, inbox):
    for content in (b"", b"still not audio"):
        (inbox / "bad.wav").write_bytes(content)
        with pytest.raises(SertoolError, match="bad.wav"):
            run_update(inbox)
        assert ["error" in row for row in run_update(inbox)] == [False, False, True]


def create_predictor(error=None):
    result = {"prediction": None, "error": error} if error else {"prediction": "fear"}
    return lambda clips: (
        {"id": clip.id, "path": clip.path, "stamp": stamp_of(clip, ""), "format": PREDICTIONS} | result
        for clip in clips
    )


def test_a_failed_file_is_retried_although_it_has_not_changed(inbox, output):
    clips = [Clip("a", str(inbox / "a.wav"))]
    row_counts = [
        len(update(output, clips, partial(stamp_of, options=""), create_predictor(error)))
        for error in ("denied", "denied", None)
    ]
    assert row_counts == [1, 0, 1] and load_rows(output)[0]["prediction"] == "fear"


def test_a_failure_that_a_killed_run_found_is_still_reported(inbox, output):
    def predict_until_killed(clips):
        yield from create_predictor("denied")(clips)
        raise KeyboardInterrupt

    clips = [Clip(name, str(inbox / f"{name}.wav")) for name in "ab"]
    with pytest.raises(KeyboardInterrupt):
        update(output, clips, partial(stamp_of, options=""), predict_until_killed)
    assert len(update(output, clips, partial(stamp_of, options=""), create_predictor("denied"))) == 2


def test_the_stamp_depends_on_a_clips_row_and_not_on_its_repr(monkeypatch):
    stamp = stamp_of(clip := Clip("a", "/a.wav"), "")
    monkeypatch.setattr(Clip, "__repr__", lambda _: "with a new field")
    assert stamp_of(clip, "") == stamp != stamp_of(replace(clip, speaker="ann"), "")


@pytest.mark.parametrize("format", FORMATS)
def test_an_empty_inbox_gives_a_report(run_update, output, tmp_path, format):
    (tmp_path / "empty").mkdir()
    for _ in range(2):
        assert run_update(tmp_path / "empty") == []
        report(output, tmp_path / "report", format=format, sort="anger", figures=tmp_path / "figures")
    assert ("path,channel," if format == "csv" else "No recordings") in (tmp_path / "report").read_text()
    with pytest.raises(SertoolError, match="no rows"):
        report(output, fail_under=0)


@pytest.mark.parametrize("has_good_files", [False, True])
def test_every_format_lists_every_failed_file(run_update, inbox, output, tmp_path, has_good_files):
    (bad_directory := tmp_path / "bad").mkdir()
    names = [f"bad{index}.wav" for index in range(8)]
    for name in names:
        (bad_directory / name).touch()
    with pytest.raises(SertoolError):
        run_update(bad_directory, *[inbox] * has_good_files)
    cause = next(row["error"] for row in load_rows(output) if "error" in row)
    for format in FORMATS:
        report(output, tmp_path / format, format=format, sort="anger")
        text = (tmp_path / format).read_text()
        listing = text if format in ("csv", "json") else text.rpartition("Failed files")[2]
        assert cause in listing and all(name in listing for name in names)
    assert len(json.loads((tmp_path / "json").read_text())["failures"]) == 8
