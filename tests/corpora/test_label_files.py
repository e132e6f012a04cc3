"""Praat, ELAN, Audacity, Kaldi and Label Studio files, written out here as those tools write them."""

import csv
import json
import re

import numpy as np
import pytest
import soundfile

from sertool.errors import SertoolError
from sertool.steps.fetch import fetch
from tests.corpora.material import plant, wav_bytes

SPANS = [(0.5, 1.25, "anger"), (2, 3, "sadness")]
EMOTIONS = [(0, 0.5, ""), (0.5, 1.25, "angry"), (1.25, 2, " "), (2, 3, "Sad")]
AUDACITY = "0.500000\t1.250000\tangry\n\\\t100.0\t900.0\n1.500000\t1.500000\tsad\n2,000000\t3,000000\tSad\n"
ELAN = """<?xml version="1.0" encoding="UTF-8"?>
<ANNOTATION_DOCUMENT AUTHOR="" DATE="2024-01-01T10:00:00+01:00" FORMAT="3.0" VERSION="3.0"
 xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
 xsi:noNamespaceSchemaLocation="http://www.mpi.nl/tools/elan/EAFv3.0.xsd">
<HEADER MEDIA_FILE="" TIME_UNITS="milliseconds"/>
<TIME_ORDER><TIME_SLOT TIME_SLOT_ID="ts1" TIME_VALUE="500"/><TIME_SLOT TIME_SLOT_ID="ts2" TIME_VALUE="1250"/>
<TIME_SLOT TIME_SLOT_ID="ts3" TIME_VALUE="2000"/><TIME_SLOT TIME_SLOT_ID="ts4" TIME_VALUE="3000"/></TIME_ORDER>
<TIER LINGUISTIC_TYPE_REF="default-lt" TIER_ID="words">
<ANNOTATION><ALIGNABLE_ANNOTATION ANNOTATION_ID="a1" TIME_SLOT_REF1="ts1" TIME_SLOT_REF2="ts2">
<ANNOTATION_VALUE>go away</ANNOTATION_VALUE></ALIGNABLE_ANNOTATION></ANNOTATION>
<ANNOTATION><ALIGNABLE_ANNOTATION ANNOTATION_ID="a2" TIME_SLOT_REF1="ts3" TIME_SLOT_REF2="ts4">
<ANNOTATION_VALUE>oh</ANNOTATION_VALUE></ALIGNABLE_ANNOTATION></ANNOTATION></TIER>
<TIER LINGUISTIC_TYPE_REF="tag" PARENT_REF="words" PARTICIPANT="Zoë" TIER_ID="mood">
<ANNOTATION><REF_ANNOTATION ANNOTATION_ID="a3" ANNOTATION_REF="a1">
<ANNOTATION_VALUE>angry</ANNOTATION_VALUE></REF_ANNOTATION></ANNOTATION>
<ANNOTATION><REF_ANNOTATION ANNOTATION_ID="a4" ANNOTATION_REF="a2">
<ANNOTATION_VALUE>Sad</ANNOTATION_VALUE></REF_ANNOTATION></ANNOTATION></TIER>
</ANNOTATION_DOCUMENT>"""


def textgrid(**tiers):
    text = 'File type = "ooTextFile"\nObject class = "TextGrid"\n\nxmin = 0 \nxmax = 3 \ntiers? <exists> \n'
    text += f"size = {len(tiers)} \nitem []: \n"
    for number, (name, intervals) in enumerate(tiers.items(), 1):
        text += f'    item [{number}]:\n        class = "IntervalTier" \n        name = "{name}" \n'
        text += f"        xmin = 0 \n        xmax = 3 \n        intervals: size = {len(intervals)} \n"
        for index, (start, end, label) in enumerate(intervals, 1):
            text += f"        intervals [{index}]:\n            xmin = {start} \n            xmax = {end} \n"
            text += f'            text = "{label}" \n'
    return text


