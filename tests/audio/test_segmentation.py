import io
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
import soxr
from scipy import signal

from sertool.audio.containers import decode
from sertool.audio.recording import AudioChunk, Recording, load_audio
from sertool.audio.segmentation import VadOptions, VadSegmenter
from sertool.audio.stream import AudioArray
from sertool.steps.fetch import fetch
from tests.recordings import SAMPLE_RATE, call, encode_tracks, joined


def segment_audio(source, live=False):
    """`source` is samples, or the bytes of a file."""
    if live:
        data = source if isinstance(source, bytes) else encode_tracks([(source, "pcm_f32le", SAMPLE_RATE)], "wav", True)
        segments = VadSegmenter().segment_stream(
            Recording(decode(io.BytesIO(data), "test", True), "test").read_chunks()
        )
    else:
        source = source if isinstance(source, bytes) else AudioArray.of(source, SAMPLE_RATE)
        segments = VadSegmenter().segment(Recording(source, "test").read_chunks())
    return sorted(segments, key=lambda segment: segment.start)


def assert_turns_match(segments, turns, tolerance=0.4):
    np.testing.assert_allclose([(item.channel or 0, item.start, item.end) for item in segments], turns, atol=tolerance)


def add_echo(stereo, delay, gain_db, reverberant=False):
    response = np.eye(1, 6400)[0]
    response += reverberant * np.random.default_rng(0).normal(0, 0.05, 6400) * np.geomspace(1, 1e-3, 6400)
    response = np.pad(response / np.linalg.norm(response) * 10 ** (gain_db / 20), (round(delay * SAMPLE_RATE), 0))
    return stereo + signal.oaconvolve(stereo[:, ::-1], response[:, None], axes=0)[: len(stereo)]


@pytest.fixture(params=["synthetic", "real"])
def speech_clips(request):
    if request.param == "synthetic":
        return request.getfixturevalue("spoken")[:4]
    directory = request.getfixturevalue("real_data") / "corpora/emodb"
    names = "03a01Wa", "08a02Na", "03a04Wc", "08a04Nc"
    return [SimpleNamespace(path=str(next(directory.rglob(f"{name}.*")))) for name in names]


@pytest.mark.parametrize("crosstalk", [0, 0.05])
def test_each_turn_is_detected_on_its_channel(spoken, crosstalk):
    samples, turns = call(spoken[:4], crosstalk)
    assert_turns_match(segment_audio(samples), turns)


@pytest.mark.parametrize("live", [False, True])
@pytest.mark.parametrize("echo", [(0.1, -25), (0.005, -15), (0.3, -12), (0.01, -12, True)], ids=str)
def test_echo_does_not_duplicate_turns(speech_clips, echo, live):
    samples, turns = call(speech_clips)
    assert_turns_match(segment_audio(add_echo(samples, *echo), live), turns, 0.8)  # the VAD can end a vowel early


@pytest.mark.parametrize("live", [False, True])
def test_overlapping_speech_is_kept_despite_echo(speech_clips, live):
    samples, turns = call(speech_clips)
    channel, start, end = turns[3]
    shift = start - turns[2][1] - 0.2  # the last turn now starts 0.2 s into the previous one
    split = round(turns[2][1] * SAMPLE_RATE)
    samples[split:, 1] = np.roll(samples[split:, 1], -round(shift * SAMPLE_RATE))
    turns[3] = channel, start - shift, end - shift
    segments = segment_audio(add_echo(samples, 0.1, -12), live)
    assert_turns_match(sorted(segments, key=lambda segment: segment.channel), sorted(turns), 0.5)


