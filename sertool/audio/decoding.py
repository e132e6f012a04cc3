"""Opens any source as an `AudioStream`. PCM and FLAC go through libsndfile, which starts faster and can seek."""

import io
import os
import re
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO

import numpy as np
import soundfile
import soxr

from sertool.audio.concatenation import find_headers
from sertool.audio.files import AUDIO_MAGIC, HEADERLESS_FORMATS, LFS_POINTER, AudioError
from sertool.audio.stream import BLOCK_FRAMES, SAMPLE_RATE, AudioArray, AudioStream

Source = str | bytes | AudioArray | AudioStream  # a path, a file's contents, an array, or an open stream
# libsndfile also reads MP3 and Ogg, but misjudges their length and writes warnings to stderr.
_SNDFILE_MAGIC = (b"RIFF", b"RIFX", b"RF64", b"riff", b"fLaC", b"FORM", b".snd", b"caff", b"NIST", b"Crea")
_HEADERLESS_DEMUXERS = {".gsm": "gsm", ".g722": "g722"}
_SIZE_MISMATCH = re.compile(r"(?:data|SSND|Data Size) *: (\d+) \(should be (\d+)\)")  # in libsndfile's log
_UNKNOWN_SIZE = 0x7F00_0000  # a recorder that writes to a pipe states about 2 or 4 GB
_cache_lock = threading.Lock()


@contextmanager
def open_audio(
    source: Source, name: str, start: float | None = None, end: float | None = None
) -> Iterator[AudioStream]:
    """The audio from `start` to `end`, in seconds. Any failure to read it raises `AudioError`."""
    try:
        with ExitStack() as stack:
            if isinstance(source, AudioArray | AudioStream):
                yield _slice_stream(source.to_stream(name) if isinstance(source, AudioArray) else source, start, end)
                return
            file = io.BytesIO(source) if isinstance(source, bytes) else stack.enter_context(Path(source).open("rb", 0))
            yield _open_file(file, name, start, end, stack)
    except OSError as error:
        raise AudioError(name, f"unreadable: {error.strerror or error}") from None


def get_duration(path: str) -> float:
    with open_audio(path, path) as audio:
        return audio.duration or sum(map(len, audio.blocks)) / audio.sample_rate


def _open_file(file: BinaryIO, name: str, start: float | None, end: float | None, stack: ExitStack) -> AudioStream:
    if not (header := file.read(64)):
        raise AudioError(name, "empty: the file has no bytes")
    if header.startswith(LFS_POINTER):
        raise AudioError(name, "a Git LFS pointer, not audio; run `git lfs pull` in its repository")
    suffix = "" if header.startswith(_SNDFILE_MAGIC) or AUDIO_MAGIC.match(header) else Path(name).suffix.lower()
    if suffix == ".raw":
        raise AudioError(name, "unreadable: raw samples have no header to give their sample rate; convert them to WAV")
    path = None if isinstance(file, io.BytesIO) else os.fsencode(file.name)
    file.seek(0)
    if suffix in HEADERLESS_FORMATS:
        subtype, sample_rate = HEADERLESS_FORMATS[suffix]
        raw_file = soundfile.SoundFile(path or file, "r", sample_rate, 1, subtype, format="RAW")
        return _read_sndfile(stack.enter_context(raw_file), name, start, end)
    sndfile = None
    if header.startswith(_SNDFILE_MAGIC):
        with suppress(soundfile.LibsndfileError):
            sndfile = stack.enter_context(soundfile.SoundFile(path or file))
            AudioStream(name, sndfile.samplerate, sndfile.channels)  # validates both
    position, ignore_length = file.tell(), _has_understated_length(file, header)
    if sndfile is not None and sndfile.seekable() and 0 < sndfile.frames < 2**40 and "MPEG" not in sndfile.subtype:
        reads_to_end = not end or end * sndfile.samplerate > sndfile.frames
        if not (ignore_length or (sndfile.format == "FLAC" and reads_to_end and len(find_headers(file)) > 1)):
            file.seek(position)  # libsndfile shares the position of an in-memory file
            return _read_sndfile(sndfile, name, start, end)
    ignore_length |= header.startswith(b"RIFF") and b"data\0\0\0\0" in header
    truncated = sndfile is not None and _is_data_truncated(sndfile)
    options = ignore_length, _HEADERLESS_DEMUXERS.get(suffix), truncated
    if not (start and path):
        return _slice_stream(_decode_container(file, name, *options), start, end)
    status = os.fstat(file.fileno())
    with _cache_lock:
        audio, cache_file = _decode_to_disk(file.name, options, status.st_size, status.st_mtime_ns)
    return _read_cached_span(audio, cache_file, start, end)