PRAAT = textgrid(speaker=[(0, 3, "Zoë")], mood=EMOTIONS)
SHORT_PRAAT = PRAAT[: PRAAT.index("xmin")] + "\n".join(re.findall(r"(?:= |\? )(.*) \n", PRAAT)) + "\n"


@pytest.fixture
def read(tmp_path):
    plant(tmp_path, "day/my call.wav", content=wav_bytes(3))

    def read(files, source="", encoding="utf-8", **options):
        for name, text in files.items():
            plant(tmp_path, name, content=text.encode(encoding))
        return fetch(["calls"], tmp_path / source, **options)

    return read


def spans(clips):
    return [(clip.start, clip.end, clip.emotion) for clip in clips]


@pytest.mark.parametrize(
    ("suffix", "text", "encoding", "speaker"),
    [
        ("TextGrid", PRAAT, "utf-8", "Zoë"),
        ("TextGrid", PRAAT.replace("\n", "\r\n"), "utf-8-sig", "Zoë"),
        ("textgrid", PRAAT, "utf-16", "Zoë"),
        ("TextGrid", "\ufeff" + PRAAT, "utf-16-be", "Zoë"),
        ("TextGrid", SHORT_PRAAT, "utf-8", "Zoë"),
        ("eaf", ELAN, "utf-8", "Zoë"),
        ("txt", AUDACITY.replace("\n", "\r\n"), "utf-8-sig", None),
    ],
    ids=range(7),
)
def test_label_file_beside_the_audio(read, suffix, text, encoding, speaker):
    clips = read({f"day/my call.{suffix}": text}, encoding=encoding)
    assert spans(clips) == SPANS
    assert (clips[0].id, clips[0].speaker) == ("calls/day/my call@0.5-1.25", speaker)


def test_tiers_of_raters_or_of_speakers(read):
    other = [(0, 0.5, ""), (0.5, 1.25, "anger"), (1.25, 2, ""), (2, 3, "happy")]
    clips = read({"day/my call.TextGrid": textgrid(ann=EMOTIONS, bo=other)})
    assert spans(clips) == [SPANS[0], (2, 3, None)]
    grid = textgrid(ann=[(0, 1, "sad"), (1, 3, "")], bo=[(0, 1, ""), (1, 3, "happy")])
    assert [clip.speaker for clip in read({"day/my call.TextGrid": grid}, columns={"speaker": "tier"})] == ["ann", "bo"]


def test_transcripts_are_not_taken_for_labels(read, caplog):
    files = {"day/my call.TextGrid": textgrid(words=[(0, 1, "so"), (1, 2, "very"), (2, 3, "sad")]), "notes.txt": "Hi"}
    assert spans(read(files)) == [(None, None, None)]
    assert "--tier takes one of: words" in caplog.text
    assert [clip.label for clip in read(files, tier="Words")] == ["so", "very", "sad"]


def test_a_textgrid_that_was_cut_anywhere_is_refused(read):
    for length in range(PRAAT.rindex('"')):
        with pytest.raises(SertoolError, match="my call.TextGrid: not a readable TextGrid file"):
            read({"day/my call.TextGrid": PRAAT[:length]})


KALDI = {
    "data/train/wav.scp": "rec day/my call.wav\n",
    "data/train/segments": "u1 rec 0.5 1.25\nu2\trec 2 -1\n",
    "data/train/utt2spk": "u1 007\nu2 007\n",
    "data/train/utt2emo": "u1 angry\nu2 sad\n",
    "data/train/spk2gender": "007 f\n",
    "data/train/text": "u1 go away\n",
}


def test_kaldi_folder(read):
    clips = read(KALDI, "data/train")
    assert spans(clips) == [SPANS[0], (2, None, "sadness")]
    assert (clips[0].speaker, clips[0].gender) == ("007", "female")
    assert clips[0].extra == {"text": "go away", "utterance": "u1"}


