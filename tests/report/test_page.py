"""The recordings page, in Chromium."""

# ruff: noqa: F811

import numpy as np
import pytest
import soundfile

from sertool.errors import UsageError
from sertool.formats.signatures import detect_kind
from sertool.steps.report import report
from tests.browser import browser, page  # noqa: F401
from tests.report.made_up import recording, segment

MARKUP = "</script><!--<script><img src=x onerror=alert(1)> &amp;"
SEGMENTS = [
    segment(1, 4, "neutral", 0.9, arousal=0.2) | {"speaker": "Ann", "text": "Good morning."},
    segment(5, 5.5, "happiness", 0.9, arousal=0.5) | {"speaker": "Ann", "text": "Great!"},
    segment(10, 14, "anger", 0.8, arousal=0.9) | {"speaker": MARKUP, "text": MARKUP},
]


@pytest.fixture
def open_report(page, tmp_path):
    def open_report(rows, **options):
        report(rows, path := tmp_path / "pages" / "report.html", **options)
        page.goto(path.as_uri())
        return path

    return open_report


@pytest.fixture
def audio_path(tmp_path):
    soundfile.write(path := tmp_path / "<b>café #1? 100%.wav", 0.1 * np.sin(np.arange(160_000)), 8000)
    return path


def wait_until(page, condition):
    """`wait_for_function` may use eval, which the page's CSP forbids."""
    page.evaluate(f"""async () => {{
        const audio = document.querySelector("audio"), deadline = Date.now() + 60000;
        while (!({condition})) {{
            if (Date.now() > deadline) throw Error("timeout");
            await new Promise(resolve => setTimeout(resolve, 10));
        }}
    }}""")


def get_playhead_seconds(page):
    return page.locator(".playhead").evaluate("playhead => parseFloat(playhead.style.left)") / 100 * 20


def get_file_names(page):
    return page.locator("#recording-table tbody a").all_inner_texts()


def test_an_utterance_plays_from_the_linked_file_and_the_timeline_follows(page, open_report, audio_path):
    path = open_report([recording(str(audio_path), SEGMENTS, 20)])
    assert "data:audio" not in path.read_text() and detect_kind(path) == "a report"
    page.get_by_role("button", name="Great!").click()
    wait_until(page, "audio.paused && audio.currentTime >= 5.5")
    assert page.evaluate("document.querySelector('audio').played.start(0)") == pytest.approx(5, abs=0.05)
    assert page.get_attribute("audio", "src").startswith("./../%3Cb%3E")
    assert 5.5 <= get_playhead_seconds(page) < 10
    page.locator('rect[fill="#d63b2f"]').click()
    wait_until(page, "audio.currentTime > 10 && (audio.pause(), document.querySelector('.transcript .playing'))")
    assert 10 <= get_playhead_seconds(page) < 14 and MARKUP in page.inner_text(".transcript .playing")


def test_a_timeline_has_a_lane_for_each_speaker_and_names_stay_text(page, open_report, audio_path):
    open_report([recording(str(audio_path), SEGMENTS, 20)])
    assert page.locator(".lanes > small").all_inner_texts() == [MARKUP, "Ann"] and page.locator(".curves").count() == 2
    bar = page.locator('rect[fill="#d63b2f"]')
    assert [bar.get_attribute(name) for name in ("x", "width", "height")] == ["500", "200", "80"]
    assert page.locator(".moments q").all_inner_texts() == [MARKUP, "Great!"]
    assert get_file_names(page) == [audio_path.name] and page.locator("img").count() == 0


def test_a_long_timeline_shows_a_lone_angry_utterance(page, open_report):
    segments = [segment(time, time + 4, "anger" if time == 18_000 else "neutral") for time in range(0, 36_000, 20)]
    open_report([recording("day.wav", segments, 36_000)])
    top_bar = page.locator("rect").last
    assert [top_bar.get_attribute(name) for name in ("x", "width", "fill")] == ["500", "2", "#d63b2f"]


