"""Compressed audio, video and live streams, decoded by FFmpeg. Durations in headers are not trusted."""

import os
import warnings
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import tee
from typing import Any, BinaryIO

import av
import numpy as np

from sertool.audio.concatenation import find_headers, split_at_format_changes
from sertool.audio.files import AudioError
from sertool.audio.stream import BLOCK_FRAMES, AudioStream

_SANDBOX_OPTIONS = {"protocol_whitelist": "none"}  # a playlist could otherwise open other files or URLs
_LIVE_OPTIONS = {"probesize": "32", "analyzeduration": "1", "max_probe_packets": "1", "ignore_length": "1"}
_MAX_CONSECUTIVE_ERRORS = 1000
_MAX_PADDING_SECONDS = 0.25  # a file that is shorter than its header states by more than this is truncated
_MAX_INTERLEAVE_SECONDS = 20  # a track with no frame while another advances this far is silent
_MAX_CODEC_DELAY_SECONDS, _MAX_JITTER_SECONDS = 0.15, 0.1  # a smaller start offset, or later drift, is not a gap
_MAX_GAP_SECONDS, _MAX_GAP_RATIO = 4 * 3600, 10  # total inserted silence: a constant, plus this ratio of decoded audio
_UNTIMED_FORMATS = ("mp3", "flac", "wav")  # their timestamps are FFmpeg's estimates, and count a repeated header
# A live stream's format is unknown until it is open, and only the WAV demuxer takes `ignore_length`.
warnings.filterwarnings("ignore", "The demuxer did not use these options")

Frames = Iterator[av.AudioFrame | None]  # of one track; None while the demuxer has only other tracks' frames


def decode(
    file: BinaryIO, name: str, live: bool = False, ignore_length: bool = False, demuxer: str | None = None
) -> AudioStream:
    """Each track's channels in turn. `live` yields blocks on arrival; `ignore_length` reads past a WAV's stated end."""
    options = _SANDBOX_OPTIONS | (_LIVE_OPTIONS if live else {"ignore_length": "1"} if ignore_length else {})
    parts = iter([file]) if live else split_at_format_changes(file)
    try:
        container = av.open(first_part := next(parts), "r", demuxer, container_options=options)
    except av.FFmpegError:
        raise AudioError(name, "unreadable: unknown audio or video format, or a corrupt header") from None
    if not (streams := _list_audio_streams(container)):
        raise AudioError(name, "unreadable: no audio track that can be decoded")
    tracks = _demux_tracks(container)
    if not any(first_frames := list(map(_peek_frame, tracks))):
        raise AudioError(name, "empty: no audio can be decoded")
    formats = [frame or stream.codec_context for frame, stream in zip(first_frames, streams, strict=True)]
    sample_rate = max(item.sample_rate for item in formats)
    layouts = [item.layout if item.layout.nb_channels else av.AudioLayout("mono") for item in formats]
    widths = [layout.nb_channels for layout in layouts]
    audio = AudioStream(name, sample_rate, sum(widths), is_multitrack=len(tracks) > 1)
    min_frames = 1 if live else sample_rate * _MAX_INTERLEAVE_SECONDS // 4 if audio.is_multitrack else BLOCK_FRAMES

    def read_part(part: BinaryIO, container: Any, tracks: list[Frames]) -> Iterator[np.ndarray]:
        with container:
            frame_count = 0
            padded = (tracks + [iter(())] * len(layouts))[: len(layouts)]
            pcm = [_render_track(container, *pair, sample_rate) for pair in zip(padded, layouts, strict=True)]
            for block in _merge_tracks(pcm, widths, min_frames):
                frame_count += len(block)
                yield block
            audio.truncated |= not live and _is_truncated(container, part, frame_count / sample_rate)

    def read_blocks() -> Iterator[np.ndarray]:
        yield from read_part(first_part, container, tracks)
        for part in parts:
            try:
                next_container = av.open(part, "r", container_options=options)
            except av.FFmpegError:
                audio.truncated = True
            else:
                yield from read_part(part, next_container, _demux_tracks(next_container))

    audio.blocks = read_blocks()
    return audio


def _list_audio_streams(container: Any) -> list[Any]:
    return [stream for stream in container.streams.audio if stream.codec_context]


def _peek_frame(frames: Frames) -> av.AudioFrame | None:
    """`frames` must be a `tee` iterator, which is not advanced."""
    return next(tee(frames, 1)[0], None)


def _decode_frames(container: Any, streams: list[Any]) -> Iterator[tuple[int, av.AudioFrame]]:
    """Stream indices and frames. An undecodable packet, such as the header of a concatenated file, is skipped."""
    error_count = 0
    while error_count < _MAX_CONSECUTIVE_ERRORS:
        try:
            for packet in container.demux(streams):
                with suppress(av.FFmpegError):
                    yield from ((packet.stream.index, frame) for frame in packet.decode())
                    error_count = 0
            return
        except av.FFmpegError:
            error_count += 1


def _demux_tracks(container: Any) -> list[Frames]:
    """An iterator for each audio track. They share one pass over the input, through bounded queues."""
    streams = _list_audio_streams(container)
    frames = _decode_frames(container, streams)
    queues = {stream.index: deque[av.AudioFrame]() for stream in streams}

    def is_full(queue: deque[av.AudioFrame]) -> bool:
        return bool(queue) and len(queue) * queue[0].samples > _MAX_INTERLEAVE_SECONDS * queue[0].sample_rate

    def read_track(queue: deque[av.AudioFrame]) -> Frames:
        while True:
            if queue or any(map(is_full, queues.values())):
                yield queue.popleft() if queue else None
            elif item := next(frames, None):
                queues[item[0]].append(item[1])
            else:
                return

    return [tee(read_track(queue), 1)[0] for queue in queues.values()]


