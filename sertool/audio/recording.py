"""A recording at 16 kHz: in chunks with a signal for each speaker's channel, or downmixed and whole."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import soxr

from sertool.audio.channels import ChannelAnalyzer
from sertool.audio.decoding import Source, open_audio
from sertool.audio.files import AudioError
from sertool.audio.stream import SAMPLE_RATE, AudioStream

MIN_CLIP_SECONDS = 0.1
MAX_CLIP_SECONDS = 4 * 3600  # of a clip that is buffered whole
SILENCE_THRESHOLD = 1e-7  # peak to peak; under one step of 24-bit audio
_MAX_AMPLITUDE = 1e12  # beyond this, squares overflow float32
_MAX_BUFFERED_BLOCKS = 6  # a longer multichannel file is decoded twice
_STREAM_ANALYSIS_SECONDS = 30  # counted from a stream's first activity; its channel routing is then fixed

# A block, its downmix weights, and the indices of the channels to keep separate (empty to downmix).
RoutedBlock = tuple[np.ndarray, np.ndarray, list[int]]


class AudioChunk(NamedTuple):
    channels: tuple[int | None, ...]  # numbered from 1; None is a downmix
    samples: np.ndarray  # (frames, channels)


@dataclass
class Recording:
    source: Source
    name: str
    start: float | None = None
    end: float | None = None
    channel: int | None = None
    # Set once `read_chunks` is exhausted:
    duration: float = 0
    audio_hash: str = ""  # of the downmix before resampling, so it is equal for a lossless copy in another container
    truncated: bool = False
    is_silent: bool = False

    def read_chunks(
        self, separate_channels: bool = True, min_seconds: float = MIN_CLIP_SECONDS, max_seconds: float = np.inf
    ) -> Iterator[AudioChunk]:
        """With `separate_channels`, channels that carry different speakers are not downmixed."""
        too_long = f"longer than {max_seconds / 3600:g} hours; cut it with `fetch --utterances`"
        with open_audio(self.source, self.name, self.start, self.end) as audio:
            if min(self.end or np.inf, audio.duration or 0) - (self.start or 0) > max_seconds:
                raise AudioError(self.name, too_long)
            sample_rate, frame_count, minimum, maximum = audio.sample_rate, 0, np.inf, -np.inf
            digest, resampler = hashlib.sha256(str(sample_rate).encode()), None
            channels: tuple[int | None, ...] = ()
            for block, weights, channel_indices in self._route_channels(audio, separate_channels):
                mono = block[:, 0] if audio.channel_count == 1 else block @ weights
                digest.update(np.ascontiguousarray(mono).data)
                # Measured before resampling, which makes a constant signal ring at its ends.
                minimum, maximum = min(minimum, mono.min()), max(maximum, mono.max())
                if (frame_count := frame_count + len(block)) > max_seconds * sample_rate:
                    raise AudioError(self.name, too_long)
                samples = np.ascontiguousarray(block[:, channel_indices]) if channel_indices else mono[:, None]
                if channels != (block_channels := tuple(index + 1 for index in channel_indices) or (self.channel,)):
                    channels = block_channels
                    if sample_rate != SAMPLE_RATE:
                        resampler = soxr.ResampleStream(sample_rate, SAMPLE_RATE, len(channels))
                yield AudioChunk(channels, resampler.resample_chunk(samples) if resampler else samples)
            self.duration, self.truncated = frame_count / sample_rate, audio.truncated
            self.audio_hash = digest.hexdigest()[:32]
            if not frame_count:
                limit = f"but the file lasts {audio.duration:.2f} s" if audio.duration else "after the file's end"
                cause = f"starts at {self.start:g} s, {limit}" if self.start else "no samples"
                raise AudioError(self.name, f"empty: {cause}")
            if self.duration < min_seconds:
                raise AudioError(self.name, f"too short: {self.duration:.3f} s; the minimum is {min_seconds} s")
            self.is_silent = bool(maximum - minimum < SILENCE_THRESHOLD)
            if resampler:
                yield AudioChunk(channels, resampler.resample_chunk(samples[:0], last=True))

    def _check_finite(self, block: np.ndarray) -> np.ndarray:
        if not max(block.max(), -block.min()) < _MAX_AMPLITUDE:
            raise AudioError(self.name, f"not finite: some samples are NaN, infinite or above {_MAX_AMPLITUDE:g}")
        return block

    def _route_channels(self, audio: AudioStream, separate_channels: bool) -> Iterator[RoutedBlock]:
        blocks: Iterator[np.ndarray] = map(self._check_finite, audio.blocks)
        if (self.channel or 1) > audio.channel_count:
            raise AudioError(self.name, f"has no channel {self.channel}, only {audio.channel_count}")
        if self.channel or audio.channel_count == 1:
            weights = np.eye(audio.channel_count, dtype=np.float32)[(self.channel or 1) - 1]
            yield from ((block, weights, []) for block in blocks)
            return
        analyzer = ChannelAnalyzer(audio)
        if isinstance(self.source, AudioStream):
            yield from _route_live_channels(blocks, analyzer, audio.sample_rate)
            return
        buffer = list(islice(blocks, _MAX_BUFFERED_BLOCKS))
        for block in chain(buffer, blocks):
            analyzer.add_block(block)
        weights, dominant_count, _ = analyzer.analyze_channels()
        channel_indices = np.flatnonzero(weights).tolist() if separate_channels and dominant_count > 1 else []
        if len(buffer) < _MAX_BUFFERED_BLOCKS:
            yield from ((block, weights, channel_indices) for block in buffer)
            return
        with open_audio(self.source, self.name, self.start, self.end) as second_pass:
            yield from ((block, weights, channel_indices) for block in second_pass.blocks)


def _route_live_channels(
    blocks: Iterator[np.ndarray], analyzer: ChannelAnalyzer, sample_rate: int
) -> Iterator[RoutedBlock]:
    """A stream is read once and its second speaker may come later, so one dominant channel separates them all."""
    channel_indices, active_seconds = list[int](), 0.0
    for index, block in enumerate(blocks):
        # The analysis costs more with each block, so a long run of digital silence is left out of it.
        if active_seconds < _STREAM_ANALYSIS_SECONDS and (index < 1000 or block.any()):
            analyzer.add_block(block)
            weights, dominant_count, is_active = analyzer.analyze_channels()
            channel_indices = list(range(len(weights))) if dominant_count else channel_indices
            active_seconds += len(block) / sample_rate * is_active
        yield block, weights, channel_indices


@dataclass(frozen=True)
class Audio:
    samples: np.ndarray  # float32, mono, at SAMPLE_RATE
    audio_hash: str
    truncated: bool


def read_whole_clip(recording: Recording, min_seconds: float = MIN_CLIP_SECONDS) -> np.ndarray:
    """The mono samples of `recording`. Only the 16 kHz result is ever buffered whole."""
    buffer = bytearray()
    for _, samples in recording.read_chunks(False, min_seconds, MAX_CLIP_SECONDS):
        buffer += samples.tobytes()
    if recording.is_silent:
        raise AudioError(recording.name, "silent")
    return np.frombuffer(buffer, np.float32)


def load_audio(
    path: str, start: float | None = None, end: float | None = None, channel: int | None = None,
    min_seconds: float = MIN_CLIP_SECONDS,
) -> Audio:  # fmt: skip
    recording = Recording(path, path, start, end, channel)
    return Audio(read_whole_clip(recording, min_seconds), recording.audio_hash, recording.truncated)