@pytest.mark.parametrize(
    ("files", "source", "message"),
    [
        ({"day/my call.eaf": ELAN[:900]}, "", "my call.eaf: not a readable ELAN file"),
        ({"day/my call.txt": AUDACITY + "3 4 sad"}, "", "my call.txt: not a readable Audacity .*line 5"),
        ({"day/my call.txt": "start end\n" + AUDACITY}, "", "my call.txt: not a readable Audacity .*line 1"),
        ({"day/my call.txt": "0\t9\tsad"}, "", "my call.txt at 0 s: runs to 9 s"),
        ({"day/other.txt": AUDACITY}, "", "no audio file .*day/other.txt"),
        (KALDI | {"data/train/wav.scp": "rec sox a.wav -t wav - |"}, "data/train", "wav.scp:1: is a command"),
        (KALDI | {"data/train/segments": "u1 gone 0 1"}, "data/train", "segments:1: expected"),
        ({"export.json": '[{"data"'}, "export.json", "export.json: not a Label Studio export"),
        ({"export.json": '{"a": 1}'}, "export.json", "export.json: not a Label Studio export"),
    ],
)
def test_a_broken_file_gets_one_line(read, files, source, message):
    with pytest.raises(SertoolError, match=message) as failure:
        read(files, source)
    assert "\n" not in str(failure.value)


REGIONS = [{"start": 0.5, "end": 1.25, "channel": 0, "labels": ["Angry"]}, {"start": 2, "end": 3, "labels": ["Sad"]}]
UPLOAD = "/data/upload/3/1a2b3c4d-my_call.wav"


@pytest.mark.parametrize("audio", [UPLOAD, "/data/local-files/?d=day/my%20call.wav", "s3://bucket/day/my call.wav"])
def test_label_studio_regions(read, audio):
    results = [{"from_name": "label", "to_name": "audio", "type": "labels", "value": value} for value in REGIONS]
    annotations = [{"completed_by": 1, "result": results}, {"completed_by": 2, "was_cancelled": True, "result": []}]
    export = json.dumps([{"id": 1, "data": {"audio": audio}, "annotations": annotations}])
    assert spans(read({"export.json": export}, "export.json")) == SPANS


def test_label_studio_flat_exports(read, tmp_path):
    record = {"annotation_id": 4, "annotator": 1, "audio": UPLOAD, "id": 1, "label": REGIONS, "lead_time": 2.5}
    assert spans(read({"min.json": json.dumps([record])}, "min.json")) == SPANS
    with (tmp_path / "export.csv").open("w") as file:
        csv.writer(file).writerows([record, (record | {"label": json.dumps(REGIONS)}).values()])
    assert spans(read({}, "export.csv")) == SPANS


def test_label_studio_annotators_of_a_whole_file(read):
    records = [
        {"audio": UPLOAD, "annotator": number, "mood": mood, "arousal": [{"rating": number}]}
        for number, mood in enumerate(["Sad", "Happy", "Sad"])
    ]
    (clip,) = read({"min.json": json.dumps(records)}, "min.json")
    assert (clip.emotion, clip.ratings) == ("sadness", {"arousal": 1})


def test_an_address_in_another_folder_is_not_the_file(read):
    with pytest.raises(SertoolError, match="no audio file"):
        read({"t.csv": "audio,label\ns3://bucket/night/my call.wav,sad"}, "t.csv")


def test_a_folder_that_is_also_reached_by_a_link_is_read_once(read, tmp_path):
    (tmp_path / "alias").symlink_to(tmp_path / "day")
    assert spans(read({"day/my call.txt": AUDACITY})) == SPANS


def build_media_descriptor(name, mime_type, origin):
    return f'<MEDIA_DESCRIPTOR MEDIA_URL="file:///C:/{name}" MIME_TYPE="{mime_type}" TIME_ORIGIN="{origin}"/>'


