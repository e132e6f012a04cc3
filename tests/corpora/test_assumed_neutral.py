"""Natural speech without emotion labels: the catalogued corpora, and a user's own."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import soundfile

from sertool.corpora.catalogue import CORPORA
from sertool.corpora.known.publishers import SOURCES
from sertool.errors import SertoolError, UsageError
from sertool.steps.augment import augment
from sertool.steps.fetch import fetch
from tests.corpora.material import plant, wav_bytes, zip_bytes

HARPER_TURNS = [
    ("agent", 100, 700, "hello [noise]"),
    ("agent", 900, 300, "[noise] <unk>"),
    ("agent", 1300, 60, "too short to encode"),
    ("caller", 1500, 900, "runs past the end"),
    ("caller", 2500, 300, "starts after the end"),
]


def build_harper_call(index, agent_id, caller_id):
    name = f"{index:016x}"
    keys = ("speaker_role", "start_ms", "duration_ms", "human_transcript")
    transcript = [dict(zip(keys, turn, strict=True)) | {"offset_ms": 0} for turn in HARPER_TURNS]
    metadata = {"agent": {"speaker_id": agent_id}, "caller": {"speaker_id": caller_id}}
    return {
        f"data/audio/agent/{name}.wav": wav_bytes(2),
        f"data/audio/caller/{name}.wav": wav_bytes(2),
        f"data/transcript/{name}.json": json.dumps(transcript).encode(),
        f"data/metadata/{name}.json": json.dumps(metadata).encode(),
    }


HARPER = build_harper_call(1, 1, 2) | build_harper_call(2, 0, 3) | build_harper_call(3, 1, 3)
SPEECHOCEAN = {"WAVE/SPEAKER0001/000010011.WAV": wav_bytes(), "train/spk2age": b"0001\t6\n"}
SPEECHOCEAN |= {"train/spk2gender": b"0001\tm\n"}
COMMANDS = {"data/speech/clean/3f94e11d-445a-4852-9e1a-a99f0fa71aac.wav": wav_bytes()}


def write_files(directory, files):
    for name, content in files.items():
        plant(directory, name, content=content)
    return directory


def test_harper_has_one_clip_for_each_turn_with_words(tmp_path):
    clips = fetch(["harper"], write_files(tmp_path, HARPER))
    assert [(clip.speaker, clip.start, clip.end, clip.extra["split"]) for clip in clips] == [
        ("1", 0.1, 0.8, "train"),
        ("0", 0.1, 0.8, "test"),
        ("1", 0.1, 0.8, "unused"),
        ("2", 1.5, 2, "train"),
        ("3", 1.5, 2, "test"),
        ("3", 1.5, 2, "unused"),
    ]
    assert clips[0].id == "harper/agent/0000000000000001@0.1-0.8"


def test_harper_names_a_missing_or_invalid_json_file(tmp_path):
    plant(write_files(tmp_path, HARPER), "data/metadata/0000000000000001.json", content=b"{")
    with pytest.raises(SertoolError, match="0001.wav: invalid metadata or transcript JSON"):
        fetch(["harper"], tmp_path)
    shutil.rmtree(tmp_path / "data/metadata")
    with pytest.raises(SertoolError, match="metadata/0000000000000001.json: not found"):
        fetch(["harper"], tmp_path)


@pytest.mark.parametrize(
    ("name", "files", "file_count", "row_count"),
    [
        ("harper", HARPER, 6, 6),
        ("speechocean", SPEECHOCEAN, 1, 1),
        ("audiomnist", {"data/01/0_01_0.wav": wav_bytes()}, 1, 1),
        ("commands", COMMANDS | {"data/noise/cafe.wav": wav_bytes()}, 1, 1),
    ],
)
def test_downloaded_natural_speech_is_assumed_neutral(mirror, monkeypatch, caplog, name, files, file_count, row_count):
    monkeypatch.setitem(CORPORA, name, replace(CORPORA[name], clips=file_count))
    mirror.publish(SOURCES[name][0].url, zip_bytes({f"repository/{path}": data for path, data in files.items()}))
    assert [(clip.emotion, clip.assumed_neutral) for clip in fetch([name])] == [(None, True)] * row_count
    assert f"assumed neutral {row_count}" in caplog.text and "passed over" not in caplog.text


@pytest.mark.parametrize("subdirectory", ["", "WAVE"])
def test_speechocean_has_gender_and_age(tmp_path, subdirectory):
    (clip,) = fetch(["speechocean"], write_files(tmp_path, SPEECHOCEAN) / subdirectory)
    assert (clip.speaker, clip.gender, clip.extra) == ("0001", "male", {"age": 6})


def test_where_selects_a_split_of_the_corpora_that_have_one(tmp_path):
    plant(tmp_path / "librispeech", "x_train-clean-100/19-198-0000.flac", "dev-other/116/116-288045-0000.flac")
    plant(tmp_path, "librispeech/test-other/367-130732-0000.flac", "emodb/03a01Wa.wav")
    for split, speakers in (("train", ["19", "03"]), ("test", ["116", "367", "03"])):
        clips = fetch(["librispeech", "emodb"], tmp_path, where={"split": split})
        assert [clip.speaker for clip in clips] == speakers
    with pytest.raises(UsageError, match="librispeech has only test, train"):
        fetch(["librispeech"], tmp_path, where={"split": "trian"})
    with pytest.raises(UsageError, match="--where split: needs a label table"):
        fetch(["emodb"], tmp_path, where={"split": "train"})


def test_option_marks_only_unlabelled_clips(tmp_path):
    table = b"file,rater1,rater2\na,sad,sad\nb,sad,angry\nc,,"
    plant(plant(tmp_path, "a.wav", "b.wav", "c.wav"), "t.csv", content=table)
    assert [clip.assumed_neutral for clip in fetch(["own"], tmp_path, assume_neutral=True)] == [True] * 3
    clips = fetch(["own"], tmp_path / "t.csv", assume_neutral=True)
    assert [(clip.emotion, clip.assumed_neutral) for clip in clips] == [("sadness", False), (None, False), (None, True)]
    with pytest.raises(UsageError, match="--assume-neutral goes with your own"):
        fetch(["emodb"], tmp_path, assume_neutral=True)


def test_table_column(tmp_path):
    table = plant(tmp_path, "a.wav", "b.wav", "c.wav") / "t.csv"
    table.write_text("file,emotion,Assumed Neutral\na,,TRUE\nb,sad,yes\nc,,")
    assert [clip.assumed_neutral for clip in fetch(["own"], table)] == [True, False, False]
    table.write_text("file,assumed_neutral\na,maybe")
    with pytest.raises(SertoolError, match="t.csv:2: assumed_neutral 'maybe' is not true"):
        fetch(["own"], table)


def test_utterances_and_augmented_copies_inherit_the_flag(real_data, tmp_path):
    speech, sample_rate = soundfile.read(next(real_data.glob("corpora/emodb/*/03a01Nc.flac")))
    soundfile.write(tmp_path / "call.wav", np.concatenate([speech, np.zeros(3 * sample_rate)] * 2), sample_rate)
    clips = fetch(["own"], tmp_path, assume_neutral=True, utterances=True)
    assert [clip.assumed_neutral for clip in augment(clips, tmp_path / "copies")] == [True] * 4
