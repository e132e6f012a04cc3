import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sertool.audio.files import AudioError
from sertool.audio.recording import AudioChunk
from sertool.audio.stream import SAMPLE_RATE
from sertool.segments.cutting import cut_spans
from sertool.segments.parsing import Span


def generate_chunks(seconds, chunk_size=7000):
    """Each sample's value is its index."""
    for start in range(0, seconds * SAMPLE_RATE, chunk_size):
        end = min(start + chunk_size, seconds * SAMPLE_RATE)
        yield AudioChunk((None,), np.arange(start, end, dtype=np.float32)[:, None])


@given(st.lists(st.tuples(st.integers(0, 1000), st.integers(0, 12) | st.integers(0, 600))), st.integers(300, 200_000))
def test_every_span_gets_its_own_samples(centiseconds, chunk_size):
    spans = [
        Span(start / 100, (start + size) / 100, "A", str(index)) for index, (start, size) in enumerate(centiseconds)
    ]
    chunks = generate_chunks(10, chunk_size)
    segments = list(cut_spans(chunks, spans, 0))
    assert len(segments) == len(spans) and next(chunks, None) is None
    assert [segment.start for segment in segments] == sorted(span.start for span in spans)
    for segment in segments:
        span = spans[int(segment.text)]
        assert (segment.start, segment.end, segment.speaker) == (span.start, min(span.end, 10), "A")
        start_index, end_index = round(segment.start * SAMPLE_RATE), round(segment.end * SAMPLE_RATE)
        assert len(segment.samples) == max(end_index - start_index, 1600) and (np.diff(segment.samples) == 1).all()
        assert segment.samples[0] <= start_index and segment.samples[-1] >= end_index - 1


def test_an_excerpt_takes_only_its_own_spans():
    spans = [Span(0, 100), Span(99, 101), Span(102, 103), Span(104, 120), *[Span(105.1, 130)] * 9]
    segments = list(cut_spans(generate_chunks(5), spans, 100))
    assert [(segment.start, segment.end, segment.samples[0]) for segment in segments] == [
        (0, 1, 0),
        (2, 3, 32_000),
        (4, 5, 64_000),
    ]
    assert not list(cut_spans(generate_chunks(5), spans[1:], 0, is_excerpt=True))


def test_a_long_span_is_split_in_bounded_memory():
    tracemalloc.start()
    segments = cut_spans(generate_chunks(1800, 160_000), [Span(600, 1e6, "A", "Hello.")], 0)
    texts, durations = zip(*((segment.text, segment.end - segment.start) for segment in segments), strict=True)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert texts[0] == "Hello." and not any(texts[1:])
    assert sum(durations) == pytest.approx(1200) and max(durations) <= 60 and peak_bytes < 25e6


def test_a_transcript_of_a_longer_recording_is_an_error():
    spans = [Span(start, start + 1) for start in range(0, 20, 2)]
    assert len(list(cut_spans(generate_chunks(17), spans, 0))) == 9
    with pytest.raises(AudioError, match="a.wav: 5 of 10 segments start after the audio ends at 9.0 s"):
        list(cut_spans(generate_chunks(9), spans, 0, path="a.wav"))