def _render_track(container: Any, frames: Frames, layout: av.AudioLayout, sample_rate: int) -> Iterator[Any]:
    """Interleaved float32 buffers on a player's timeline: a late start and each timestamp gap become silence."""
    first_frame, is_timed = None, container.format.name not in _UNTIMED_FORMATS
    origin = None if container.start_time is None else container.start_time / av.time_base
    # Matroska states its duration independently of the timestamps, so one beyond it is corrupt.
    max_position = (_get_matroska_duration(container) or np.inf) + 1
    tolerance = _MAX_CODEC_DELAY_SECONDS if len(container.streams.audio) == 1 else 0
    position, decoded_seconds, input_format, resampler = 0.0, 0.0, None, av.AudioResampler()
    for frame in frames:
        gap = 0.0 if frame else _MAX_JITTER_SECONDS
        first_frame = first_frame or frame
        # After a sample rate change, a raw stream's timestamps still advance at the first rate.
        is_timed &= not (frame and first_frame) or frame.sample_rate == first_frame.sample_rate
        if frame and is_timed and frame.time is not None:
            origin = frame.time if origin is None else origin
            lag = frame.time - origin - position
            if frame is first_frame and lag <= tolerance:
                origin += lag
            elif not -1 < lag <= tolerance and not _is_outlier(frame, _peek_frame(frames), lag):
                if lag > 0 and position + lag < min(max_position, _MAX_GAP_SECONDS + _MAX_GAP_RATIO * decoded_seconds):
                    gap = lag
                else:  # a clock reset
                    origin += lag
            tolerance = _MAX_JITTER_SECONDS
        for remaining in range(round(gap * sample_rate), 0, -sample_rate):
            yield bytes(4 * layout.nb_channels * min(remaining, sample_rate))
        position += gap
        if frame:
            if input_format != (frame_format := (frame.format.name, frame.layout.name, frame.sample_rate)):
                input_format, resampler = frame_format, av.AudioResampler("flt", layout, sample_rate)
            position += frame.samples / frame.sample_rate
            decoded_seconds += frame.samples / frame.sample_rate
            for output in resampler.resample(frame):
                yield memoryview(output.planes[0])[: 4 * layout.nb_channels * output.samples]


def _is_outlier(frame: Any, next_frame: Any, lag: float) -> bool:
    """Whether the next timestamp reverts the jump of `lag` seconds."""
    return bool(next_frame and next_frame.time) and abs(lag + next_frame.time - frame.time) < abs(lag) / 2


def _merge_tracks(tracks: list[Iterator[Any]], widths: list[int], min_frames: int) -> Iterator[np.ndarray]:
    """Blocks with `widths[i]` channels from track i. A track that has ended is zero-padded."""
    buffers = [bytearray() for _ in tracks]
    while True:
        for track, buffer, width in zip(tracks, buffers, widths, strict=True):
            while len(buffer) < 4 * width * min_frames and (data := next(track, None)) is not None:
                buffer.extend(data)
        lengths = [len(buffer) // (4 * width) for buffer, width in zip(buffers, widths, strict=True)]
        if not (frame_count := min((length for length in lengths if length >= min_frames), default=max(lengths))):
            return
        columns = []
        for index, width in enumerate(widths):
            data, size = buffers[index], 4 * width * frame_count
            data.extend(bytes(max(size - len(data), 0)))
            buffers[index] = data[size:]
            columns.append(np.frombuffer(data, np.float32, size // 4).reshape(-1, width))
        yield np.hstack(columns) if len(columns) > 1 else columns[0]


def _get_matroska_duration(container: Any) -> float:
    """0 for another format, and where FFmpeg estimates the duration from the bit rate, which sets it on the streams."""
    is_stated = container.format.name.startswith("matroska") and container.duration
    if not is_stated or all(stream.duration for stream in container.streams):
        return 0
    return (container.duration - (container.start_time or 0)) / av.time_base


def _is_truncated(container: Any, file: BinaryIO, decoded_seconds: float) -> bool:
    demuxer, stream = container.format.name.partition(",")[0], container.streams.audio[0]
    if demuxer == "ogg":  # it states no duration, but flags its last page
        file.seek(max(file.seek(0, os.SEEK_END) - (1 << 16), 0))
        page = file.read().rpartition(b"OggS")[2]
        return len(page) < 23 or not page[1] & 4 or len(page) < 23 + page[22] + sum(page[23 : 23 + page[22]])
    duration = _get_matroska_duration(container) if len(container.streams) == len(container.streams.audio) else 0
    if stream.duration and (demuxer in ("mov", "flac") or (demuxer == "mp3" and stream.start_time)):
        duration = float(stream.duration * stream.time_base)
    # For concatenated MP3 files, which have several Xing headers, FFmpeg estimates the duration from the bit rate.
    is_short = decoded_seconds < duration - _MAX_PADDING_SECONDS
    return is_short and not (demuxer == "mp3" and len(find_headers(file, rb"(Xing|Info)\0\0\0")) > 1)