def test_embedded_moments_play_without_the_file(page, open_report, audio_path, caplog):
    rows = [recording(str(audio_path), SEGMENTS, 20), recording("/missing.wav", [segment(0, 3, "sadness", 0.5)])]
    open_report(rows, embed_audio=True)
    assert "/missing.wav" in caplog.text
    audio_path.unlink()
    page.locator(".moments .play").first.click()
    wait_until(page, "audio.currentTime > 0 && (audio.pause(), document.querySelector('.playhead'))")
    assert page.evaluate("document.querySelector('audio').duration") == pytest.approx(4, abs=0.2)
    assert 10 <= get_playhead_seconds(page) <= 14.2
    with pytest.raises(UsageError, match="--embed-audio: needs --format html"):
        report(rows, embed_audio=True)


@pytest.mark.parametrize(("name", "message"), [("moved.wav", "moved from ../moved.wav"), ("a.au", "play the format")])
def test_an_unplayable_file_says_why(page, open_report, tmp_path, name, message):
    soundfile.write(tmp_path / "a.au", np.zeros(8000), 8000)
    open_report([recording(str(tmp_path / name), SEGMENTS, 20)])
    page.locator(".moments .play").first.click()
    assert message in page.locator("#player-error:not(:empty)").inner_text()


def build_call(index):
    """Anger grows with `index`, the date falls with it, and every tenth call has a third speaker."""
    segments = [
        segment(0, 50, "neutral") | {"speaker": "agent"},
        segment(50, 52 + index, "anger", 0.5 + index / 100) | {"speaker": "caller"},
        segment(100, 150, "neutral") | {"speaker": "caller"},
        *[segment(150, 151, "sadness") | {"speaker": "manager"}] * (index % 10 == 0),
    ]
    return recording(f"/in/{index}.wav", segments, 160, modified=f"2026-03-{30 - index:02}T09:30:00+01:00")


def test_rows_can_be_sorted_filtered_and_followed_to_their_timelines(page, open_report):
    open_report([*map(build_call, range(25)), recording("/in/bad.wav", [], None, error="not audio")])
    assert get_file_names(page) == [f"{index}.wav" for index in range(20)]
    assert "2026-03-30 09:30" in page.inner_text("#recording-table") and "not audio" in page.inner_text("#failures")
    page.locator(".moments a").first.click()  # on the second page
    assert page.inner_text(":target b") == "24.wav" and page.inner_text("#page-status") == "21 to 26 of 26"
    for heading, first_name in (("anger", "24.wav"), ("date", "0.wav"), ("date", "24.wav")):
        page.locator("#recording-table thead").get_by_text(heading).click()
        assert get_file_names(page)[0] == first_name
    page.select_option("#speaker-filter", "manager")
    assert get_file_names(page) == ["20.wav", "10.wav", "0.wav"] and page.locator(".lane").count() == 3
    page.fill("#name-filter", "10.W")
    assert get_file_names(page) == ["10.wav"]
    page.select_option("#emotion-filter", label="anger")
    assert page.inner_text("#page-status") == "No recording matches"
    page.locator(".moments a").first.click()
    assert page.locator(".timeline b", has_text="24.wav").is_visible()


@pytest.mark.parametrize("width", [1200, 375])
def test_no_column_is_hidden(page, open_report, width):
    scores = {f"frustration-{index}": 0.1 for index in range(10)}
    fields = {"scores": scores, "speaker": "SPEAKER_00", "ratings": {"arousal": 1, "dominance": 2, "valence": 3}}
    segments = [segment(index, index + 1, name) | fields for index, name in enumerate(scores)]
    page.set_viewport_size({"width": width, "height": 800})
    open_report([recording("long_name_" * 12 + ".wav", segments, modified="2026-03-01T09:30:00Z")])
    script = "elements => elements.map(element => element.scrollWidth - element.clientWidth)"
    assert page.locator("html, #recordings .scroll").evaluate_all(script) == [0, 0]


def test_a_page_from_version_0_2_0_is_replaced(tmp_path):
    (path := tmp_path / "old.html").write_text(
        '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:">\n"""
        "<title>sertool report</title>\n"
    )
    report([build_call(1)], path)
    assert "Moments worth hearing" in path.read_text()
