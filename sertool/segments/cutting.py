"""Cuts given spans out of a recording, in one forward pass and in bounded memory."""

import heapq
import math
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from sertool.audio.files import AudioError
from sertool.audio.recording import MIN_CLIP_SECONDS, AudioChunk
from sertool.audio.segmentation import AudioSegment
from sertool.audio.stream import SAMPLE_RATE
from sertool.phrases import counted
from sertool.progress import log

if TYPE_CHECKING:
    from sertool.segments.parsing import Span

MAX_SPAN_SECONDS = 60
_MIN_SAMPLE_COUNT = round(MIN_CLIP_SECONDS * SAMPLE_RATE)
_END_TOLERANCE_SECONDS = 0.5  # decoders disagree slightly about a file's duration
_MAX_LATE_FRACTION = 0.2


class _SampleBuffer:
    """A window over the signal that only moves forward."""

    def __init__(self, chunks: Iterator[AudioChunk]) -> None:
        self.chunks = chunks
        self.samples = np.empty(0, np.float32)
        self.end_index = 0
        self.channel: int | None = None

    def read_samples(self, start_index: int, end_index: int) -> np.ndarray:
        """A range that passes the end of the signal is cut there, or moved back to keep _MIN_SAMPLE_COUNT."""
        while self.end_index < end_index and (chunk := next(self.chunks, None)) is not None:
            kept_count = max(self.end_index - start_index, 0) + _MIN_SAMPLE_COUNT
            self.samples = np.concatenate([self.samples[-kept_count:], chunk.samples[:, 0]])
            self.end_index, self.channel = self.end_index + len(chunk.samples), chunk.channels[0]
        buffer_start = self.end_index - len(self.samples)
        start_index = min(start_index, self.end_index - _MIN_SAMPLE_COUNT)
        return self.samples[max(start_index - buffer_start, 0) : end_index - buffer_start].copy()


def cut_spans(
    chunks: Iterator[AudioChunk],
    spans: Iterable[Span],
    offset: float = 0,
    *,
    path: str = "audio",
    is_excerpt: bool = False,
) -> Iterator[AudioSegment]:
    """Yield a segment for each span, by start time, and exhaust the mono `chunks`.

    `chunks` begin `offset` seconds into the file, and segment times are relative to that. In an excerpt, which
    `offset` implies, spans outside `chunks` are expected. `path` names the recording in messages.
    """
    is_excerpt = is_excerpt or offset > 0
    spans = [span for span in spans if span.end > offset or span.start >= offset]
    buffer, late_count = _SampleBuffer(chunks), len(spans)
    parts = heapq.merge(*(_split_span(span, offset) for span in spans), key=lambda part: part[0].start)
    for span, is_first_part in parts:
        padding = max(MIN_CLIP_SECONDS - (span.end - span.start), 0) / 2
        start_index = max(round((span.start - padding) * SAMPLE_RATE), 0)
        samples = buffer.read_samples(start_index, max(round(span.end * SAMPLE_RATE), start_index + _MIN_SAMPLE_COUNT))
        duration = buffer.end_index / SAMPLE_RATE
        if span.start >= duration + _END_TOLERANCE_SECONDS * (not is_excerpt):
            break
        if is_first_part or span.start < duration:
            late_count -= is_first_part
            start, end = min(span.start, duration), min(span.end, duration)
            yield AudioSegment(start, end, buffer.channel, samples, speaker=span.speaker, text=span.text)
    duration = (buffer.end_index + sum(len(chunk.samples) for chunk in chunks)) / SAMPLE_RATE
    if late_count and not is_excerpt:
        cause = f"{late_count} of {counted(len(spans), 'segment')} start after the audio ends at {duration:.1f} s"
        # Whisper often invents one last sentence.
        if late_count == len(spans) or late_count > max(1, _MAX_LATE_FRACTION * len(spans)):
            raise AudioError(path, f"{cause}; the --segments file seems to belong to another recording")
        log.warning("%s: %s, and are skipped", path, cause)


def _split_span(span: Span, offset: float) -> Iterator[tuple[Span, bool]]:
    """Equal parts of at most MAX_SPAN_SECONDS, each with whether it is the first. Only the first has the text."""
    start, end = max(span.start - offset, 0), span.end - offset
    part_count = max(math.ceil((end - start) / MAX_SPAN_SECONDS), 1)
    step = (end - start) / part_count
    for index in range(part_count):
        part_end = end if index == part_count - 1 else start + (index + 1) * step
        yield span._replace(start=start + index * step, end=part_end, text=None if index else span.text), not index
