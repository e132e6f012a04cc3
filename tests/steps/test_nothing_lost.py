"""No output destroys anything, and no damaged file gives a score."""

import errno
import fcntl
import json
import shutil
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from sertool.errors import SertoolError, UsageError
from sertool.formats.jsonlines import write_rows
from sertool.formats.outputs import check_output
from sertool.formats.store import read_stores
from sertool.steps.evaluate import evaluate
from sertool.steps.featurize import featurize
from sertool.steps.report import FORMATS, report
from sertool.steps.train import train
from tests.planted import scores_of

RELEASED = Path(__file__).parents[1] / "formats" / "version-1"


def test_an_output_replaces_only_its_own_kind(demo, demo_clips, tmp_path):
    write_rows(rows := evaluate(demo / "model.safetensors", demo / "stats.h5"), tmp_path / "rows")
    files = {demo / "stats.h5": "a store", demo / "model.safetensors": "a model", demo / "demo.jsonl": "a manifest"}
    files |= {tmp_path / "rows": "predictions", Path(demo_clips[0].path): None}
    for format in FORMATS:
        report(rows, tmp_path / format, format=format)
        report([row | {"emotion": None} for row in rows], tmp_path / f"unlabelled-{format}", format=format)
        files |= {tmp_path / format: "a report", tmp_path / f"unlabelled-{format}": "a report"}
    for name, text in {
        "labels.csv": "path,emotion\na.wav,sad\n",
        "notes.md": "# Notes\n",
        "log.jsonl": '{"a": 1}\n',
    }.items():
        (tmp_path / name).write_text(text)
        files[tmp_path / name] = None
    h5py.File(tmp_path / "keras.h5", "w").close()
    save_file({"weight": np.ones(1)}, tmp_path / "other.safetensors")
    for path, own in (files | {tmp_path / "keras.h5": None, tmp_path / "other.safetensors": None}).items():
        for kind in set(files.values()) - {None, own}:
            with pytest.raises(UsageError, match="name another file"):
                check_output(path, kind)
        if own:
            check_output(path, own)


def test_slips_of_the_shell_destroy_nothing(demo, demo_clips, tmp_path, sertool):
    audio, store = shutil.copy(demo_clips[0].path, tmp_path), shutil.copy(demo / "stats.h5", tmp_path)
    write_rows(evaluate(demo / "model.safetensors", store), tmp_path / "p.jsonl")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    sertool("predict", "-m", demo / "model.safetensors", "-o", audio, demo_clips[1].path, status=2)
    sertool("train", "-o", store, demo / "stats.h5", status=2)
    sertool("report", "-o", tmp_path / "p.jsonl", stdin=before[tmp_path / "p.jsonl"].decode(), status=2)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_moved_corpus_leaves_the_old_store_and_a_screenful_of_errors(demo_clips, tmp_path, caplog):
    old = featurize(demo_clips[:40], tmp_path / "all.h5", "stats").read_bytes()
    moved = [replace(clip, path=clip.path + ".gone") for clip in demo_clips[1:40]]
    with pytest.raises(SertoolError, match="39 of 40 clips cannot be used") as failure:
        featurize([demo_clips[0], *moved], tmp_path / "all.h5", "stats", skip_bad=True)
    assert (tmp_path / "all.h5").read_bytes() == old and len(str(failure.value).splitlines()) == 20
    featurize(demo_clips[:30], tmp_path / "all.h5", "stats")
    assert "no longer holds 10 clips" in caplog.text


@pytest.mark.parametrize("kind", ["stats", "logmel"])
@pytest.mark.parametrize("damage", ["a stretch", "a whole chunk", "one bit", "a label"])
def test_a_damaged_store_is_refused_and_featurize_mends_it(demo_clips, tmp_path, kind, damage):
    def contents():
        return [features[:] for features in read_stores(path).features]

    path = featurize(demo_clips[:8], tmp_path / "all.h5", kind)
    good, data = contents(), bytearray(path.read_bytes())
    with h5py.File(path) as file:
        chunk = file["features"].id.get_chunk_info(0)
    if damage == "a label":
        data = data.replace(b'"emotion": "anger"', b'"emotion": "angel"', 1)
    elif damage == "one bit":
        data[chunk.byte_offset + 40] ^= 1
    else:
        size = chunk.size if damage == "a whole chunk" else 200
        data[chunk.byte_offset : chunk.byte_offset + size] = bytes(size)
    path.write_bytes(data)
    with pytest.raises(SertoolError, match="all.h5: damaged store"):
        contents()
    featurize(demo_clips[:8], path, kind)
    np.testing.assert_equal(contents(), good)


@pytest.mark.parametrize("released", [False, True])
def test_damaged_weights_are_refused(demo, tmp_path, released):
    model, store = (
        (RELEASED / "erm.safetensors", RELEASED / "store.h5")
        if released
        else (demo / "model.safetensors", demo / "stats.h5")
    )
    data = bytearray(model.read_bytes())
    data[-8:] = b"\xff" * 8 if released else bytes(8)
    (tmp_path / "model").write_bytes(data)
    with pytest.raises(SertoolError, match="damaged model"):
        evaluate(tmp_path / "model", store)


def test_a_card_may_gain_or_lack_a_field(demo, tmp_path):
    with safe_open(demo / "model.safetensors", "numpy") as file:
        card = json.loads(file.metadata()["sertool"]) | {"from a later release": 1}
    del card["curve"]
    save_file(load_file(demo / "model.safetensors"), tmp_path / "model", {"sertool": json.dumps(card)})
    first, second = (evaluate(model, demo / "stats.h5") for model in (tmp_path / "model", demo / "model.safetensors"))
    assert scores_of(first) == scores_of(second)


def test_a_store_that_the_caller_has_open_is_not_damaged(demo, tmp_path):
    with h5py.File(demo / "stats.h5"):
        assert train(demo / "stats.h5", tmp_path / "model").exists()


def test_featurize_works_where_there_are_no_file_locks(demo_clips, tmp_path, monkeypatch):
    def flock(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(fcntl, "flock", flock)
    assert len(read_stores(featurize(demo_clips[:3], tmp_path / "all.h5", "stats")).clips) == 3
