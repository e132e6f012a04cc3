"""Files as recorders, browsers and pipes deliver them."""

import hashlib
import os
from unittest.mock import Mock, patch

import av
import numpy as np
import pytest
import soundfile
import soxr

from sertool.audio.decoding import get_duration
from sertool.audio.files import AudioError, find_audio_files
from sertool.audio.recording import load_audio
from tests.recordings import SAMPLE_RATE, encode_tracks, encoded

TIME = np.arange(6 * SAMPLE_RATE) / SAMPLE_RATE
SWEEP = (np.sin(2 * np.pi * (200 + 100 * TIME) * TIME) * np.sin(7 * TIME) ** 4 / 2).astype(np.float32)
FORMATS = {
    "m4a": ("mp4", "aac", False, SAMPLE_RATE),
    "webm": ("webm", "libopus", False, 48000),
    "ogg": ("ogg", "libopus", True, 48000),
    "mp3": ("mp3", "libmp3lame", False, SAMPLE_RATE),
    "piped mp3": ("mp3", "libmp3lame", True, SAMPLE_RATE),
    "flac": ("flac", "flac", False, SAMPLE_RATE),
    "piped flac": ("flac", "flac", True, SAMPLE_RATE),
    "wav": ("wav", "pcm_s16le", False, SAMPLE_RATE),
    "piped wav": ("wav", "pcm_s16le", True, SAMPLE_RATE),
}


def write_misnamed_file(tmp_path, data):
    (tmp_path / "misnamed.wav").write_bytes(data)
    return str(tmp_path / "misnamed.wav")


def find_peak_frequency(samples):
    return np.abs(np.fft.rfft(samples)).argmax() * SAMPLE_RATE / len(samples)


@pytest.mark.parametrize("format_name", FORMATS)
def test_whole_file_is_decoded_regardless_of_suffix_and_header(tmp_path, format_name):
    path = write_misnamed_file(tmp_path, encoded(SWEEP, *FORMATS[format_name]))
    whole, part = load_audio(path), load_audio(path, 4, 4.5)
    assert len(whole.samples) == pytest.approx(len(SWEEP), abs=2500) and not whole.truncated
    assert len(part.samples) == SAMPLE_RATE / 2 and find_peak_frequency(part.samples) == pytest.approx(
        find_peak_frequency(SWEEP[64000:72000]), abs=25
    )


@pytest.mark.parametrize("format_name", ["mp3", "ogg", "wav", "flac"])
def test_concatenated_files_are_decoded_to_the_end(tmp_path, format_name):
    audio = load_audio(write_misnamed_file(tmp_path, 2 * encoded(SWEEP, *FORMATS[format_name])))
    assert len(audio.samples) == pytest.approx(2 * len(SWEEP), rel=0.04)


