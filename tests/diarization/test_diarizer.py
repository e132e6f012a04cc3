"""The diarizer's logic, with an encoder that reads the speaker's index from the sample values."""

import numpy as np
import pytest

from sertool.audio.segmentation import AudioSegment
from sertool.audio.stream import SAMPLE_RATE
from sertool.diarization import diarizer
from sertool.diarization.diarizer import SpeakerDiarizer
from sertool.diarization.encoder import STEP_SAMPLES, normalize_rows
from sertool.diarization.tdnn import EMBEDDING_SIZE
from sertool.errors import UsageError

MODES = ["assign_speakers", "assign_speakers_online"]


class FakeEncoder:
    def embed_windows(self, samples):
        indices = samples[STEP_SAMPLES // 2 :: STEP_SAMPLES].astype(int)
        noise = np.random.default_rng(len(samples)).normal(0, 0.02, (len(indices), EMBEDDING_SIZE))
        return normalize_rows(np.eye(EMBEDDING_SIZE)[indices] + noise).astype(np.float32)


def build_segments(*utterances, channels=None):
    """Each utterance is a list of (speaker index, seconds)."""
    segments, start = [], 0.0
    for turns, channel in zip(utterances, channels or [None] * len(utterances), strict=True):
        samples = np.concatenate([np.full(round(seconds * SAMPLE_RATE), index, "f4") for index, seconds in turns])
        segments.append(AudioSegment(start, start + len(samples) / SAMPLE_RATE, channel, samples))
        start = segments[-1].end + 1
    return segments


def get_speaker_numbers(segments, num_speakers=None, mode="assign_speakers"):
    labelled = getattr(SpeakerDiarizer(num_speakers, FakeEncoder()), mode)(iter(segments))
    return [int(segment.speaker.removeprefix("SPEAKER_")) for segment in labelled]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("indices", "expected"),
    [([], []), ([5, 5, 5], [0, 0, 0]), ([7, 2, 2, 7], [0, 1, 1, 0]), ([3, 1, 1, 0, 2, 1], [0, 1, 1, 2, 3, 1])],
)
def test_count_is_estimated_and_speakers_are_numbered_by_first_speech(indices, expected, mode):
    assert get_speaker_numbers(build_segments(*([(index, 5)] for index in indices)), mode=mode) == expected


@pytest.mark.parametrize("mode", MODES)
def test_segment_is_cut_at_a_speaker_change_and_others_are_unchanged(mode):
    segments = build_segments([(0, 5)], [(0, 3), (1, 5.01)], [(1, 3), (0, 0.13), (1, 3)])
    first, left, right, last = getattr(SpeakerDiarizer(encoder=FakeEncoder()), mode)(iter(segments))
    assert first.samples is segments[0].samples and first[:3] == segments[0][:3]
    assert last.samples is segments[2].samples and last.speaker == "SPEAKER_01"
    assert (left.speaker, right.speaker) == ("SPEAKER_00", "SPEAKER_01")
    assert (left.start, left.end, right.end) == (6, right.start, segments[1].end)
    assert left.end == round(left.end, 3) == pytest.approx(9, abs=0.13)
    assert len(left.samples) == round((left.end - left.start) * SAMPLE_RATE)
    assert np.array_equal(np.concatenate([left.samples, right.samples]), segments[1].samples)


def test_no_piece_is_shorter_than_the_minimum_turn():
    random = np.random.default_rng(0)
    utterances = [[(index % 2, random.uniform(0.1, 1.5)) for index in range(10)] for _ in range(20)]
    pieces = list(SpeakerDiarizer(encoder=FakeEncoder()).assign_speakers(build_segments(*utterances)))
    assert len(pieces) > 40 and min(piece.end - piece.start for piece in pieces) > 0.44


@pytest.mark.parametrize("mode", MODES)
def test_short_outlier_is_not_a_speaker(mode):
    assert get_speaker_numbers(build_segments([(0, 5)], [(1, 0.6)], [(0, 5)]), mode=mode) == [0, 0, 0]


