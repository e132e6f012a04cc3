import numpy as np
import pytest
import soundfile

from sertool.errors import SertoolError
from sertool.steps.augment import augment
from sertool.steps.fetch import fetch
from tests.corpora.material import plant


def labels(root, *names, **options):
    return {clip.id: (clip.emotion, clip.speaker) for clip in fetch(["own"], plant(root, *names), **options)}


def test_folder_for_each_emotion(tmp_path, caplog):
    assert labels(tmp_path, "Angry/1.wav", "sad/1.wav", "sad/late/1.flac", "smug/1.wav", "loose.wav") == {
        "own/Angry/1": ("anger", None),
        "own/sad/1": ("sadness", None),
        "own/sad/late/1": ("sadness", None),
        "own/smug/1": ("smug", None),
        "own/loose": (None, None),
    }
    assert "own class: smug" in caplog.text


def test_emotions_below_other_folders(tmp_path):
    assert labels(tmp_path, "train/sad/1.wav", "test/happy/1.wav") == {
        "own/train/sad/1": ("sadness", None),
        "own/test/happy/1": ("happiness", None),
    }


def test_no_labels_at_all(tmp_path, caplog):
    plant(tmp_path, "labels.csv")
    assert labels(tmp_path, "may/1.wav", "may/1.flac", "june/2.wav") == dict.fromkeys(
        ["own/may/1.wav", "own/may/1.flac", "own/june/2"], (None, None)
    )
    assert f"no labels; to take them from a table: --from {tmp_path}/labels.csv" in caplog.text


def test_mistyped_corpus_is_recognised(tmp_path, caplog):
    fetch(["ravdes"], plant(tmp_path, "Actor_01/03-01-05-01-01-01-01.wav"))
    assert "`sertool fetch ravdess --from`" in caplog.text


def test_speaker_named_like_an_emotion_needs_a_layout(tmp_path):
    with pytest.raises(SertoolError, match="only some of its folders are emotions"):
        labels(tmp_path, "Joy/low/1.wav", "007/low/1.wav")
    assert labels(tmp_path, layout="speaker/emotion") == {
        "own/Joy/low/1": ("low", "Joy"),
        "own/007/low/1": ("low", "007"),
    }
    with pytest.raises(SertoolError, match="expects it deeper"):
        labels(tmp_path, "Joy/2.wav", layout="speaker/emotion")


def test_two_emotions_in_one_path(tmp_path):
    with pytest.raises(SertoolError, match="inside two emotions"):
        labels(tmp_path, "Joy/sad/1.wav")


def test_mapped_folders_are_emotions(tmp_path):
    found = labels(tmp_path, "Wut/1.wav", "Rest/1.wav", relabel={"wut": "angry", "rest": ""})
    assert found == {"own/Wut/1": ("anger", None), "own/Rest/1": (None, None)}


def test_augmented_copies_do_not_come_back(tmp_path, caplog):
    (tmp_path / "sad").mkdir()
    tone = np.sin(np.arange(8000) / 9) / 2
    soundfile.write(tmp_path / "sad/take (1).wav", tone, 16000)
    originals = fetch(["own"], tmp_path)
    assert len(augment(originals, tmp_path / "angry", transforms=["gain"], only=True)) == 1
    assert fetch(["own"], tmp_path) == originals
    assert "left out 1 file that `augment` made" in caplog.text


def test_own_files_that_resemble_copies_are_kept(tmp_path, caplog):
    files = {"a": "PCM_16", "a-0123456789abcdef": "PCM_16", "call-1700000000000000": "PCM_24", "a-2": "PCM_24"}
    for stem, subtype in files.items():
        soundfile.write(tmp_path / f"{stem}.wav", np.zeros(80), 16000, subtype)
    assert {clip.id for clip in fetch(["own"], tmp_path)} == {f"own/{stem}" for stem in files}
    assert "no original here: call-1700000000000000.wav" in caplog.text
