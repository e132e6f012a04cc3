import pytest

from sertool.corpora.own.tier_formats import read_tier_file
from sertool.errors import UsageError
from sertool.formats.outputs import check_output
from sertool.segments.parsing import Span
from sertool.segments.reading import open_segment_source
from sertool.segments.writing import SEGMENT_FORMATS, format_segments
from tests.browser import browser, page  # noqa: F401
from tests.report.made_up import recording, segment

TEXT = '[sic] <b>"a"</b> --> &amp; 怒 ! x'
SEGMENTS = [
    segment(3, 3700.5, "anger") | {"speaker": "Ann <Li>", "text": TEXT.replace(" -->", "\n\n-->")},
    segment(0.5, 4, "neutral") | {"speaker": "Ann <Li>"},
    segment(5, 5, "sadness", channel=2),
]
ROW = recording("/in/my call.wav", SEGMENTS, 4000)


def write_segments(path, rows):
    path.write_text("".join(format_segments(rows, path.suffix)), encoding="utf-8")
    return path


def test_rttm_has_ten_fields_and_a_unique_id_for_each_recording(tmp_path):
    rows = [ROW, *(recording(f"/{day}/a.wav", [segment(day, 9, "anger")]) for day in (1, 2)), recording("b.wav", [])]
    lines = write_segments(path := tmp_path / "all.rttm", rows).read_text().splitlines()
    assert lines[0] == "SPEAKER my_call 1 0.500 3.500 <NA> <NA> Ann_<Li> <NA> <NA>"
    assert [len(line.split()) for line in lines] == [10] * 5
    assert open_segment_source(path).find_spans("/2/a.wav") == [Span(2, 9, "unknown")]


def test_webvtt_reads_back_without_its_emotion_labels(tmp_path):
    spans = open_segment_source(write_segments(tmp_path / "a.vtt", [ROW])).find_spans("a.wav")
    assert spans == [Span(0.5, 4, "Ann <Li>"), Span(3, 3700.5, "Ann <Li>", TEXT), Span(5, 5.001, "channel_2")]


def test_webvtt_opens_in_a_browser(page):  # noqa: F811
    script = """text => new Promise((resolve, reject) => {
        const element = document.body.appendChild(new Audio()).appendChild(document.createElement("track"));
        element.onload = () => resolve([...element.track.cues].map(
            cue => [cue.startTime, cue.endTime, cue.getCueAsHTML().textContent]));
        element.onerror = reject;
        element.src = URL.createObjectURL(new Blob([text], {type: "text/vtt"}));
        element.track.mode = "hidden";
    })"""
    cues = page.evaluate(script, "".join(format_segments([ROW], ".vtt")))
    assert cues == [[0.5, 4, "[neutral]"], [3, 3700.5, f"[anger] {TEXT}"], [5, pytest.approx(5.001), "[sadness]"]]


def test_textgrid_has_tiers_for_each_speaker_without_overlaps(tmp_path):
    tiers = read_tier_file(write_segments(tmp_path / "a.TextGrid", [ROW]))
    assert {tier.name: tier.intervals for tier in tiers} == {
        "Ann <Li> emotion": [(0.5, 4, "neutral")],
        "Ann <Li> (2) emotion": [(3, 3700.5, "anger")],
        "Ann <Li> (2) text": [(3, 3700.5, TEXT)],
        "channel_2 emotion": [(5, 5.001, "sadness")],
    }


@pytest.mark.parametrize("suffix", [".vtt", ".TextGrid"])
def test_a_format_of_one_recording_refuses_two(suffix):
    with pytest.raises(UsageError, match="holds one recording"):
        list(format_segments([ROW, recording("b.wav", [])], suffix))


@pytest.mark.parametrize("suffix", SEGMENT_FORMATS)
def test_only_an_unedited_output_is_replaced(tmp_path, suffix):
    for rows in ([recording("music.wav", [])], [ROW]):
        check_output(write_segments(path := tmp_path / f"a{suffix}", rows), "segments")
    text = path.read_text(encoding="utf-8")
    for edited_text in (text.replace("Ann", "Eve"), text + "\nmore\n", text[: text.rindex("sertool-")]):
        path.write_text(edited_text, encoding="utf-8")
        with pytest.raises(UsageError, match="name another file"):
            check_output(path, "segments")