def test_elan_time_origin_is_that_of_the_recording(read, tmp_path):
    plant(tmp_path, "day/my call.wav", content=wav_bytes(8))

    def read_with_media(*descriptors):
        header = '"milliseconds">' + "".join(build_media_descriptor(*fields) for fields in descriptors) + "</HEADER>"
        return read({"day/my call.eaf": ELAN.replace('"milliseconds"/>', header)})

    clips = read_with_media(("my%20call.mp4", "video/mp4", 900), ("my%20call.wav", "audio/x-wav", 4000))
    assert spans(clips) == [(4.5, 5.25, "anger"), (6, 7, "sadness")]
    with pytest.raises(SertoolError, match="different TIME_ORIGIN"):
        read_with_media(("a.wav", "audio/x-wav", 0), ("b.wav", "audio/x-wav", 4000))


def test_elan_symbolic_tier_under_an_included_in_tier(read):
    parent = """<TIER LINGUISTIC_TYPE_REF="default-lt" TIER_ID="turn"><ANNOTATION>
<ALIGNABLE_ANNOTATION ANNOTATION_ID="a9" TIME_SLOT_REF1="ts1" TIME_SLOT_REF2="ts4"><ANNOTATION_VALUE/>
</ALIGNABLE_ANNOTATION></ANNOTATION></TIER><TIER LINGUISTIC_TYPE_REF="included" PARENT_REF="turn" TIER_ID="words">"""
    document = ELAN.replace('<TIER LINGUISTIC_TYPE_REF="default-lt" TIER_ID="words">', parent)
    assert spans(read({"day/my call.eaf": document})) == SPANS


@pytest.mark.parametrize(
    ("name", "texts"),
    [
        ("emotion_intensity", ("high", "low")),
        ("EmotionConfidence", ("3", "4")),
        ("emotion_cause", ("the bill", "the delay")),
        ("comment", ("happy", "hard to hear")),
        ("emotion_notes", ("happy", "bored")),
    ],
)
def test_an_auxiliary_tier_is_a_column_and_not_a_rater(read, name, texts):
    auxiliary = [(start, end, text) for (start, end, _), text in zip(SPANS, texts, strict=True)]
    clips = read({"day/my call.TextGrid": textgrid(emotion=EMOTIONS, **{name: auxiliary})})
    assert spans(clips) == SPANS and tuple(clip.extra[name] for clip in clips) == texts


@pytest.mark.parametrize(("first_end", "start"), [(0.5000001, 0.5), (5e-05, 5e-05)])
def test_textgrid_with_a_rounding_overlap_or_an_exponent(read, first_end, start):
    grid = textgrid(emotion=[(0, first_end, ""), (start, 2.5, "anger"), (2.5, 3, "")])
    assert spans(read({"day/my call.TextGrid": grid})) == [(start, 2.5, "anger")]


def test_textgrid_labels_may_hold_quotes_and_syntax(read):
    grid = textgrid(emotion=EMOTIONS, words=[(0, 3, 'say ""item [2]""!\nxmin = 5')])
    assert read({"day/my call.TextGrid": grid})[0].extra["words"] == 'say "item [2]"!\nxmin = 5'


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16-le", "utf-32"])
def test_textgrid_in_another_encoding_names_the_cause(read, encoding):
    with pytest.raises(SertoolError, match="my call.TextGrid: its encoding is not UTF-8"):
        read({"day/my call.TextGrid": PRAAT}, encoding=encoding)


def build_task(*annotations, field="audio"):
    """Each annotation is a list of (start, end, label, channel)."""
    keys = ("start", "end", "labels", "channel")
    results = [
        [{"from_name": "label", "value": dict(zip(keys, region, strict=True))} for region in regions]
        for regions in annotations
    ]
    annotations = [{"completed_by": index, "result": result} for index, result in enumerate(results)]
    return {"id": 1, "data": {field: UPLOAD}, "annotations": annotations}


