import json
import logging
import shutil
from dataclasses import replace

import h5py
import numpy as np
import pytest
import soundfile

from sertool.audio.recording import load_audio
from sertool.errors import SertoolError, UsageError
from sertool.formats.manifest import Clip
from sertool.formats.store import open_store, read_stores
from sertool.steps.featurize import featurize

TONE = np.sin(np.arange(8000) / 5) / 2


@pytest.fixture
def computed(caplog):
    caplog.set_level(logging.INFO, "sertool")
    return lambda: caplog.records[-1].args[-1]


@pytest.fixture
def bad_clips(tmp_path):
    sounds = {"silent": TONE * 0 + 0.1, "too short": TONE[:400], "not finite": TONE * np.nan, "empty": TONE[:0]}
    for cause, samples in sounds.items():
        soundfile.write(tmp_path / f"{cause}.wav", samples, 22050, "FLOAT")
    (tmp_path / "unreadable.wav").write_text("RIFF, but no more than that")
    return [Clip(cause, str(tmp_path / f"{cause}.wav")) for cause in (*sounds, "unreadable")]


def test_plain_h5py_reads_a_store(demo, demo_clips):
    with h5py.File(demo / "logmel.h5") as file:
        assert file.attrs["format"] == "sertool-store/1" and json.loads(file.attrs["settings"])["bins"] == 128
        assert json.loads(file["manifest"][1]) == demo_clips[4].to_row()
        audio, (start, stop) = load_audio(demo_clips[4].path), file["offsets"][1:3]
        assert file["audio_hash"].asstr()[1] == audio.audio_hash and stop - start == len(audio.samples) // 256 + 1


def test_every_bad_clip_is_named_and_the_finished_work_is_kept(demo_clips, bad_clips, tmp_path, computed):
    output = tmp_path / "out.h5"
    with pytest.raises(SertoolError) as failure:
        featurize(demo_clips[:5] + bad_clips, output, "stats")
    assert all(f"{clip.path}: {clip.id}" in str(failure.value) for clip in bad_clips) and not output.exists()
    with (tmp_path / ".out.h5.partial").open("r+b") as journal:  # as a kill in mid-write leaves it
        journal.truncate(journal.seek(0, 2) - 10)
    featurize(demo_clips[:5] + bad_clips, output, "stats", skip_bad=True)
    assert computed() == 1 and not list(tmp_path.glob(".*"))
    assert [entry["id"] for entry in open_store(output).skipped] == [clip.id for clip in bad_clips]
    fresh = featurize(demo_clips[:5], tmp_path / "fresh.h5", "stats")
    np.testing.assert_array_equal(read_stores([output]).features, read_stores([fresh]).features)


@pytest.mark.parametrize("kind", ["stats", "logmel"])
def test_a_rerun_computes_only_new_or_changed_audio(demo_clips, tmp_path, computed, kind):
    clips = [replace(demo_clips[0], path=shutil.copy(demo_clips[0].path, tmp_path)), *demo_clips[1:8]]
    featurize(clips[:6], tmp_path / "out.h5", kind)
    shutil.copy(demo_clips[20].path, clips[0].path)
    clips[1] = replace(clips[1], emotion="calm")
    store = read_stores([featurize(clips, tmp_path / "out.h5", kind)])
    assert computed() == 3 and clips[1] in store.clips
    fresh = read_stores([featurize(clips, tmp_path / "fresh.h5", kind)])
    np.testing.assert_equal([row[:] for row in store.features], [row[:] for row in fresh.features])


def test_other_settings_reuse_nothing(demo_clips, small_whisper, tmp_path, computed):
    for layers, expected in (([1], 3), ([2], 3), ([2], 0)):
        featurize(demo_clips[:3], tmp_path / "out.h5", models=[small_whisper], layers=layers)
        assert computed() == expected


def test_an_encoder_is_known_by_its_weights(demo_clips, small_whisper, tmp_path):
    moved = str(shutil.copytree(small_whisper, tmp_path / "moved"))
    first = featurize(demo_clips[:2], tmp_path / "a.h5", models=[small_whisper])
    assert len(read_stores([first, featurize(demo_clips[2:4], tmp_path / "b.h5", models=[moved])]).clips) == 4
    with pytest.raises(SertoolError, match=r"layers=\[\[1, 2\]\] against layers=\[\[1\]\]"):
        read_stores([first, featurize(demo_clips[2:4], tmp_path / "b.h5", models=[small_whisper], layers=[1])])


def test_shards_add_up_to_the_whole(demo_clips, small_whisper, tmp_path):
    def make(name, clips, shard=None):
        return featurize(clips, tmp_path / name, models=[small_whisper], shard=shard)

    clips = demo_clips[:10]
    shards = [make("1", clips, "1/3"), make("2", clips[::-1], "2/3"), make("3", clips, "3/3")]
    assert read_stores(shards).fingerprint() == read_stores([make("whole", clips)]).fingerprint()
    with pytest.raises(SertoolError, match="shard 2/3 is missing"):
        read_stores(shards[::2])
    with pytest.raises(SertoolError, match="shard 1/3 is given twice"):
        read_stores(shards + shards[:1])
    with pytest.raises(UsageError, match="from 1 to N"):
        make("0", clips, "0/3")


def test_imported_vectors_are_joined_by_key(tmp_path):
    clips = [Clip("c/one", "/gone/a/x.wav"), Clip("c/two", "/gone/y.wav"), Clip("c/zero", "/gone/b/x.wav")]
    vectors = {"c/zero": [5, 6], "y": [3, 4], "c/one": [1, 2]}
    np.savez(tmp_path / "keyed.npz", **vectors)
    np.savez(tmp_path / "table.npz", ids=list(vectors), vectors=list(vectors.values()))
    (tmp_path / "rows.jsonl").write_text("\n".join(json.dumps({"id": k, "vector": v}) for k, v in vectors.items()))
    for name in ("keyed.npz", "table.npz", "rows.jsonl"):
        store = read_stores([featurize(clips, tmp_path / "out.h5", f"import:{tmp_path / name}")])
        assert store.features.tolist() == [[1, 2], [3, 4], [5, 6]]
    np.savez(tmp_path / "vague.npz", x=[1, 2])
    with pytest.raises(SertoolError, match="(?s)fits several clips.*no vector for id 'c/two'"):
        featurize(clips, tmp_path / "out.h5", f"import:{tmp_path / 'vague.npz'}")
    np.savez(tmp_path / "pickled.npz", y=np.array([{}]))
    with pytest.raises(SertoolError, match="cannot read vectors"):
        featurize(clips, tmp_path / "out.h5", f"import:{tmp_path / 'pickled.npz'}")


def test_a_store_records_its_precision_and_joining_two_precisions_is_reported(
    demo_clips, small_whisper, tmp_path, caplog
):
    paths = [
        featurize(demo_clips[index : index + 2], tmp_path / f"{name}.h5", models=[small_whisper], precision=name)
        for index, name in ((0, "auto"), (2, "float32"), (4, "bfloat16"))
    ]
    automatic, *explicit = (open_store(path).made_with["precision"] for path in paths)
    assert automatic.removeprefix("int8+") in explicit == ["float32", "bfloat16"]
    assert len(read_stores(paths).clips) == 6 and "differ in precision" in caplog.text
