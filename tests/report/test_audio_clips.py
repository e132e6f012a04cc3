from base64 import b64encode

import numpy as np
import pytest
import soundfile

from sertool.audio_clips import CLIP_MIME_TYPE, encode_clip
from tests.browser import browser, page  # noqa: F401


@pytest.fixture
def clip(tmp_path):
    """Seconds 2 to 7 of channel 2, which holds 800 Hz there and 400 Hz elsewhere."""
    time = np.arange(80_000) / 8000
    frequencies = np.stack([np.full_like(time, 200), np.where((time >= 2) & (time < 7), 800, 400)], 1)
    soundfile.write(tmp_path / "call.wav", 0.5 * np.sin(2 * np.pi * frequencies * time[:, None]), 8000)
    return encode_clip(str(tmp_path / "call.wav"), 2, 7, 2)


def test_clip_is_small_and_holds_the_requested_span_and_channel(clip, tmp_path):
    (tmp_path / "clip.mp3").write_bytes(clip)
    samples, sample_rate = soundfile.read(tmp_path / "clip.mp3")
    assert np.abs(np.fft.rfft(samples)).argmax() * sample_rate / len(samples) == pytest.approx(800, abs=2)
    assert 100 * len(b64encode(clip)) < 2_500_000


def test_browser_decodes_clip(clip, page):  # noqa: F811
    script = "url => new Promise((resolve, reject) => Object.assign(new Audio(url), "
    script += "{oncanplay() { resolve(this.duration) }, onerror: reject}))"
    duration = page.evaluate(script, f"data:{CLIP_MIME_TYPE};base64,{b64encode(clip).decode()}")
    assert duration == pytest.approx(5, abs=0.2)