@pytest.mark.parametrize("field", ["url", "speech"])
def test_label_studio_single_task_with_any_audio_field(read, field):
    task = build_task([(0.5, 1.25, ["Angry"], 0)], field=field)
    assert spans(read({"task.json": json.dumps(task)}, "task.json")) == SPANS[:1]


@pytest.mark.parametrize(("channels", "expected"), [((0, 1), [1, 2]), ((0, 0), [None, None])])
def test_label_studio_region_channels(read, channels, expected):
    task = build_task([(0, 1, ["Angry"], channels[0]), (1, 2, ["Sad"], channels[1])])
    assert [clip.channel for clip in read({"all.json": json.dumps([task])}, "all.json")] == expected


def test_nearly_equal_regions_of_different_raters_are_one_clip(read):
    task = build_task(
        [(0, 1.8, ["Angry"], 0), (2, 3, ["Sad"], 0)],
        [(0.01, 1.81, ["Happy"], 0), (2, 2.3, ["Happy"], 0)],
        [(0.2, 1.7, ["Angry"], 0)],
    )
    clips = read({"all.json": json.dumps([task])}, "all.json")
    assert spans(clips) == [(0.01, 1.8, "anger"), (2, 2.3, "happiness"), (2, 3, "sadness")]
    assert clips[0].extra["votes"] == {"anger": 2, "happiness": 1}


def test_nearly_equal_regions_of_different_speakers_stay_separate(read):
    table = "file,rater,speaker,start,end,emotion\nmy call,x,ann,0,2,sad\nmy call,y,bo,0.1,2,angry"
    assert spans(read({"t.csv": table}, "t.csv")) == [(0, 2, "sadness"), (0.1, 2, "anger")]


def test_label_studio_per_region_choices_need_the_full_json(read, tmp_path):
    regions = [region | {"labels": ["Speech"]} for region in REGIONS]
    choices = ["Angry", "Sad"]
    record = {"annotation_id": 4, "audio": UPLOAD, "lead_time": 2.5, "label": regions, "mood": choices}
    with (tmp_path / "export.csv").open("w") as file:
        cells = record | {"label": json.dumps(regions), "mood": json.dumps(choices)}
        csv.writer(file).writerows([record, cells.values()])
    for source in ("min.json", "export.csv"):
        with pytest.raises(SertoolError, match="'mood' has per-region values without times.*full JSON"):
            read({"min.json": json.dumps([record])}, source)
    results = [
        {"id": f"r{index}", "from_name": control, "value": value}
        for index, (region, choice) in enumerate(zip(regions, choices, strict=True))
        for control, value in (("label", region), ("mood", {"choices": [choice]}))
    ]
    task = {"data": {"audio": UPLOAD}, "annotations": [{"result": results}]}
    assert spans(read({"all.json": json.dumps([task])}, "all.json")) == SPANS


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"wav.scp": "a both.wav\nb both.wav", "reco2file_and_channel": "a both A\nb both B"}, [1, 2]),
        ({"wav.scp": "a both.wav", "segments": "u1 a 0 1 0\nu2 a 0 1 1"}, [1, 2]),
        ({"wav.scp": "b day/my call.wav", "reco2file_and_channel": "b call B"}, [None]),
    ],
)
def test_kaldi_channels(read, tmp_path, files, expected):
    soundfile.write(tmp_path / "both.wav", np.zeros((16000, 2)), 8000)
    assert [clip.channel for clip in read(files)] == expected


def test_audformat_times(read):
    table = "file,start,end,emotion\nmy call,0 days 00:00:00.500000,0 days 00:00:01.25,angry\n"
    table += "my call,0 days 00:00:02,NaT,sad\nmy call,0 days,0 days 00:00:00.25,sad"
    assert spans(read({"t.csv": table}, "t.csv")) == [(0, 0.25, "sadness"), SPANS[0], (2, None, "sadness")]