@pytest.mark.parametrize(
    ("track_names", "expected_channels"),
    [
        (["left", "right"], (1, 2)),
        (["stereo", "mix"], (1, 2)),
        (["mix", "stereo"], (2, 3)),
        (["stereo", "stereo"], (1, 2)),
        (["dual mono left", "right"], (1, 3)),
        (["mix", "mix"], (0, 0)),
    ],
    ids=str,
)
def test_each_turn_is_detected_once_across_tracks(speech_clips, track_names, expected_channels):
    stereo, turns = call(speech_clips)
    signals = {"stereo": stereo, "mix": stereo.mean(1), "left": stereo[:, 0], "right": stereo[:, 1]}
    signals["dual mono left"] = stereo[:, [0, 0]]
    tracks = [(signals[track_names[0]], "aac", SAMPLE_RATE), (signals[track_names[1]], "mp2", 48000)]
    expected = [(expected_channels[channel - 1], start, end) for channel, start, end in turns]
    assert_turns_match(segment_audio(encode_tracks(tracks, "matroska")), expected)


def test_live_stream_has_a_channel_for_each_track(spoken):
    stereo, turns = call(spoken[:4])
    data = encode_tracks([(samples, "libopus", 48000) for samples in stereo.T], "webm", piped=True)
    assert_turns_match(segment_audio(data, live=True), turns)


def test_two_microphones_on_one_speaker_are_downmixed(spoken):
    mono, spans = joined(spoken[:3])
    segments = segment_audio(np.stack([mono, 0.4 * np.roll(mono, 30)]))
    assert [segment.channel for segment in segments] == [None] * len(spans)


@pytest.mark.parametrize("gain", [1, 0.01])
def test_single_utterance_clip_is_yielded_whole(spoken, gain):
    mono, _ = joined(spoken[:1])
    (segment,) = segment_audio(gain * mono)
    assert segment.is_whole_clip and len(segment.samples) == len(mono)


def test_silence_noise_and_tones_are_not_speech():
    time = np.arange(5 * SAMPLE_RATE) / SAMPLE_RATE
    for samples in (0 * time, np.random.default_rng(0).normal(0, 0.1, len(time)), np.sin(2 * np.pi * 440 * time) / 2):
        assert segment_audio(samples) == []


def test_speech_is_detected_through_gsm_line(real_data):
    bandpass, missed = signal.butter(6, [300, 3400], "band", fs=SAMPLE_RATE, output="sos"), []
    for path in sorted((real_data / "corpora/emodb").rglob("1[03]a0[15][AW]*.flac")):
        samples = load_audio(str(path)).samples
        samples = samples + np.random.default_rng(0).normal(0, samples.std() / 30, len(samples))
        samples = soxr.resample(signal.sosfilt(bandpass, samples), SAMPLE_RATE, 8000)
        soundfile.write(file := io.BytesIO(), 0.7 * samples / np.abs(samples).max(), 8000, "GSM610", format="WAV")
        missed.append(not segment_audio(file.getvalue()))
    assert missed and not any(missed)


@pytest.mark.parametrize("chunk_size", [700, 10**7])
def test_continuous_speech_is_split_at_quietest_frame_without_loss(chunk_size):
    options = VadOptions(onset_threshold=0, offset_threshold=0, confident_threshold=0)  # every frame is speech
    samples = np.random.default_rng(0).normal(size=(1250 * 512, 1)).astype(np.float32)
    samples[460 * 512 : 461 * 512] /= 100
    chunks = (AudioChunk((None,), samples[start : start + chunk_size]) for start in range(0, len(samples), chunk_size))
    segments = list(VadSegmenter(options).segment_stream(chunks))
    assert segments[0].end == 460 * 512 / SAMPLE_RATE
    assert max(segment.end - segment.start for segment in segments) <= options.max_segment_seconds == 15
    np.testing.assert_array_equal(np.concatenate([segment.samples for segment in segments]), samples[:, 0])


def test_fetch_splits_long_recordings_only(spoken, tmp_path):
    samples, turns = call(spoken[:4])
    soundfile.write(tmp_path / "call.wav", samples, SAMPLE_RATE)
    soundfile.write(tmp_path / "word.wav", joined(spoken[:1])[0], SAMPLE_RATE)
    *parts, word = fetch("mine", tmp_path, utterances=True)
    assert_turns_match(parts, turns)
    assert (word.id, word.start) == ("mine/word", None) and len({clip.id for clip in parts}) == 4