@pytest.mark.parametrize("format_name", ["wav", "flac", "mp3", "ogg", "webm"])
def test_truncated_file_is_flagged(tmp_path, format_name):
    data = encoded(SWEEP, *FORMATS[format_name])
    audio = load_audio(write_misnamed_file(tmp_path, data[: len(data) * 2 // 3]))
    assert audio.truncated and 2 < len(audio.samples) / SAMPLE_RATE < 5


@pytest.mark.parametrize("stated_size", [0, 3200])
def test_wav_with_understated_length_is_decoded_whole(tmp_path, stated_size):
    soundfile.write(path := tmp_path / "a.wav", SWEEP, SAMPLE_RATE)
    data = bytearray(path.read_bytes())
    data[4:8], data[40:44] = (stated_size + 36).to_bytes(4, "little"), stated_size.to_bytes(4, "little")
    np.testing.assert_array_equal(
        load_audio(write_misnamed_file(tmp_path, data)).samples, load_audio(str(path)).samples
    )


def test_unseekable_file_is_decoded_once_for_all_spans(tmp_path, monkeypatch):
    soundfile.write(path := tmp_path / "call.wav", SWEEP[::2], 8000, "GSM610")
    monkeypatch.setattr(av, "open", open_container := Mock(wraps=av.open))
    assert [len(load_audio(str(path), start, start + 1).samples) for start in (4, 1, 3)] == [SAMPLE_RATE] * 3
    assert open_container.call_count == 1


@pytest.mark.parametrize("name", ["a.wav", "a.flac"])
def test_audio_hash_covers_sample_rate_and_channel_mean(tmp_path, name):
    soundfile.write(tmp_path / name, np.stack([SWEEP, np.roll(SWEEP, 2) / 2], 1), 22050)
    mono = soundfile.read(tmp_path / name, dtype="float32")[0].mean(1)
    assert load_audio(str(tmp_path / name)).audio_hash == hashlib.sha256(b"22050" + mono.tobytes()).hexdigest()[:32]


def test_downmix_handles_inverted_and_inactive_channels(tmp_path):
    hum = 0.2 * np.sin(2 * np.pi * 50 * TIME)
    for other in (-SWEEP, 0 * SWEEP, hum):
        soundfile.write(tmp_path / "a.wav", np.stack([SWEEP, other], 1), SAMPLE_RATE, "FLOAT")
        assert abs(np.corrcoef(load_audio(str(tmp_path / "a.wav")).samples, SWEEP)[0, 1]) > 0.9999
    np.testing.assert_allclose(load_audio(str(tmp_path / "a.wav"), channel=2).samples, hum, atol=1e-6)
    with pytest.raises(AudioError, match="no channel 3"):
        load_audio(str(tmp_path / "a.wav"), channel=3)


def test_implausible_sample_rate_is_rejected(tmp_path):
    soundfile.write(tmp_path / "a.wav", SWEEP[:14000], 1)
    with pytest.raises(AudioError, match="implausible rate: 1 Hz"):
        load_audio(str(tmp_path / "a.wav"))


def test_playlist_opens_no_other_file(tmp_path):
    soundfile.write(tmp_path / "other.wav", SWEEP, SAMPLE_RATE)
    with pytest.raises(AudioError, match="unreadable"):
        load_audio(write_misnamed_file(tmp_path, b"ffconcat version 1.0\nfile other.wav\n"))


def test_audio_files_are_found_by_content(tmp_path):
    for name in ("voicemail", "call.dat", "upload.wav.part"):
        (tmp_path / name).write_bytes(encoded(SWEEP[:SAMPLE_RATE], *FORMATS["wav"]))
    (tmp_path / "notes.txt").write_text("not a recording")
    assert [path.name for path in find_audio_files(tmp_path)] == ["call.dat", "voicemail"]


def test_unreadable_subdirectory_is_an_entry_with_an_error(tmp_path):
    (locked := tmp_path / "locked").mkdir()
    soundfile.write(tmp_path / "a.wav", SWEEP, SAMPLE_RATE)
    scandir = os.scandir

    def deny_locked(path):  # file modes do not restrict root
        if path == str(locked):
            raise PermissionError(13, "Permission denied", path)
        return scandir(path)

    with patch("os.scandir", deny_locked):
        assert find_audio_files(tmp_path) == [tmp_path / "a.wav", locked]
    with pytest.raises(AudioError, match="locked: unreadable"):
        load_audio(str(locked))
    assert find_audio_files(tmp_path / "missing") == []


@pytest.mark.parametrize(
    ("suffix", "subtype", "sample_rate"),
    [
        *[(suffix, "ULAW", 8000) for suffix in ("ulaw", "UL")],
        *[(suffix, "ALAW", 8000) for suffix in ("Alaw", "al")],
        *[("sln", "PCM_16", 8000), ("sln16", "PCM_16", 16000), ("SLN44", "PCM_16", 44100)],
        *[("vox", "VOX_ADPCM", 8000), ("GSM", "GSM610", 8000), ("g722", None, 16000)],
    ],
)
def test_suffix_of_headerless_file_gives_codec_and_sample_rate(tmp_path, suffix, subtype, sample_rate):
    path = tmp_path / f"call.{suffix}"
    if subtype:
        soundfile.write(path, soxr.resample(SWEEP, SAMPLE_RATE, sample_rate), sample_rate, subtype, format="RAW")
    else:
        path.write_bytes(encoded(SWEEP, "g722", "g722"))
    assert find_audio_files(tmp_path) == [path] and get_duration(str(path)) == pytest.approx(6, abs=0.01)
    part, expected = load_audio(str(path), 4, 4.5), find_peak_frequency(SWEEP[64000:72000])
    assert find_peak_frequency(part.samples) == pytest.approx(expected, abs=25) and not load_audio(str(path)).truncated


def test_header_takes_precedence_over_headerless_suffix(tmp_path):
    soundfile.write(path := tmp_path / "call.ulaw", SWEEP, SAMPLE_RATE, "FLOAT", format="WAV")
    np.testing.assert_array_equal(load_audio(str(path)).samples, SWEEP)


def test_wav_holding_mp3_is_truncated_only_if_data_is_missing(tmp_path):
    data = encoded(SWEEP, "wav", "libmp3lame")
    audio = load_audio(write_misnamed_file(tmp_path, data))
    assert not audio.truncated and len(audio.samples) == pytest.approx(len(SWEEP), abs=2500)
    assert load_audio(write_misnamed_file(tmp_path, data[: len(data) // 2])).truncated


@pytest.mark.parametrize(
    ("container", "subtype"), [("OGG", "VORBIS"), ("OGG", "OPUS"), ("FLAC", None), ("WAV", None), ("MP3", None)]
)
@pytest.mark.parametrize(("sample_rate", "channel_count"), [(48000, 1), (SAMPLE_RATE, 2)])
def test_format_change_in_concatenated_file_loses_no_audio(tmp_path, container, subtype, sample_rate, channel_count):
    second = np.tile(soxr.resample(SWEEP, SAMPLE_RATE, sample_rate)[:, None], channel_count)
    soundfile.write(tmp_path / "first", SWEEP, SAMPLE_RATE, subtype, format=container)
    soundfile.write(tmp_path / "second", second, sample_rate, subtype, format=container)
    path = write_misnamed_file(
        tmp_path, b"".join((tmp_path / name).read_bytes() for name in ("first", "second", "first"))
    )
    audio, expected = load_audio(path), find_peak_frequency(SWEEP[64000:72000])
    assert len(audio.samples) / SAMPLE_RATE == pytest.approx(18, abs=0.4) and not audio.truncated
    assert find_peak_frequency(load_audio(path, 10, 10.5).samples) == pytest.approx(expected, abs=60)


@pytest.mark.parametrize(("container", "codec"), [("webm", "libopus"), ("mp4", "aac"), ("mpegts", "mp2")])
@pytest.mark.parametrize(
    ("map_time", "inserted_seconds"),
    [
        pytest.param(lambda _, time: time + 10 * (time > 2), 10, id="gap"),
        pytest.param(lambda _, time: None if 1 < time < 3 else time, 0, id="dropped packets"),
        pytest.param(lambda _, time: time + 30_000 * (time > 2), 0, id="clock reset"),
    ],
)
def test_audio_after_timestamp_jump_is_at_player_time(tmp_path, container, codec, map_time, inserted_seconds):
    path = write_misnamed_file(tmp_path, encode_tracks([(SWEEP, codec, 48000)], container, map_time=map_time))
    assert get_duration(path) == pytest.approx(6 + inserted_seconds, abs=0.1)
    part, expected = load_audio(path, 4 + inserted_seconds, 4.5 + inserted_seconds), SWEEP[64000:72000]
    assert find_peak_frequency(part.samples) == pytest.approx(find_peak_frequency(expected), abs=25)


def test_timestamp_jitter_does_not_change_audio_hash(tmp_path):
    def compute_hash(map_time):
        data = encode_tracks([(SWEEP, "libopus", 48000)], "webm", map_time=map_time)
        return load_audio(write_misnamed_file(tmp_path, data)).audio_hash

    assert compute_hash(lambda _, time: time + 0.05 * (time > 2)) == compute_hash(lambda _, time: time)


def test_single_corrupt_timestamp_inserts_no_gap(tmp_path):
    data = bytearray(encoded(SWEEP, "mpegts", "mp2"))
    data[data.index(b"\0\0\1\xc0", len(data) // 2) + 10] += 1  # adds 47 s to one PES timestamp
    assert get_duration(write_misnamed_file(tmp_path, data)) == pytest.approx(6, abs=0.1)


@pytest.mark.parametrize("delay", [3, 60])
def test_further_tracks_are_further_channels_on_one_timeline(tmp_path, delay):
    tracks = [(np.tile(SWEEP[:, None], (6, 2)), "flac", 8000), (SWEEP, "flac", SAMPLE_RATE)]
    data = encode_tracks(tracks, "matroska", map_time=lambda index, time: time + delay * index)
    audio = load_audio(write_misnamed_file(tmp_path, data), channel=3)
    expected = np.pad(SWEEP, (delay * SAMPLE_RATE, max(30 - delay, 0) * SAMPLE_RATE))
    np.testing.assert_allclose(audio.samples, expected[: len(audio.samples)], atol=1e-4)
    assert len(audio.samples) == pytest.approx(len(expected), abs=100) and not audio.truncated