def _has_understated_length(file: BinaryIO, header: bytes) -> bool:
    """Whether a WAV's audio continues past its stated end: the recorder crashed, or files were concatenated."""
    if not header.startswith(b"RIFF"):
        return False
    file.seek(int.from_bytes(header[4:8], "little") + 8)
    return len(tail := file.read(4096)) == 4096 and not tail.lstrip(b"\0").startswith((b"ID3", b"LIST", b"id3"))


def _is_data_truncated(file: soundfile.SoundFile) -> bool:
    sizes = _SIZE_MISMATCH.search(file.extra_info)
    return sizes is not None and int(sizes[2]) + 64 < int(sizes[1]) < _UNKNOWN_SIZE


def _decode_container(
    file: BinaryIO, name: str, ignore_length: bool, demuxer: str | None, truncated: bool
) -> AudioStream:
    from sertool.audio.containers import decode  # importing FFmpeg takes longer than scoring a clip

    audio = decode(file, name, ignore_length=ignore_length, demuxer=demuxer)
    audio.truncated = truncated
    return audio


def _read_sndfile(file: soundfile.SoundFile, name: str, start: float | None, end: float | None) -> AudioStream:
    audio = AudioStream(name, file.samplerate, file.channels, duration=file.frames / file.samplerate)
    first = round((start or 0) * file.samplerate) if file.seekable() else 0
    last = min(round(end * file.samplerate), file.frames) if end and file.seekable() else file.frames
    audio.truncated = last == file.frames and _is_data_truncated(file)

    def read_blocks() -> Iterator[np.ndarray]:
        position = first
        # numpy gives the same floats as libsndfile, in a third of the time.
        dtype, scale = (np.int16, np.float32(2**-15)) if file.subtype == "PCM_16" else (np.float32, np.float32(1))
        while position < last and not (audio.truncated and file.format == "FLAC"):
            block: np.ndarray = np.zeros((min(last - position, BLOCK_FRAMES), file.channels), dtype)
            try:
                if position == first > 0:
                    file.seek(first)
                frame_count = len(file.read(out=block))
            except soundfile.LibsndfileError:  # the block holds what was decoded before the error
                frame_count = int(np.flatnonzero(block.any(1)).max(initial=-1)) + 1
            audio.truncated |= frame_count < len(block)
            position = position + frame_count if frame_count == len(block) else last
            if frame_count:
                yield block[:frame_count] * scale

    audio.blocks = read_blocks()
    return audio if file.seekable() else _slice_stream(audio, start, end)


def _slice_stream(audio: AudioStream, start: float | None, end: float | None) -> AudioStream:
    def slice_blocks(blocks: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
        first, last = round((start or 0) * audio.sample_rate), round(end * audio.sample_rate) if end else 2**62
        for block in blocks:
            if len(part := block[max(first, 0) : last]):
                yield part
            first, last = first - len(block), last - len(block)
            if last <= 0:
                return

    audio.blocks = slice_blocks(audio.blocks)
    return audio


@lru_cache(maxsize=4)
def _decode_to_disk(path: str, options: tuple[bool, str | None, bool], *version: int) -> tuple[AudioStream, BinaryIO]:
    """A file that cannot seek is decoded once, however many spans of it a manifest lists."""
    cache_file = TemporaryFile()  # noqa: SIM115 - closed on eviction from the cache
    with Path(path).open("rb", 0) as file:
        audio = _decode_container(file, path, *options)
        resampler = soxr.ResampleStream(audio.sample_rate, SAMPLE_RATE, audio.channel_count)
        cache_file.writelines(resampler.resample_chunk(block).tobytes() for block in audio.blocks)
        cache_file.write(resampler.resample_chunk(np.empty((0, audio.channel_count), np.float32), last=True).tobytes())
    cache_file.flush()
    return audio, cache_file


def _read_cached_span(audio: AudioStream, cache_file: BinaryIO, start: float, end: float | None) -> AudioStream:
    frame_count = cache_file.tell() // (frame_bytes := 4 * audio.channel_count)
    last = min(round(end * SAMPLE_RATE), frame_count) if end else frame_count
    buffers = (
        os.pread(cache_file.fileno(), frame_bytes * min(BLOCK_FRAMES, last - offset), frame_bytes * offset)
        for offset in range(round(start * SAMPLE_RATE), last, BLOCK_FRAMES)
    )
    blocks = (np.frombuffer(buffer, np.float32).reshape(-1, audio.channel_count) for buffer in buffers)
    duration, truncated = frame_count / SAMPLE_RATE, audio.truncated and last == frame_count
    return replace(audio, sample_rate=SAMPLE_RATE, blocks=blocks, duration=duration, truncated=truncated)
