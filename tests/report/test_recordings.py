"""Unlabelled recordings: their lines in a report, and what `predict` prints of them."""

import csv
import io
import os
import re
import subprocess
import sys
from datetime import date
from pathlib import Path

import pytest

from sertool.errors import SertoolError, UsageError
from sertool.formats.signatures import detect_kind
from sertool.report.render.utterances import csv_lines, terminal_lines
from sertool.steps.report import FORMATS, scores
from tests.report.made_up import HEARD, recording, run_rows, segment

CALL = [
    segment(0, 30, "neutral", 0.9, 1, arousal=0.2),
    segment(31, 33, "anger", 0.5, 2, arousal=0.7),
    segment(40, 44, "happiness", 0.7, 2, arousal=0.4),
    segment(95, 99, "anger", 0.8, 2, arousal=0.9),
]
INBOX = [
    recording("/in/call.wav", CALL, 120, cut_off=True),
    recording("/in/music.wav", []),
    recording("/in/broken.wav", [], None, error="not audio"),
    recording("/in/note.wav", [segment(1, 3, "sadness")], 4),
]


def places(found):
    return [(line["path"].removeprefix("/in/"), line["channel"]) for line in found["recordings"]]


def test_each_file_and_channel_gets_a_line(record):
    found = record(INBOX)
    assert places(found) == [
        ("broken.wav", None),
        ("call.wav", 1),
        ("call.wav", 2),
        ("music.wav", None),
        ("note.wav", None),
    ]
    broken, _, caller, music, _ = found["recordings"]
    assert (caller["duration"], caller["speech"], caller["utterances"], caller["cut_off"]) == (120, 10, 3, True)
    assert caller["shares"] == {"anger": 60, "happiness": 40, "neutral": 0, "sadness": 0}
    assert caller["peaks"]["anger"] == {"start": 95, "end": 99, "score": 0.8} and "neutral" not in caller["peaks"]
    assert caller["scores"]["anger"] == pytest.approx((2 * 0.5 + 4 * 0.1 + 4 * 0.8) / 10)
    assert caller["ratings"] == {"arousal": 0.66}
    assert (music["no_speech"], music["speech"], music["shares"], music["error"]) == (True, 0, {}, None)
    assert (broken["no_speech"], broken["speech"], broken["error"]) == (False, None, "not audio")
    assert found["results"][0]["clips"]["failed"] == 1 and "/in/broken.wav: not audio" in found["notes"]
    assert record(INBOX[::-1] + INBOX) == found


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("format", FORMATS)
def test_every_format_has_the_files_shares_and_peaks(render, format):
    text = render(INBOX, format)
    assert all(name in text for name in ("call.wav", "music.wav", "broken.wav", "not audio", "60", "0.66"))
    assert ("95" if format in ("json", "csv") else "1:35") in text and not re.search(r"\bnan\b", text, re.IGNORECASE)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("format", FORMATS)
def test_a_day_without_speech_is_reported(render, format):
    assert "music.wav" in render(INBOX[1:3], format, sort="anger")


def test_sorting_is_by_share_and_then_by_score():
    close = recording("/in/z.wav", [segment(0, 2, "neutral", 0.3)])
    order = [("call.wav", 2), ("z.wav", None), ("note.wav", None), ("call.wav", 1), ("broken.wav", None)]
    assert places(scores([*INBOX, close], sort="Angry"))[:5] == order
    assert places(scores(INBOX, sort="arousal"))[:2] == [("call.wav", 2), ("call.wav", 1)]
    with pytest.raises(SertoolError, match="did you mean 'anger'"):
        scores(INBOX, sort="angr")
    with pytest.raises(SertoolError, match="these rows have none"):
        scores(run_rows(), sort="anger")


def test_overlapping_windows_are_one_line_and_their_speech_counts_once():
    spans = [[(0, 10)], [(5, 7), (8, 12)], [], [(20, 21)]]
    rows = [
        recording("/in/a.wav", [segment(*span, "anger") for span in window], start=5 * number, end=5 * number + 10)
        for number, window in enumerate(spans)
    ]
    (line,) = scores(rows)["recordings"]
    assert (line["speech"], line["no_speech"]) == (13, False)


def test_rows_without_segments_are_one_utterance_each():
    rows = [{"path": "a.wav", "start": 0, "end": 3, "prediction": "fear"}, {"path": "b.wav", "prediction": "Sad"}]
    windowed, whole = scores([*rows, rows[0] | {"start": 3, "end": 4, "prediction": "sadness"}])["recordings"]
    assert (windowed["speech"], windowed["shares"]) == (4, {"fear": 75, "sadness": 25})
    assert (whole["speech"], whole["shares"]) == (None, {"fear": 0, "sadness": 100})


