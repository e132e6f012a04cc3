import json
import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sertool.errors import SertoolError
from sertool.formats.manifest import Clip, build_file_clip, parse_clip, read_manifests, write_manifest

NAMES = st.text(min_size=1).map(str.strip).filter(bool)
SPEAKERS = st.from_regex(r"\w+( \w+)?", fullmatch=True)  # others, such as "?", are cleaned up


@given(name=NAMES, speaker=SPEAKERS, note=st.text())
def test_any_text_survives_a_round_trip(tmp_path_factory, name, speaker, note):
    path = tmp_path_factory.mktemp("manifest") / "clips.jsonl"
    clip = Clip(name, os.fsdecode(b"/not-utf-8-\xe9.wav"), name, speaker, "anger", extra={"note": note})
    write_manifest([clip], path)
    assert read_manifests([path]) == [clip]


def test_a_hand_written_row_needs_only_a_path(tmp_path):
    rows = '\ufeff{"path": "a.wav", "emotion": NaN}\r\n\r\n'
    rows += '{"Path": "b.wav", "emotion": " Angry", "speaker": 7.0, "end": "1.5"}\r\n'
    (tmp_path / "clips.jsonl").write_text(rows)
    first, second = read_manifests([tmp_path / "clips.jsonl"] * 2)
    assert (first.path, first.corpus, first.emotion) == (str(tmp_path / "a.wav"), "custom", None)
    assert (second.emotion, second.speaker, second.end) == ("anger", "7", 1.5) and first.id != second.id


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("path,emotion", "not a JSON object"),
        ({"file": "a.wav"}, 'needs a "path"'),
        ({"path": "a.wav", "start": 2, "end": 1}, "is not after"),
        ({"path": "a.wav", "start": "soon"}, "number of seconds"),
        ({"path": "a.wav", "start_ms": 200}, "cannot use the times in 'start_ms'"),
        ({"path": "a.wav", "offset": 2}, "cannot use the times in 'offset'"),
        ({"path": "a.wav", "spk": "a", "speaker_id": "b"}, "could each be the speaker"),
        ({"path": "a.wav", "channel": 0}, "a number from 1"),
        ({"path": "a.wav", "channel": True}, "a number from 1"),
        ({"path": "a.wav", "channel": 1.5}, "a number from 1"),
        ({"path": "a.wav", "ratings": [1]}, "names and numbers"),
        ({"path": "a.wav", "ratings": {"arousal": "high"}}, "arousal 'high' is not a number"),
        ({"path": "a.wav", "ratings": {"arousal": float("inf")}}, "is not a number"),
        ({"path": "a.wav", "id": "first"}, "already belongs"),
        ({"path": "a.wav", "format": "sertool-manifest/2"}, "upgrade sertool"),
        ({"path": "a.wav", "format": "sertool-predictions/1"}, "not a sertool manifest"),
    ],
)
def test_a_bad_row_is_named_by_file_and_line(tmp_path, row, cause):
    (tmp_path / "clips.jsonl").write_text(f'{{"path": "z.wav", "id": "first"}}\n{json.dumps(row)}\n')
    with pytest.raises(SertoolError, match=f"clips.jsonl:2: .*{cause}"):
        read_manifests([tmp_path / "clips.jsonl"])


@pytest.fixture
def read(tmp_path):
    def read(*rows):
        lines = (json.dumps({"path": f"/{number}.wav"} | row) for number, row in enumerate(rows))
        (tmp_path / "clips.jsonl").write_text("\n".join(lines))
        return read_manifests([tmp_path / "clips.jsonl"])

    return read


def test_words_for_no_label_and_numbered_classes(read):
    labels = ["N/A", "?", "none", "Unknown", 1, 1.0, "1.0"]
    assert [clip.emotion for clip in read(*({"emotion": label} for label in labels))] == [None] * 4 + ["1"] * 3


def test_one_spelling_for_each_speaker_of_a_corpus(read):
    rows = [{"speaker": name} for name in ("ANNA", "Anna", "Anna", "?")] + [{"speaker": "ANNA", "corpus": "other"}]
    assert [clip.speaker for clip in read(*rows)] == ["Anna", "Anna", "Anna", None, "ANNA"]


@pytest.mark.parametrize(
    "times", [{"start_time": 1, "end_time": "0:03.5"}, {"offset": 1, "duration": 2.5}, {"start": 1, "duration": 2.5}]
)
def test_usual_names_of_fields(read, times):
    (clip,) = read({"label": "Angry", "speaker_id": 7} | times)
    assert (clip.emotion, clip.speaker, clip.start, clip.end, clip.extra) == ("anger", "7", 1, 3.5, {})


def test_a_duration_alone_is_only_carried_along(read):
    (clip,) = read({"duration": 2.5})
    assert (clip.end, clip.extra) == (None, {"duration": 2.5})


def test_a_label_that_sertool_left_without_an_emotion_stays_so(read):
    clip = Clip("a", "/a.wav", label="xxx", extra={"speaker_id": "x", "offset": 3})
    assert read(clip.to_row()) == [clip]
    assert read({"emotion": None, "label": "sad"})[0].emotion is None


def test_channels_and_ratings(read):
    left, right = read(
        {"path": "/a.wav", "channel": "Left", "ratings": {"Arousal": "3.5", "valence": None, "stress": -1}},
        {"path": "/a.wav", "channel": 2.0, "end": 1, "arousal": 2, "valence": "positive"},
    )
    assert (left.id, left.channel, left.ratings) == ("custom/a.wav#1", 1, {"arousal": 3.5, "stress": -1})
    assert (right.id, right.ratings, right.extra) == ("custom/a.wav@0-1.0#2", {"arousal": 2}, {"valence": "positive"})


def test_an_older_store_keeps_its_own_channel_and_ratings_fields():
    clip = Clip.from_row({"id": "a", "path": "/a.wav", "channel": "phone", "ratings": 5})
    assert (clip.channel, clip.ratings, clip.extra) == (None, None, {"channel": "phone", "ratings": 5})


def test_assumed_neutral_is_written_only_when_true_and_unlabelled(read):
    rows = [{"assumed_neutral": True}, {"assumed_neutral": "no"}, {"assumed_neutral": True, "emotion": "sad"}, {}]
    clips = read(*rows)
    assert [clip.to_row().get("assumed_neutral") for clip in clips] == [True, None, None, None]
    assert [Clip.from_row(clip.to_row()) for clip in clips] == clips


def test_an_older_store_keeps_its_own_assumed_neutral_field():
    clip = Clip.from_row({"id": "a", "path": "/a.wav", "assumed_neutral": "maybe"})
    assert (clip.assumed_neutral, clip.extra) == (False, {"assumed_neutral": "maybe"})


def test_rating_scales(read):
    (clip,) = read({"arousal": 2, "rating_scales": {"Arousal": "1..7"}})
    assert clip.to_row()["rating_scales"] == {"arousal": [1, 7]} and Clip.from_row(clip.to_row()) == clip
    with pytest.raises(SertoolError, match="jsonl:1: arousal -99 is outside its scale, 1..5"):
        read({"arousal": -99, "rating_scales": {"arousal": [1, 5]}})
    older = Clip.from_row({"id": "a", "path": "/a.wav", "rating_scales": "likert"})
    assert (older.rating_scales, older.extra) == (None, {"rating_scales": "likert"})


@pytest.mark.parametrize("name", ["a.wav", "../calls/ a b.WAV", "/tmp/怒り.wav"])
def test_a_file_clip_equals_the_parsed_row_of_its_path(name):
    assert build_file_clip(Path(name)) == parse_clip({"path": name}, Path())
