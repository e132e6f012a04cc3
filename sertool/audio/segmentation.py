"""Splits a recording into utterances, incrementally and in bounded memory."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, groupby, pairwise
from typing import NamedTuple

import numpy as np
import soxr

from sertool.audio.channels import split_frames
from sertool.audio.crosstalk import FrameBatch, suppress_crosstalk
from sertool.audio.recording import MIN_CLIP_SECONDS, AudioChunk
from sertool.audio.stream import SAMPLE_RATE
from sertool.audio.vad import FRAME_SIZE, SileroVad

# A clip is one utterance if it is this short, and has no longer pause and no more non-speech audio than this.
_MAX_WHOLE_CLIP_SECONDS, _MAX_CLIP_PAUSE_SECONDS, _MAX_CLIP_NON_SPEECH_SECONDS = 30, 1.0, 4
_RETRY_STRETCH_FACTORS = 1.25, 1.15, 1.35  # tried in order; at 1.5, snoring is detected as speech


@dataclass(frozen=True)
class VadOptions:
    """Thresholds are speech probabilities. Durations are rounded down to frames of 32 ms."""

    onset_threshold: float = 0.5
    offset_threshold: float = 0.25
    confident_threshold: float = 0.6
    min_confident_seconds: float = 0.1  # a segment with less audio above `confident_threshold` is discarded
    min_silence_seconds: float = 0.52  # ends a segment; it shrinks as the segment approaches `max_segment_seconds`
    max_segment_seconds: float = 15
    start_padding_seconds: float = 0.16
    end_padding_seconds: float = 0.1


class AudioSegment(NamedTuple):
    start: float
    end: float
    channel: int | None
    samples: np.ndarray
    is_whole_clip: bool = False  # `samples` are those of the whole clip
    speaker: str | None = None
    text: str | None = None


@dataclass(frozen=True)
class VadSegmenter:
    """Splits at pauses. It is stateless, so threads can share one."""

    options: VadOptions = VadOptions()

    def segment_stream(self, chunks: Iterable[AudioChunk]) -> Iterator[AudioSegment]:
        """Yield each utterance as soon as it has ended."""
        position, endpointers = 0, list[_Endpointer]()
        for channels, group in groupby(chunks, key=lambda chunk: chunk.channels):
            # A live stream changes from a downmix to separate channels during its first utterance.
            unfinished = next(filter(_Endpointer.has_confident_segment, endpointers), None)
            endpointers = [_Endpointer(self.options, channel, position) for channel in channels]
            batches = _run_vad(group, len(channels))
            if len(channels) > 1:
                batches = suppress_crosstalk(batches, len(channels), self.options.offset_threshold)
            for frames, probabilities in batches:
                if unfinished and frames.size:
                    loudest = frames.std((1, 2)).argmax()
                    unfinished.channel, endpointers[loudest], unfinished = channels[loudest], unfinished, None
                position += frames.shape[1]
                for index, endpointer in enumerate(endpointers):
                    yield from endpointer.add_frames(frames[index], probabilities[index])
            endpointers += [unfinished] if unfinished else []
        for endpointer in endpointers:
            yield from endpointer.close_segment()

    def segment(self, chunks: Iterator[AudioChunk]) -> Iterator[AudioSegment]:
        """Like `segment_stream`, but a clip of one utterance is yielded whole, as `featurize` encodes it."""
        buffer, sample_count = [], 0
        for chunk in chunks:
            buffer.append(chunk)
            sample_count += len(chunk.samples)
            if sample_count > _MAX_WHOLE_CLIP_SECONDS * SAMPLE_RATE or len(chunk.channels) > 1:
                yield from self.segment_stream(chain(buffer, chunks))
                return
        if not sample_count:
            return
        clip = AudioChunk(buffer[0].channels, np.concatenate([chunk.samples for chunk in buffer]))
        segments = list(self.segment_stream([clip]))
        for factor in _RETRY_STRETCH_FACTORS:
            segments = segments or list(self._segment_stretched(clip, factor))
        if segments and self._is_single_utterance(segments, samples := clip.samples[:, 0]):
            segments = [AudioSegment(segments[0].start, segments[-1].end, segments[0].channel, samples, True)]
        yield from segments

    def _segment_stretched(self, clip: AudioChunk, factor: float) -> Iterator[AudioSegment]:
        """Silero misses some high-pitched speech in a poor channel, but detects it when it is slowed down.

        A lower threshold would admit music and noise. Doubling `min_confident_seconds` keeps them out of this retry.
        """
        stretched = clip._replace(samples=soxr.resample(clip.samples, SAMPLE_RATE, SAMPLE_RATE * factor))
        options = replace(self.options, min_confident_seconds=2 * self.options.min_confident_seconds)
        for segment in VadSegmenter(options).segment_stream([stretched]):
            first, last = (round(time / factor * SAMPLE_RATE) for time in (segment.start, segment.end))
            yield AudioSegment(first / SAMPLE_RATE, last / SAMPLE_RATE, segment.channel, clip.samples[first:last, 0])

    def _is_single_utterance(self, segments: list[AudioSegment], samples: np.ndarray) -> bool:
        span_seconds = segments[-1].end - segments[0].start
        rms = samples[: len(samples) // FRAME_SIZE * FRAME_SIZE].reshape(-1, FRAME_SIZE).std(1)
        audible_seconds = int(np.count_nonzero(rms > rms.max() / 50)) * FRAME_SIZE / SAMPLE_RATE
        return (
            span_seconds <= self.options.max_segment_seconds
            and all(second.start - first.end <= _MAX_CLIP_PAUSE_SECONDS for first, second in pairwise(segments))
            and audible_seconds <= span_seconds + _MAX_CLIP_NON_SPEECH_SECONDS
        )


def _run_vad(chunks: Iterable[AudioChunk], channel_count: int) -> Iterator[FrameBatch]:
    vads, remainder = [SileroVad() for _ in range(channel_count)], np.empty((channel_count, 0), np.float32)
    for chunk in chunks:
        frames, remainder = split_frames(remainder, chunk.samples, FRAME_SIZE)
        if frames.size:
            yield frames, np.stack(list(map(SileroVad.compute_probabilities, vads, frames, strict=True)))


def _count_frames(seconds: float) -> int:
    return round(seconds * SAMPLE_RATE) // FRAME_SIZE


class _Endpointer:
    """The segmentation state of one channel. Positions are frame indices."""

    def __init__(self, options: VadOptions, channel: int | None, position: int) -> None:
        self.options, self.channel, self.buffer = options, channel, np.empty((0, FRAME_SIZE), np.float32)
        self.position = self.buffer_start = self.previous_end = position
        self.start: int | None = None  # of the open segment
        self.speech_end = self.confident_count = 0
        self.start_padding = _count_frames(options.start_padding_seconds)
        self.end_padding = _count_frames(options.end_padding_seconds)

    def add_frames(self, frames: np.ndarray, probabilities: np.ndarray) -> Iterator[AudioSegment]:
        options, self.buffer = self.options, np.concatenate([self.buffer, frames])
        min_silence, max_length = _count_frames(options.min_silence_seconds), _count_frames(options.max_segment_seconds)
        for probability in probabilities.tolist():
            self.position += 1
            if self.start is None:
                if probability < options.onset_threshold:
                    continue
                self.start = max(self.position - 1 - self.start_padding, self.previous_end)
            if probability >= options.offset_threshold:
                self.speech_end = self.position
                self.confident_count += probability >= options.confident_threshold
            length = self.position - self.start
            required_silence = min(min_silence, 2 * min_silence * (1 - 1.25 * length / max_length))
            if self.position - self.speech_end >= max(self.end_padding, required_silence):
                yield from self.close_segment()
            elif length >= max_length:  # with no pause, the quietest recent frame is most likely between two words
                recent = self.buffer[: self.position - self.buffer_start][-min_silence:]
                self.speech_end = self.position - len(recent) + int(recent.std(1).argmin()) - self.end_padding
                yield from self.close_segment()
                self.start, self.speech_end = self.previous_end, self.position
        keep_from = max(self.position - self.start_padding, self.buffer_start) if self.start is None else self.start
        self.buffer, self.buffer_start = self.buffer[keep_from - self.buffer_start :], keep_from

    def has_confident_segment(self) -> bool:
        return self.confident_count >= _count_frames(self.options.min_confident_seconds)

    def close_segment(self) -> Iterator[AudioSegment]:
        if self.start is not None and self.has_confident_segment():
            self.previous_end = end = min(self.speech_end + self.end_padding, self.position)
            samples = self.buffer[self.start - self.buffer_start : end - self.buffer_start].flatten()
            if len(samples) >= MIN_CLIP_SECONDS * SAMPLE_RATE:
                times = self.start * FRAME_SIZE / SAMPLE_RATE, end * FRAME_SIZE / SAMPLE_RATE
                yield AudioSegment(*times, self.channel, samples)
        self.start, self.confident_count = None, 0