def test_two_models_on_one_file_keep_their_own_lines():
    runs = [{"name": "a"}, {"name": "b"}, {"name": "b", "seed": 1}]
    lines = scores([INBOX[3] | {"run": run} for run in runs])["recordings"]
    assert [(line["run"], line["speech"]) for line in lines] == [("a", 2), ("b, seed 0", 2), ("b, seed 1", 2)]


def test_a_recording_that_was_only_rated_has_not_failed(render, record):
    rated = {"prediction": None, "scores": None, "ratings": {"arousal": 0.25}}
    rows = [recording("a.wav", [{"start": 0, "end": 2} | rated]) | rated]
    found = record(rows)
    assert found["results"][0]["clips"]["failed"] == 0 and found["recordings"][0]["ratings"] == {"arousal": 0.25}
    assert '"values":[0.25]' in render(rows, "html") and "0.25" in render(rows)
    assert "arousal 0.25" in [*terminal_lines(rows)][1]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"segments": 3}, '"segments" must be a list'),
        ({"segments": [segment("a", 2, "anger")]}, '"start" must be a number of seconds'),
        ({"segments": [segment(3, 2, "anger")]}, '"end" .2. is before'),
        ({"segments": [segment(0, 2, "anger", channel="left")]}, '"channel" must be a whole number'),
        ({"segments": [segment(0, 2, "anger", arousal="high")]}, '"ratings" must hold numbers'),
    ],
)
def test_a_bad_segment_is_named(change, cause):
    with pytest.raises(SertoolError, match=f"rows:1: {cause}"):
        scores(INBOX[3] | change)


def test_moments_are_confident_not_neutral_and_spread_over_recordings(render):
    def list_moments(**options):
        return re.findall('aria-label="Play (.*?) in (.*?),', render(rows, "html", **options))

    angry = [segment(0, 3, "anger", 0.9, arousal=1), segment(1, 4, "anger", 0.89), segment(5, 9, "anger", 0.88)]
    others = [segment(0, 3, "neutral", 1, arousal=2), segment(4, 7, "sadness", arousal=0), segment(8, 8.2, "anger", 1)]
    rows = [recording("a.wav", angry), recording("b\ud800\udcff.wav", others)]
    assert [label for label, _ in list_moments()] == ["anger 90%", "sadness 70%", "anger 88%", "anger 100%"]
    assert [label for label, _ in list_moments(sort="sadness")] == ["sadness 70%"]
    assert [label for label, _ in list_moments(sort="arousal")] == ["neutral 100%", "anger 90%"]


def test_predicts_csv_has_a_line_for_each_utterance_and_for_files_with_none():
    rows = [INBOX[2] | {"path": "=cmd,\n"}, INBOX[1], INBOX[0]]
    broken, music, *said = csv.DictReader(io.StringIO("".join(csv_lines(rows, HEARD, ["arousal"]))))
    assert (broken["path"], broken["error"], broken["score_anger"]) == ("'=cmd,\\n", "not audio", "")
    assert (music["no_speech"], music["prediction"], music["error"]) == ("true", "", "")
    fields = "channel", "start", "end", "prediction", "score_anger", "rating_arousal", "cut_off"
    assert len(said) == 4 and [said[3][name] for name in fields] == ["2", "95", "99", "anger", "0.8", "0.9", "true"]


def test_predicts_table_is_short():
    lines = [" ".join(line.split()) for line in terminal_lines(INBOX)]
    assert lines[0] == "file speaker time emotion confidence" and lines[4] == "/in/call.wav ch2 1:35-1:39 anger 80%"
    assert lines[5:] == [
        "/in/call.wav the file is cut off",
        "/in/music.wav no speech",
        "/in/broken.wav failed: not audio",
        "/in/note.wav 0:01-0:03 sadness 70%",
    ]
    long = [segment(time, time + 1, "neutral" if time % 4 else "anger") for time in range(400)]
    _, summed = terminal_lines([recording("\x1b" * 40, long)])
    assert summed.endswith("400 utterances    neutral 75%, anger 25%\n") and "\x1b" not in summed and len(summed) < 84
    windows = [recording("a.wav", [one], start=one["start"], end=one["end"]) for one in long]
    assert len([*terminal_lines(windows)]) == 14 and len([*terminal_lines(windows, every=True)]) == 401