@pytest.mark.parametrize(("num_speakers", "expected_count"), [(2, 2), (3, 3), (4, 4)])
def test_num_speakers_sets_the_count(num_speakers, expected_count):
    segments = build_segments([(0, 5)], [(1, 5)], [(2, 5)], [(3, 0.6)])
    assert len(set(get_speaker_numbers(segments, num_speakers))) == expected_count


def test_num_speakers_may_exceed_the_windows_but_must_be_positive():
    assert get_speaker_numbers(build_segments([(0, 0.2)], [(1, 0.2)]), 5) == [0, 1]
    with pytest.raises(UsageError, match="num_speakers=0"):
        SpeakerDiarizer(0)


@pytest.mark.parametrize("mode", MODES)
def test_encoder_is_not_loaded_for_a_whole_clip_one_speaker_or_separate_channels(mode, monkeypatch):
    monkeypatch.setattr(diarizer, "load_speaker_encoder", lambda: pytest.fail("the encoder was loaded"))
    mono, stereo = build_segments([(0, 5)], [(1, 5)]), build_segments([(0, 5)], [(0, 5)], channels=[2, 1])
    for segments, num_speakers, expected in [
        ([mono[0]._replace(is_whole_clip=True)], None, ["SPEAKER_00"]),
        (mono, 1, ["SPEAKER_00", "SPEAKER_00"]),
        *((stereo, count, ["SPEAKER_00", "SPEAKER_01"]) for count in (None, 1, 2)),
    ]:
        assert [each.speaker for each in getattr(SpeakerDiarizer(num_speakers), mode)(segments)] == expected


@pytest.mark.parametrize("mode", MODES)
def test_channels_are_diarized_separately_when_num_speakers_exceeds_them(mode):
    segments = build_segments([(0, 5)], [(0, 5)], [(1, 5)], [(0, 5)], channels=[1, 2, 2, 1])
    assert get_speaker_numbers(segments, 3, mode) == [0, 1, 2, 0]


def test_overlapping_channels_are_numbered_by_start_time():
    first, second = build_segments([(0, 9)], [(0, 1)], channels=[1, 2])
    assert get_speaker_numbers([second._replace(start=2, end=3), first]) == [1, 0]


def test_single_selected_channel_is_diarized():
    assert get_speaker_numbers(build_segments([(0, 5)], [(1, 5)], channels=[2, 2])) == [0, 1]


@pytest.mark.parametrize("num_speakers", [None, 3])
def test_speakers_are_linked_across_blocks(num_speakers, monkeypatch):
    monkeypatch.setattr(diarizer, "BLOCK_SECONDS", 15)
    indices = [0, 0, 0, 1, 0, 1, 2, 2, 1, 0]
    assert get_speaker_numbers(build_segments(*([(index, 5)] for index in indices)), num_speakers) == indices


@pytest.mark.parametrize(("mode", "expected_count"), [("assign_speakers", 4), ("assign_speakers_online", 1)])
def test_read_ahead_is_bounded(mode, expected_count, monkeypatch):
    monkeypatch.setattr(diarizer, "BLOCK_SECONDS", 15)
    remaining = iter(build_segments(*[[(0, 5)]] * 10))
    next(getattr(SpeakerDiarizer(encoder=FakeEncoder()), mode)(remaining))
    assert 10 - len(list(remaining)) == expected_count


def test_separate_channels_are_not_read_a_whole_block_ahead():
    def generate_turns():
        for index in range(200):
            read_indices.append(index)
            yield AudioSegment(3 * index, 3 * index + 2, 2 - index % 2, np.zeros(32000, np.float32))

    read_indices = []
    segments = SpeakerDiarizer().assign_speakers(generate_turns())
    first = next(segments)
    assert len(read_indices) < 40
    assert [segment.speaker for segment in (first, *segments)] == ["SPEAKER_00", "SPEAKER_01"] * 100
