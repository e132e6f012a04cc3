import json

import pytest

from sertool.audio.files import AudioError
from sertool.errors import SertoolError, UsageError
from sertool.segments.parsing import Span
from sertool.segments.reading import open_segment_source

EXPECTED = [Span(1.5, 3.25, "Zoë Li", "Is 1 < 2 & true?"), Span(3, 3661, "Bob", "Note: it is.")]
SEGMENTS = [span._asdict() | {"text": f" {span.text}", "words": []} for span in EXPECTED]
TRANSCRIPTS = {
    "voices.vtt": "WEBVTT\n\nNOTE a comment\n\nid/1\n00:01.500 --> 00:03.250 align:start\n<v.loud Zoë Li>Is 1 &lt; 2\n"
    "&amp; <i>true</i>?</v>\n\n00:03.000 --> 01:01:01.000\n<v Bob>Note: it is.\n",
    "meeting.VTT": "WEBVTT\n\n1\n00:00:01.500 --> 00:00:03.250\nZoë Li: Is 1 < 2 & true?\n\n"
    "2\n00:00:03.000 --> 01:01:01.000\nBob: Note: it is.",
    "whisperx.srt": "1\n00:00:01,500 --> 00:00:03,250\n[Zoë Li]: Is 1 < 2 & <i>true</i>?\n\n"
    "2\n00:00:03,000 --> 01:01:01,000\n[Bob]: Note: it is.\n\n",
    "whisperx.json": json.dumps({"segments": SEGMENTS, "language": "en"}, ensure_ascii=False),
}


def format_rttm(*file_ids):
    return "".join(f"SPEAKER {name} 1 {index} 0.5 <NA> <NA> A <NA> <NA>\n" for index, name in enumerate(file_ids))


def format_srt(*texts):
    return "".join(f"{index}\n00:00:0{index},000 --> 00:00:09,000\n{text}\n\n" for index, text in enumerate(texts, 1))


def write_files(directory, contents):
    for name, text in contents.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text, encoding="utf-8")


@pytest.mark.parametrize("name", TRANSCRIPTS)
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_each_transcript_format_gives_the_same_spans(tmp_path, name, encoding, newline):
    (tmp_path / name).write_text(TRANSCRIPTS[name], encoding=encoding, newline=newline)
    assert open_segment_source(tmp_path / name).find_spans("call.wav") == EXPECTED


@pytest.mark.parametrize(
    ("texts", "speakers"),
    [
        (["Hello.", "Warning: it is hot.", "At 10:30."], [None, None, None]),
        (["Ann: Hello.", "And more.", "More.", "Bob: Yes.", "No.", "Ann: Well."], ["Ann"] * 3 + ["Bob"] * 2 + ["Ann"]),
        (["Li, Ann (she/her): Hi.", "Li, Ann (she/her): So.", "Noise"], ["Li, Ann (she/her)"] * 2 + [None]),
        (["Um.", "Er.", "[SPEAKER_01]: Yes."], [None, None, "SPEAKER_01"]),
        (["王伟：你好", "李娜：你好"], ["王伟", "李娜"]),
    ],
)
def test_a_prefix_is_a_speaker_only_where_the_file_uses_that_convention(tmp_path, texts, speakers):
    write_files(tmp_path, {"a.srt": format_srt(*texts)})
    assert [span.speaker for span in open_segment_source(tmp_path).find_spans("a.wav")] == speakers


def test_a_block_without_text_is_no_error(tmp_path):
    write_files(tmp_path, {"a.srt": format_srt("A", "", "B"), "b.vtt": "WEBVTT\n\n \n\n00:01.000 --> 00:02.000\nC\n"})
    source = open_segment_source(tmp_path)
    assert [span.text for name in ("a.wav", "b.wav") for span in source.find_spans(name)] == ["A", "B", "C"]


def test_rttm_is_matched_by_file_id(tmp_path):
    other_lines = ";; comment\nSPKR-INFO a 1 <NA> <NA> <NA> unknown A <NA> <NA>\n\n"
    write_files(tmp_path, {"all.rttm": other_lines + format_rttm("a", "my_café.v2", "c.wav")})
    source = open_segment_source(tmp_path / "all.rttm")
    assert source.find_spans("/in/my cafe\u0301.v2.mp3") == [Span(1, 1.5, "A")]
    assert source.find_spans("c.wav") == [Span(2, 2.5, "A")]
    with pytest.raises(AudioError, match="all.rttm has no file id 'd'"):
        source.find_spans("d.wav")


def test_a_directory_is_matched_by_stem_and_then_by_relative_path(tmp_path):
    names = "monday/call.srt", "tuesday/call.srt", "b.en.srt", "c.wav.srt", "d.srt"
    write_files(tmp_path, {name: format_srt(name) for name in names} | {"d.rttm": format_rttm("d"), "e.json": "{"})
    source = open_segment_source(tmp_path)
    audio_paths = "/in/monday/call.wav", "/in/tuesday/call.wav", "b.mp3", "c.wav", "d.wav"
    assert tuple(source.find_spans(path)[0].text for path in audio_paths) == names
    for path, cause in {
        "call.wav": "several segment files",
        "f.wav": "no segment file",
        "e.wav": "e.json: inv",
    }.items():
        with pytest.raises(AudioError, match=cause):
            source.find_spans(path)


@pytest.mark.parametrize(("name", "second_path"), [("a.srt", "b.wav"), ("one.rttm", "b.wav"), (".", "other/a.wav")])
def test_one_transcript_is_not_applied_to_two_recordings(tmp_path, name, second_path):
    write_files(tmp_path, {"a.srt": format_srt("Hello."), "one.rttm": format_rttm("waveform")})
    source = open_segment_source(tmp_path / name)
    assert source.find_spans("a.wav") == source.find_spans("a.mp4") != []
    with pytest.raises(UsageError, match=f"both a.wav and {second_path}"):
        source.find_spans(second_path)
    with pytest.raises(UsageError, match="describes one recording"):
        open_segment_source(tmp_path / name).check_recordings(["a.wav", second_path])


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.rttm", b"SPEAKER a 1 0.5", "line 1: expected SPEAKER and 9 more fields"),
        ("a.rttm", b"\nSPEAKER a 1 0,5 1 <NA> <NA> A <NA> <NA>", "line 2: start is '0,5'"),
        ("a.rttm", b"SPEAKER a 1 nan 1 <NA> <NA> A <NA> <NA>", "start is 'nan'"),
        ("a.rttm", b"SPEAKER a 1 2 -1 <NA> <NA> A <NA> <NA>", "end=1 s is before start=2 s"),
        ("a.vtt", b"<html>", 'expected "WEBVTT"'),
        ("a.vtt", b"WEBVTT\n\n00:01.000 -> 00:02.000\nHello", "line 3: expected a cue"),
        ("a.srt", format_srt("café").encode("cp1252"), "not UTF-8"),
        ("a.srt", b"Hello", "invalid SRT"),
        ("a.json", b'{"segments": [{"start": 1', "invalid WhisperX JSON"),
        ("a.json", b'{"segments": [{"start": 1}]}', r"segments\[0\]: end is None"),
        ("a.json", b'{"text": "Hello"}', 'expected "segments"'),
        ("a.docx", b"PK", "unknown segment format"),
    ],
)
def test_a_broken_file_gets_one_line_with_its_name_and_the_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(SertoolError, match=f"{name}: .*{cause}") as raised:
        open_segment_source(tmp_path / name)
    assert "\n" not in str(raised.value)