MEETING = recording(
    "/in/meeting.wav",
    [
        segment(0, 4, "neutral") | {"speaker": "Zoë", "text": "Good morning."},
        segment(3, 5, "anger", 0.9) | {"speaker": "Ann", "text": '=1+1, "late" <b>again</b>\x1b'},
        segment(6, 12, "sadness") | {"speaker": "Ann"},
    ],
    modified="2026-03-01T09:30:00+01:00",
)


def test_each_speaker_gets_a_line(render, record):
    ann, zoe, old_row = record([MEETING, INBOX[3]])["recordings"]
    assert (ann["speaker"], ann["speech"], ann["shares"]["anger"]) == ("Ann", 8, 25)
    assert (zoe["speaker"], zoe["speech"], zoe["peaks"]["neutral"]["text"]) == ("Zoë", 4, "Good morning.")
    assert (old_row["speaker"], old_row["modified"], zoe["modified"]) == (None, None, MEETING["modified"])
    assert re.search(r"meeting.wav Ann +0:08 +25", render([MEETING]))
    header, first_line, _ = render([MEETING], "csv").splitlines()
    assert header.endswith(",error,run,speaker,modified") and first_line.endswith(f",Ann,{MEETING['modified']}")


def test_predicts_csv_and_table_carry_speakers_and_text():
    lines = list(csv.DictReader(io.StringIO("".join(csv_lines([MEETING], HEARD)))))
    assert list(lines[0])[-3:] == ["error", "speaker", "text"]
    assert [(line["speaker"], line["text"]) for line in lines[1:]] == [
        ("Ann", '\'=1+1, "late" <b>again</b>\\x1b'),
        ("Ann", ""),
    ]
    table = " ".join("".join(terminal_lines([MEETING | {"segments": MEETING["segments"] * 5}])).split())
    assert table.count("Zoë 0:00-0:04 neutral 70% Good morning.") == 5 and "\x1b" not in table
    without_text = [each | {"text": None} for each in MEETING["segments"] * 5]
    _, ann, zoe = (" ".join(line.split()) for line in terminal_lines([MEETING | {"segments": without_text}]))
    assert ann.endswith("Ann 10 utterances sadness 75%, anger 25%") and zoe.endswith("Zoë 5 utterances neutral 100%")


@pytest.mark.parametrize(
    ("header", "kind"),
    [
        ("path,channel,start,end,prediction,score_anger,no_speech,cut_off,error", "utterances"),
        ("path,channel,duration,speech,utterances,share_anger,no_speech,cut_off,error,run", "a report"),
    ],
)
def test_csv_from_version_0_2_0_is_recognised(tmp_path, header, kind):
    (path := tmp_path / "old.csv").write_text(f"{header}\n")
    assert detect_kind(path) == kind
    path.write_text(f"{header},speaker\n")
    assert detect_kind(path) is None


def test_predicts_table_streams_and_imports_nothing_heavy():
    rows = iter(INBOX[::-1])
    lines = terminal_lines(rows)
    assert "file" in next(lines) and "note.wav" in next(lines) and next(rows) == INBOX[2]
    code = "import sys, sertool.report.render.utterances; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"matplotlib", "jinja2", "sklearn", "scipy", "torch"} & set(loaded)


@pytest.mark.parametrize(
    ("since", "expected"),
    [
        ("2026-03-01T08:30Z", ["broken.wav", "meeting.wav", "new.wav"]),
        ("2026-03-01T08:31Z", ["broken.wav", "new.wav"]),
        (date(2000, 1, 1), ["broken.wav", "meeting.wav", "new.wav", "old.wav"]),
        ("1h", ["broken.wav", "new.wav"]),
    ],
)
def test_since_uses_the_modified_field_or_else_the_mtime(tmp_path, since, expected):
    for name in ("old.wav", "new.wav"):
        (tmp_path / name).touch()
    os.utime(tmp_path / "old.wav", (1e9, 1e9))
    rows = [MEETING, *INBOX[2:], *(recording(str(path), CALL) for path in tmp_path.iterdir())]
    rows = [row | {"shard": {"job": "a", "count": 2, "index": 1 + bool(index)}} for index, row in enumerate(rows)]
    result = scores(rows, since=since)
    assert sorted({Path(line["path"]).name for line in result["recordings"]}) == expected
    assert "Left out: 1 missing file without a date." in result["notes"][0]


@pytest.mark.parametrize("format", FORMATS)
def test_since_may_leave_no_recording(render, format):
    text = render([MEETING], format, since="2999-01-01", sort="anger")
    assert "meeting.wav" not in text and ("since 2999-01-01" in text or format == "csv")
    with pytest.raises(UsageError, match="--since 01/02/2026: expected a date such as"):
        render([MEETING], format, since="01/02/2026")
